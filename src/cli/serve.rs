//! `ceiling serve`

use std::path::PathBuf;

use super::Output;
use crate::authority::{self, Listen, Options};
use crate::client;
use crate::config::Home;
use crate::doors::Gated;
use crate::error::Code;

/// Run the authority in the foreground
#[derive(clap::Args)]
pub struct Args {
    /// Also serve agents on this socket; mount its directory into their containers
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Also serve the HTTP API and the inbox here, such as 127.0.0.1:7130
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The certificate chain, as PEM; needed unless ADDR is loopback
    #[arg(long, value_name = "FILE", requires_all = ["listen", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Where people's browsers find it, for links and the check on Host [default: from ADDR]
    #[arg(long, value_name = "URL", requires = "listen")]
    public_url: Option<String>,
    /// Use this PostgreSQL database, which several authorities can share
    #[arg(long, value_name = "URL", env = "CEILING_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// Started by another command: leave when idle
    #[arg(long, hide = true)]
    on_demand: bool,
}

impl Args {
    pub fn run(self, _: Output) -> Gated<u8> {
        crate::mark::require_a_person()?;
        let home = Home::locate()?;
        if !self.on_demand {
            client::stop(&home, true)?;
        }
        let listen = self.listen.map(|address| Listen {
            address,
            tls: self.tls_cert.zip(self.tls_key),
            public_url: self.public_url,
        });
        match authority::serve(Options {
            home,
            socket: self.socket,
            listen,
            database: self.database,
            on_demand: self.on_demand,
        }) {
            Err(why) if why.code == Code::Conflict && self.on_demand => Ok(client::LOCK_IS_HELD),
            ended => Ok(ended.map(|()| 0)?),
        }
    }
}
