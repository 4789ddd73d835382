//! `ceiling sealed`

use std::ffi::OsString;

use super::Output;
use crate::doors::Gated;
use crate::gateway;

/// Make a seal for a task of the gateway's; only the trusted side starts this
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    #[arg(last = true)]
    args: Vec<OsString>,
}

impl Args {
    pub fn run(self, _: Output) -> Gated<u8> {
        Ok(gateway::run_task(&self.args)?.map_or_else(gateway::run_sealed, Ok)?)
    }
}
