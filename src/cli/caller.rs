//! Who calls, and where: a person at the people's routes, or someone who acts for an agent.

use std::ffi::OsString;

use crate::client::{self, Client};
use crate::config::Home;
use crate::doors::{DEFAULT_AGENT, Gated};
use crate::error::{Code, Result};
use crate::process::end_like;
use crate::setup;

/// A client for the people's routes: the authority that `CEILING_SERVER` names, or else this machine's.
pub fn people() -> Result<Client> {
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
pub fn agent_path(agent: &str, rest: &str) -> String {
    format!("/api/agent-keys/{}{rest}", client::segment(agent))
}

/// The path of one action's routes.
pub fn action_path(id: &str, rest: &str) -> String {
    format!("/api/approvals/{}{rest}", client::segment(id))
}

/// Which agent a person speaks for when using an agent's command outside a guard.
#[derive(clap::Args, Default)]
pub struct As {
    /// Outside a guard: the agent to act for [default: dev]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
}

impl As {
    pub fn guard(&self) -> Result<crate::doors::Guard> {
        crate::doors::Guard::current(self.agent.as_deref())
    }

    /// For a command that needs the shims behind it: runs `args` in a new guard.
    pub fn in_a_guard(&self, args: impl IntoIterator<Item = OsString>) -> Gated<u8> {
        crate::mark::require_a_person()?;
        require_a_local_authority()?;
        let argv: Vec<OsString> = ["ceiling".into()].into_iter().chain(args).collect();
        Ok(end_like(setup::run(&Home::locate()?, self.agent.as_deref().unwrap_or(DEFAULT_AGENT), &argv)?))
    }

    pub fn again_in_a_guard(&self) -> Gated<u8> {
        self.in_a_guard(std::env::args_os().skip(1))
    }
}

/// A person whose commands go to a remote authority would never see what a local one holds.
pub fn require_a_local_authority() -> Result<()> {
    if std::env::var("CEILING_SERVER").is_ok_and(|server| server.contains("://")) {
        return Err(Code::Invalid
            .because("CEILING_SERVER names a remote authority, but this guard would ask the local one")
            .hint("Use `ceiling run --server URL --key-file FILE`, or unset CEILING_SERVER."));
    }
    Ok(())
}
