//! `ceiling sealed`

use super::Output;
use crate::doors::Gated;

/// Run the command that standard input describes, in a seal; only the authority starts this
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

impl Args {
    #[expect(clippy::unused_self, reason = "every command has this signature")]
    pub fn run(self, _: Output) -> Gated<u8> {
        Ok(crate::gateway::run_sealed()?)
    }
}
