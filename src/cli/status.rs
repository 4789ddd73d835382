//! `ceiling status`

use super::{As, Output};
use crate::doors::Gated;
use crate::text::timestamp;
use crate::wire::Standing;

/// Show where this agent stands
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    who: As,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        out.show(&self.who.guard()?.client()?.get("/api/agent/status")?, describe)
    }
}

pub fn describe(now: &Standing) -> String {
    let mut lines =
        vec![format!("{} is in {} mode. {}", now.agent, now.mode, super::mode::meaning(now.mode))];
    lines.extend(now.elevation.iter().map(|left| {
        let until = timestamp(left.until);
        format!(
            "This mode is temporary: it ends at {until}, in {} min, and {} follows.",
            left.minutes_left, left.from
        )
    }));
    lines.extend(
        Some(super::agent::rules(&now.rules))
            .filter(|rules| !rules.is_empty())
            .map(|rules| format!("Rules: {rules}.")),
    );
    lines.extend(
        now.latest_request.iter().map(|request| {
            format!("The latest request for elevation, {}, is {}.", request.id, request.status)
        }),
    );
    if !now.requestable_modes.is_empty() {
        let modes: Vec<&str> = now.requestable_modes.iter().map(|&mode| mode.into()).collect();
        lines.push(format!("It may ask a person for a time in {}.", modes.join(" or ")));
    }
    lines.join("\n")
}
