//! `ceiling install`

use std::path::PathBuf;

use serde_json::json;

use super::Output;
use crate::client::Address;
use crate::config::Home;
use crate::doors::Gated;
use crate::setup;

/// Install a lasting guard, as in a container image
#[derive(clap::Args)]
pub struct Args {
    /// Where it goes; `. DIR/env` enters it
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// The authority: an agents' socket or a URL
    #[arg(long, value_name = "ADDR")]
    server: String,
    /// Where the agent's key will be; without that file, it is read from CEILING_KEY
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// The only certificates to trust for the authority, as PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Attach the pre-push hook to this checkout, which only the agent uses
    #[arg(long = "repo", value_name = "PATH")]
    repos: Vec<PathBuf>,
    /// Have every login shell enter it, through /etc/profile.d
    #[arg(long)]
    system: bool,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        crate::mark::require_a_person()?;
        let Self { prefix, server, key_file, ca_file, repos, system } = self;
        let server = Address::parse(&server, ca_file.as_deref())?;
        let env = setup::Install { prefix, server, key_file, repos, system }.run(&Home::locate()?)?;
        let env = env.display().to_string();
        out.show(&json!({"env": env}), |_| {
            format!("Installed. As the agent's user, run `. {env}` and then `ceiling doctor`.")
        })
    }
}
