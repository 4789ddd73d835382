//! `ceiling deny`

use super::{Output, action_path, people};
use crate::doors::Gated;
use crate::wire::Deny;

/// Deny actions, or take back approvals that are not yet spent
#[derive(clap::Args)]
pub struct Args {
    /// An action's id, or the start of it
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// What to tell the agent
    #[arg(long)]
    reason: Option<String>,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let (client, how) = (people()?, Deny { reason: self.reason });
        super::approve::answer(out, &self.ids, |id| client.post(&action_path(id, "/deny"), &how))
    }
}
