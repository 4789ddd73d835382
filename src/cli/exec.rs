//! `ceiling exec`

use std::ffi::OsString;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use super::{As, Output};
use crate::doors::line::{self, Script};
use crate::doors::{Gated, Guard};
use crate::error::Context;
use crate::process::{code_of, end_like};
use crate::text::Span;
use crate::wire::Stop;

/// Run a command or a shell line for an autopilot; exits 75 if anything in it was held
#[derive(clap::Args, Default)]
pub struct Args {
    /// A line for bash
    #[arg(short = 'c', value_name = "LINE", allow_hyphen_values = true)]
    line: Option<OsString>,
    /// Block for a person's answer, at most this long for each held step
    #[arg(long, value_name = "D")]
    wait: Option<Span>,
    /// Write the exit status, and what was held or denied, to this file as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Ask a person to have it run outside the seal, as them
    #[arg(long)]
    outside: bool,
    #[command(flatten)]
    who: As,
    /// A command and its arguments, in place of a line
    #[arg(
        value_name = "ARGV",
        trailing_var_arg = true,
        required_unless_present = "line",
        conflicts_with = "line"
    )]
    argv: Vec<OsString>,
}

impl Args {
    pub fn of_line(line: impl Into<OsString>) -> Self {
        Self { line: Some(line.into()), ..Self::default() }
    }

    /// The two usual forms, which are called too often to pay for building the whole command line's parser.
    pub fn usual(args: &[OsString]) -> Option<Self> {
        match args {
            [exec, flag, line] if exec == "exec" && flag == "-c" => Some(Self::of_line(line)),
            [exec, end, argv @ ..] if exec == "exec" && end == "--" && !argv.is_empty() => {
                Some(Self { argv: argv.into(), ..Self::default() })
            }
            _ => None,
        }
    }

    /// A seal shows no file that the report could go to, so it gets one that is open.
    fn in_a_new_guard(self) -> Gated<u8> {
        let mut args: Vec<OsString> = std::env::args_os().skip(1).collect();
        let Some(path) = &self.report else { return self.who.in_a_guard(args) };
        let file = std::fs::File::create(path)
            .and_then(|file| Ok(rustix::io::dup(file)?))
            .context(path.display())?;
        let by_descriptor = format!("/dev/fd/{}", file.as_raw_fd());
        let at =
            args.iter().position(|arg| arg.as_encoded_bytes().starts_with(b"--report")).unwrap_or_default();
        let count = if args.get(at).is_some_and(|arg| arg == "--report") { 2 } else { 1 };
        args.splice(at..at + count, ["--report".into(), by_descriptor.into()]);
        self.who.in_a_guard(args)
    }

    pub fn run(self, _: Output) -> Gated<u8> {
        let Some(guard) = Guard::find()? else { return self.in_a_new_guard() };
        // Opened first, so that a report that can't be written stops the command, and no older one is left.
        let report =
            self.report.map(|path| std::fs::File::create(&path).context(path.display())).transpose()?;
        let script = self.line.map_or(Script::Argv(self.argv), Script::Line);
        let patience = self.wait.map(|wait| wait.0);
        let outside =
            self.outside.then(|| line::exec_outside(&guard, &script, patience).transpose()).flatten();
        let ended = outside.map_or_else(
            || line::exec(&guard, &script, patience),
            |ran| ran.map(|status| (status, Vec::new())),
        );
        if let Some(mut file) = report {
            let (status, stops) = ended.as_ref().map_or_else(
                |stop| (stop.exit_status(), std::slice::from_ref(stop)),
                |(status, stops)| (code_of(*status), stops),
            );
            writeln!(file, "{}", report_of(status, ended.is_ok(), stops))
                .context("can't write the report")?;
        }
        Ok(end_like(ended?.0))
    }
}

fn report_of(status: u8, started: bool, stops: &[Stop]) -> serde_json::Value {
    let (mut held, mut denied, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for stop in stops {
        match stop {
            Stop::Held(action) if !held.contains(&action) => held.push(action),
            Stop::Held(_) => {}
            Stop::Denied(action) => denied.push(action),
            Stop::Failed(error) => errors.push(error),
        }
    }
    serde_json::json!({ "exitStatus": status, "started": started, "held": held, "denied": denied, "errors": errors })
}
