//! `ceiling deny`

use super::Output;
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
        super::approve::answer(out, &self.ids, "/deny", &Deny { reason: self.reason })
    }
}
