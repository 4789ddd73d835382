//! The command line: a file for each command.

mod agent;
mod approve;
mod check;
mod completions;
mod decide;
mod deny;
mod doctor;
mod elevate;
mod exec;
mod forge;
mod hook;
mod install;
mod log;
mod man;
mod mcp;
mod mode;
mod notifications;
mod notify;
mod output;
mod pending;
mod person;
mod propose;
mod relay;
mod report;
mod request_elevation;
mod rule;
mod run;
mod sealed;
mod serve;
mod show;
mod status;
mod stop;
mod ui;
mod uninstall;
mod wait;
mod watch;

use std::ffi::OsString;

use clap::{Parser, Subcommand};
use output::Output;

use crate::client::{self, Client};
use crate::config::Home;
use crate::doors::{DEFAULT_AGENT, Gated};
use crate::error::{Code, Result};
use crate::process::end_like;
use crate::setup;
use crate::wire::Stop;

/// Lets a coding agent work freely, and stops it at the acts that reach the world.
#[derive(Parser)]
#[command(name = "ceiling", version, after_help = "Start with: ceiling run -- YOUR-AGENT")]
pub struct Cli {
    /// Print one JSON value
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

macro_rules! commands {
    ($($name:ident($args:ty),)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($name($args),)*
        }

        impl Command {
            fn run(self, out: Output) -> Gated<u8> {
                match self {
                    $(Self::$name(args) => args.run(out),)*
                }
            }
        }
    };
}

commands! {
    Run(run::Args),
    Pending(pending::Args),
    Show(show::Args),
    Approve(approve::Args),
    Deny(deny::Args),
    Ui(ui::Args),
    Mode(mode::Args),
    Elevate(elevate::Args),
    Rule(rule::Args),
    Agent(agent::Args),
    Person(person::Args),
    Forge(forge::Args),
    Log(log::Args),
    Notifications(notifications::Args),
    Notify(notify::Args),
    Serve(serve::Args),
    Stop(stop::Args),
    Install(install::Args),
    Uninstall(uninstall::Args),
    Doctor(doctor::Args),
    Status(status::Args),
    Wait(wait::Args),
    Check(check::Args),
    Decide(decide::Args),
    Exec(exec::Args),
    Propose(propose::Args),
    Report(report::Args),
    RequestElevation(request_elevation::Args),
    Mcp(mcp::Args),
    Completions(completions::Args),
    Man(man::Args),
    Hook(hook::Args),
    Relay(relay::Args),
    Sealed(sealed::Args),
}

/// Returns the exit status.
pub fn main(args: Vec<OsString>) -> u8 {
    if let Some(exec) = exec::Args::usual(&args) {
        return exec.run(Output { json: false }).unwrap_or_else(crate::doors::tell);
    }
    if let Some(status) = hook::for_a_harness(&args) {
        return status;
    }
    let wants_json = args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "--json");
    let (json, ended) = match Cli::try_parse_from([OsString::from("ceiling")].into_iter().chain(args)) {
        Ok(cli) => (cli.json, cli.command.run(Output { json: cli.json })),
        Err(usage) if wants_json && usage.use_stderr() => {
            let message = usage.render().to_string();
            let message =
                message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().trim();
            (true, Err(Code::Invalid.because(message).into()))
        }
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { Code::Invalid.exit_status() } else { 0 };
        }
    };
    ended.unwrap_or_else(|stop| match &stop {
        Stop::Failed(error) if json => {
            output::print_json(error);
            stop.exit_status()
        }
        _ => crate::doors::tell(stop),
    })
}

/// A client for the people's routes: the authority that `CEILING_SERVER` names, or else this machine's.
fn people() -> Result<Client> {
    crate::mark::require_a_person()?;
    let var = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let Some(server) = var("CEILING_SERVER").filter(|server| server.contains("://")) else {
        return client::people(&Home::locate()?);
    };
    let token = match (var("CEILING_TOKEN_FILE"), var("CEILING_TOKEN")) {
        (Some(file), _) => crate::config::read_secret(file.as_ref())?,
        (None, Some(token)) => crate::secret::Secret::new(&token),
        (None, None) => {
            return Err(Code::Unauthorized
                .because("CEILING_SERVER is set, but no token is")
                .hint("Set CEILING_TOKEN_FILE."));
        }
    };
    Ok(Client::new(
        client::Address::parse(&server, var("CEILING_CA_FILE").as_ref().map(AsRef::as_ref))?,
        Some(token),
    ))
}

/// The path of one agent's routes.
fn agent_path(agent: &str, rest: &str) -> String {
    format!("/api/agent-keys/{}{rest}", client::segment(agent))
}

/// The path of one action's routes.
fn action_path(id: &str, rest: &str) -> String {
    format!("/api/approvals/{}{rest}", client::segment(id))
}

/// Which agent a person speaks for when using an agent's command outside a guard.
#[derive(clap::Args, Default)]
struct As {
    /// Outside a guard: the agent to act for [default: dev]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl As {
    fn guard(&self) -> Result<crate::doors::Guard> {
        crate::doors::Guard::current(self.agent.as_deref())
    }

    /// For a command that needs the shims behind it: runs `args` in a new guard.
    fn in_a_guard(&self, args: impl IntoIterator<Item = OsString>) -> Gated<u8> {
        crate::mark::require_a_person()?;
        run::require_a_local_authority()?;
        let argv: Vec<OsString> = ["ceiling".into()].into_iter().chain(args).collect();
        Ok(end_like(setup::run(&Home::locate()?, self.agent.as_deref().unwrap_or(DEFAULT_AGENT), &argv)?))
    }

    fn again_in_a_guard(&self) -> Gated<u8> {
        self.in_a_guard(std::env::args_os().skip(1))
    }
}
