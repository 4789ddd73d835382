//! `ceiling forge`

use std::path::{Path, PathBuf};

use super::output::{BOLD, DIM, PLAIN, cell, table};
use super::{Output, people};
use crate::client::segment;
use crate::config::read_secret;
use crate::doors::Gated;
use crate::policy::ForgeKind;
use crate::wire::{ForgeSummary, NewForge};

/// Give the authority a forge's token, so that agents reach the forge only through the gateway
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a forge, or replace your token and limits for it
    Add {
        /// Such as https://github.com
        url: String,
        #[arg(long, value_name = "FILE")]
        token_file: PathBuf,
        /// [default: from the host's name, or else from each request]
        #[arg(long, ignore_case = true)]
        kind: Option<ForgeKind>,
        /// Serve only this repository; may be given again, and may have a *
        #[arg(long = "repo", value_name = "OWNER/NAME")]
        repositories: Vec<String>,
        /// Offer the token to everyone's agents [default: only to yours]
        #[arg(long)]
        shared: bool,
    },
    /// List the forges
    #[command(alias = "ls")]
    List,
    /// Remove your token for a forge
    #[command(alias = "rm")]
    Remove { url: String },
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let client = people()?;
        match self.action {
            Action::Add { url, token_file, kind, repositories, shared } => {
                let new = NewForge { url, token: read_secret(&token_file)?, kind, repositories, shared };
                out.show(&client.post("/api/forges", &new)?, |added| describe(added, &token_file))
            }
            Action::Remove { url } => out
                .show(&client.delete(&format!("/api/forges/{}", segment(&url)))?, |gone: &ForgeSummary| {
                    format!("Removed {}.", gone.forge.url)
                }),
            Action::List => out.show(&client.get("/api/forges")?, |forges: &Vec<ForgeSummary>| {
                let row = |ForgeSummary { forge, person, shared }: &ForgeSummary| {
                    let repositories = if forge.repositories.is_empty() {
                        cell(DIM, "all")
                    } else {
                        cell(PLAIN, forge.repositories.join(" "))
                    };
                    vec![
                        cell(BOLD, &forge.url),
                        forge.kind.map_or(cell(DIM, "any"), |kind| cell(PLAIN, kind)),
                        repositories,
                        cell(
                            PLAIN,
                            if *shared { format!("{person}'s, shared") } else { format!("{person}'s") },
                        ),
                    ]
                };
                if forges.is_empty() {
                    "No forges yet.".into()
                } else {
                    table(&["URL", "KIND", "REPOSITORIES", "TOKEN"], forges.iter().map(row))
                }
            }),
        }
    }
}

fn describe(ForgeSummary { forge, shared, .. }: &ForgeSummary, token_file: &Path) -> String {
    let what = if forge.is_limited() { forge.repositories.join(", ") } else { "every repository".into() };
    let whose = if *shared { "everyone's" } else { "your" };
    let mut text = format!(
        "Guards that start from now on reach {} through the gateway.\nThe token serves {what}, to {whose} agents.\n",
        forge.url
    );
    if token_file.is_file() {
        text += &format!("Keep {} where no agent can read it.\n", token_file.display());
    }
    text
}
