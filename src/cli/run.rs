//! `ceiling run`

use std::ffi::OsString;
use std::path::PathBuf;

use super::Output;
use super::caller::require_a_local_authority;
use crate::client::Address;
use crate::config::{Home, Opened, read_secret};
use crate::doors::{DEFAULT_AGENT, Gated};
use crate::process::end_like;
use crate::setup;

/// Run a command, usually an agent, in a guard and a seal
#[derive(clap::Args)]
pub struct Args {
    /// The agent to run as; it is created if it is new
    #[arg(long, value_name = "NAME", default_value = DEFAULT_AGENT)]
    agent: String,
    /// Let it read this directory too
    #[arg(long, value_name = "DIR")]
    read: Vec<PathBuf>,
    /// Let it write this directory too
    #[arg(long, value_name = "DIR")]
    write: Vec<PathBuf>,
    /// Give it one real thing: a login such as docker, ssh or aws, `display`, a variable, or a socket's path
    #[arg(long, value_name = "NAME")]
    lend: Vec<String>,
    /// From now on, have the gateway serve this remote too: one of the workspace's by its name, or a URL
    #[arg(long, value_name = "REMOTE")]
    remote: Vec<String>,
    /// Run it as you, with your files and credentials; only the shims and the hook then hold
    #[arg(long, conflicts_with_all = ["read", "write", "lend", "remote"])]
    no_seal: bool,
    /// As root: run it as this user, a name or a uid, with no seal
    #[arg(long, conflicts_with_all = ["read", "write", "lend", "remote"])]
    user: Option<String>,
    /// Ask the authority at this socket or URL; the key says which agent this is
    #[arg(long, value_name = "ADDR", requires = "key_file", conflicts_with = "agent")]
    server: Option<String>,
    /// The agent's key to that authority
    #[arg(long, value_name = "FILE", requires = "server")]
    key_file: Option<PathBuf>,
    /// The only certificates to trust for it, as PEM
    #[arg(long, value_name = "FILE", requires = "server")]
    ca_file: Option<PathBuf>,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, _: Output) -> Gated<u8> {
        crate::mark::require_a_person()?;
        let remote = match self.server.zip(self.key_file) {
            Some((server, key_file)) => Some(setup::Remote {
                server: Address::parse(&server, self.ca_file.as_deref())?,
                key: read_secret(&key_file)?,
            }),
            None => require_a_local_authority().map(|()| None)?,
        };
        let user = self.user.as_deref().map(setup::User::to_run_as).transpose()?;
        let opened = Opened { read: self.read, write: self.write, lend: self.lend };
        let sealing = setup::Sealing { is_off: self.no_seal, opened, remotes: self.remote };
        let run = setup::Run { agent: &self.agent, user, remote, sealing };
        Ok(end_like(run.start(&Home::locate()?, &self.command)?))
    }
}
