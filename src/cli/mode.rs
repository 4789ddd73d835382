//! `ceiling mode`

use super::output::when;
use super::{Output, agent_path, people};
use crate::client::Method;
use crate::doors::Gated;
use crate::policy::Mode;
use crate::text::timestamp;
use crate::wire::{AgentSummary, SetMode};

/// Set an agent's mode
#[derive(clap::Args)]
pub struct Args {
    /// The agent's name, as in `ceiling agent list`
    agent: String,
    /// plan, manual, edits or auto
    mode: Mode,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let agent =
            people()?.send(Method::PUT, &agent_path(&self.agent, "/mode"), &SetMode { mode: self.mode })?;
        out.show(&agent, describe)
    }
}

pub fn meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::Plan => "It can read and edit files; every effect is denied.",
        Mode::Manual => "Every effect waits for a person, unless a rule releases it.",
        Mode::Edits => "Commits and comments run; pushes, pull requests and the ceiling wait.",
        Mode::Auto => {
            "Topic pushes and pull requests run; merges, deploys, sudo and protected branches wait."
        }
    }
}

pub fn describe(agent: &AgentSummary) -> String {
    let (name, mode) = (&agent.name, agent.effective_mode);
    let Some(elevation) = &agent.elevation else {
        return format!("{name} is in {mode} mode. {}", meaning(mode));
    };
    let (until, ends, own) = (timestamp(elevation.until), when(elevation.until), agent.mode);
    format!(
        "{name} is elevated to {mode} until {until} ({ends}), and is in {own} mode after that. {}\n\
         `ceiling elevate {name} --end` ends the elevation now.",
        meaning(mode)
    )
}
