//! `ceiling elevate`

use super::{Output, agent_path, people};
use crate::doors::Gated;
use crate::policy::Mode;
use crate::text::Span;
use crate::wire::Elevate;

/// Raise an agent's mode for a time, after which it ends by itself
#[derive(clap::Args)]
pub struct Args {
    /// The agent's name, as in `ceiling agent list`
    agent: String,
    /// A mode above the agent's own
    #[arg(required_unless_present = "end", requires = "minutes")]
    mode: Option<Mode>,
    /// How long, from 5m to 24h
    #[arg(long = "for", value_name = "D", value_parser = minutes)]
    minutes: Option<u32>,
    /// For the audit log
    #[arg(long)]
    reason: Option<String>,
    /// End the elevation now
    #[arg(long, conflicts_with_all = ["mode", "minutes", "reason"])]
    end: bool,
}

pub fn minutes(text: &str) -> Result<u32, String> {
    text.parse::<Span>()?.whole_minutes()
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let path = agent_path(&self.agent, "/elevation");
        let agent = match self.mode.zip(self.minutes) {
            Some((mode, minutes)) => {
                people()?.post(&path, &Elevate { mode, minutes, reason: self.reason })?
            }
            None => people()?.delete(&path)?,
        };
        out.show(&agent, super::mode::describe)
    }
}
