//! `ceiling request-elevation`

use super::Output;
use crate::doors::{Gated, Guard};
use crate::error::{Code, Error};
use crate::policy::Mode;
use crate::wire::{ProposedAction, RequestElevation};

/// Ask a person for a higher mode, for a time
#[derive(clap::Args)]
pub struct Args {
    /// A mode above the one in force: manual, edits or auto
    mode: Mode,
    /// How long, from 5m to 24h; the person may grant less
    #[arg(long = "for", value_name = "D", value_parser = super::elevate::minutes)]
    minutes: u32,
    /// Why; the person reads this
    #[arg(long)]
    reason: String,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let guard = Guard::find()?.ok_or_else(people_do_not_ask)?;
        let asked = RequestElevation { mode: self.mode, minutes: self.minutes, reason: self.reason };
        out.show(
            &guard.client()?.post("/api/agent/elevation-requests", &asked)?,
            |request: &ProposedAction| {
                format!(
                    "{}Go on with other work, or run `ceiling wait {}`.",
                    super::approve::describe(request),
                    request.id
                )
            },
        )
    }
}

fn people_do_not_ask() -> Error {
    Code::Forbidden
        .because("only an agent in a guard asks for an elevation")
        .hint("A person sets one with `ceiling elevate`.")
}
