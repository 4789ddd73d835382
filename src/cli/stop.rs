//! `ceiling stop`

use super::Output;
use crate::client;
use crate::config::Home;
use crate::doors::Gated;

/// Stop the authority; no effect runs until one is started again
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        crate::mark::require_a_person()?;
        let stopped = client::stop(&Home::locate()?, false)?;
        let said = if stopped { "The authority has stopped." } else { "No authority was running." };
        out.show(&serde_json::json!({ "stopped": stopped }), |_| said.into())
    }
}
