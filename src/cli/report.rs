//! `ceiling report`

use super::{As, Output};
use crate::client::segment;
use crate::doors::Gated;
use crate::text::{redact, shorten};
use crate::wire::Outcome;

/// Report how a typed action came out, when you carried it out yourself
#[derive(clap::Args)]
pub struct Args {
    /// The id that `ceiling propose` gave
    id: String,
    /// How it came out
    #[arg(ignore_case = true)]
    outcome: Ending,
    /// A line for the audit log
    #[arg(long)]
    detail: Option<String>,
    #[command(flatten)]
    who: As,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Ending {
    Executed,
    Failed,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let detail = self.detail.map(|detail| shorten(&redact(&detail), 1000).into_owned());
        let outcome = Outcome {
            exit_status: Some((self.outcome == Ending::Failed).into()),
            detail,
            ..Outcome::default()
        };
        let path = format!("/api/agent/actions/{}/outcome", segment(&self.id));
        out.show(&self.who.guard()?.client()?.post(&path, &outcome)?, super::approve::describe)
    }
}
