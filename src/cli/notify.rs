//! `ceiling notify`

use super::output::{BOLD, PLAIN, RED, cell, table};
use super::{Output, people};
use crate::client::segment;
use crate::doors::Gated;
use crate::error::{Context, Result};
use crate::secret::Secret;
use crate::wire::{Format, NewTarget, Target};

const TARGETS: &str = "/api/notification-targets";

/// Have your notifications sent to a webhook, Slack, ntfy or a command
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a target
    Add(Add),
    /// List your targets
    List,
    /// Remove a target
    Remove { id: String },
    /// Send a message to a target now
    Test { id: String },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true).args(["url", "url_file", "command"]))]
struct Add {
    /// The URL to post to, or - to read it from standard input
    url: Option<String>,
    /// Read the URL from a file
    #[arg(long, value_name = "FILE")]
    url_file: Option<std::path::PathBuf>,
    /// The body to post [default: guessed from the host, or else json]
    #[arg(long, conflicts_with = "command")]
    format: Option<Format>,
    /// Run ARGV, with a title and a text as two more arguments
    #[arg(long, requires = "argv")]
    command: bool,
    #[arg(last = true, conflicts_with_all = ["url", "url_file"])]
    argv: Vec<String>,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let client = people()?;
        match self.command {
            Command::Add(add) => out.show(&client.post(TARGETS, &add.target()?)?, added),
            Command::List => out.show(&client.get::<Vec<Target>>(TARGETS)?, |targets| list(targets)),
            Command::Remove { id } => {
                let target: Target = client.delete(&format!("{TARGETS}/{}", segment(&id)))?;
                out.show(&target, |target| format!("Removed {}.", target.id))
            }
            Command::Test { id } => {
                let target: Target = client.post(&format!("{TARGETS}/{}/test", segment(&id)), &())?;
                out.show(&target, |target| format!("Delivered to {}.", target.id))
            }
        }
    }
}

impl Add {
    fn target(mut self) -> Result<NewTarget> {
        let url = match (self.url.as_deref(), &self.url_file) {
            (Some("-"), _) => std::io::stdin().lines().next().transpose().context("can't read the URL")?,
            (_, Some(file)) => Some(crate::config::read_named(file)?),
            _ => self.url,
        };
        // The authority runs it from another directory.
        if let Some(program) = self.argv.first_mut().filter(|program| program.contains('/')) {
            *program = std::path::absolute(&program).context(&program)?.display().to_string();
        }
        let command = self.command.then_some(self.argv);
        Ok(NewTarget { url: url.as_deref().map(Secret::new), format: self.format, command })
    }
}

fn added(Target { id, kind, secret, .. }: &Target) -> String {
    let secret = secret.as_ref().map(|secret| format!("Its signing secret, shown once: {}", secret.expose()));
    format!("Added {id} ({kind}). Try it with `ceiling notify test {id}`.\n{}", secret.unwrap_or_default())
}

fn list(targets: &[Target]) -> String {
    if targets.is_empty() {
        return "No targets. Add one with `ceiling notify add`.".into();
    }
    let row = |target: &Target| {
        let error = target.last_error.as_deref().unwrap_or_default();
        vec![cell(BOLD, &target.id), cell(PLAIN, &target.kind), cell(RED, error)]
    };
    table(&["ID", "KIND", "LAST ERROR"], targets.iter().map(row))
}
