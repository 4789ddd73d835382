//! `ceiling rule`

use super::{Output, agent_path, people};
use crate::client::Method;
use crate::doors::Gated;
use crate::policy::{ActionType, RuleTarget, Tier, Verdict};
use crate::wire::{AgentSummary, SetRule};

/// Set or remove an agent's rule for one action type
#[derive(clap::Args)]
pub struct Args {
    /// The agent's name, as in `ceiling agent list`
    agent: String,
    /// An action type such as git_commit, or * for the mode
    #[arg(value_name = "TYPE")]
    target: RuleTarget,
    /// auto_approve, require_approval, deny, or none to remove the rule
    #[arg(value_parser = verdict_or_none)]
    policy: std::option::Option<Verdict>,
}

fn verdict_or_none(text: &str) -> Result<Option<Verdict>, String> {
    if text.eq_ignore_ascii_case("none") {
        Ok(None)
    } else {
        text.parse().map(Some).map_err(|why| why + ", none")
    }
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let rule = SetRule { action_type: self.target, policy: self.policy };
        out.show(
            &people()?.send(Method::PUT, &agent_path(&self.agent, "/rule"), &rule)?,
            |agent: &AgentSummary| {
                let RuleTarget::Type(kind) = self.target else { return super::mode::describe(agent) };
                let Some(verdict) = self.policy else {
                    return format!("{} has no rule for {kind}.", agent.name);
                };
                let caveat = match kind.tier() {
                    _ if verdict != Verdict::AutoApprove => String::new(),
                    _ if kind == ActionType::GitMerge => {
                        " It releases only a typed merge into an unprotected branch.".into()
                    }
                    Tier::Wildcard => {
                        format!(" It releases nothing: only auto mode releases {}.", kind.noun())
                    }
                    Tier::Named => {
                        " It releases nothing: only an `allow` pattern that names the command does.".into()
                    }
                    Tier::Ceiling => format!(" It releases nothing: {} always waits.", kind.noun()),
                    _ => String::new(),
                };
                format!("{} has the rule {kind}: {verdict}.{caveat}", agent.name)
            },
        )
    }
}
