//! `ceiling approve`

use std::time::Duration;

use super::output::{paint, status_style};
use super::{Output, action_path, people};
use crate::client::segment;
use crate::config::Home;
use crate::doors::Gated;
use crate::environment::Environment;
use crate::error::Result;
use crate::gateway::Terminal;
use crate::text::{one_line, printable, timestamp};
use crate::wire::{Approve, ApproveHere, Approver, ProposedAction, Status};

/// Approve actions, each once and for exactly what it shows, and carry out those that the trusted side holds
#[derive(clap::Args)]
pub struct Args {
    /// An action's id, or the start of it
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// On a request for elevation: grant it for less time than was asked
    #[arg(long = "for", value_name = "D", value_parser = super::elevate::minutes)]
    minutes: Option<u32>,
    /// Also write a rule, so that this type no longer waits; refused for pushes, PRs and the ceiling
    #[arg(long)]
    always: bool,
    /// On a push: also approve one pull request from that branch at that commit
    #[arg(long)]
    with_pr: bool,
    /// Fail, and approve nothing, if it can't be sent now; also sends what is approved already
    #[arg(long)]
    send: bool,
    /// Only approve; it is carried out when the agent repeats it
    #[arg(long, conflicts_with = "send")]
    no_send: bool,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let Self { minutes, always, with_pr, send, no_send, .. } = self;
        let (how, client) = (Approve { minutes, always, with_pr, send, no_send }, people()?.carrying_out());
        if client.is_remote() {
            return answer(out, &self.ids, |id| client.post(&action_path(id, "/approve"), &how));
        }
        let terminal = Terminal::open(&Home::locate()?)?;
        let approver =
            Approver { variables: Environment::of_this_process().sent(), socket: terminal.socket.clone() };
        let (here, client) = (ApproveHere { how, approver }, client.with_patience(Duration::from_hours(24)));
        answer(out, &self.ids, |id| {
            let approving =
                || client.post::<ProposedAction>(&format!("/local/approvals/{}/approve", segment(id)), &here);
            let (action, has_run_here) = terminal.during(out.json, approving)?;
            // The person has just watched its output go by.
            action.map(|action| {
                if has_run_here && !out.json { ProposedAction { output: None, ..action } } else { action }
            })
        })
    }
}

/// Answers each action in turn, and stops at the first that can't be. One id prints an object, several an array.
pub fn answer(out: Output, ids: &[String], send: impl Fn(&str) -> Result<ProposedAction>) -> Gated<u8> {
    let mut answered: Vec<ProposedAction> = Vec::new();
    for id in ids {
        answered.push(send(id).map_err(|mut why| {
            if !answered.is_empty() {
                let before: Vec<String> =
                    answered.iter().map(|action| format!("{} is {}", action.id, action.status)).collect();
                why.message += &format!(" (before that, {})", before.join(", "));
            }
            why
        })?);
    }
    match answered.as_slice() {
        [only] => out.show(only, describe)?,
        _ => out.show(&answered, |all| all.iter().map(describe).collect())?,
    };
    let failed = |action: &ProposedAction| action.was_tried() && action.status != Status::Executed;
    Ok(answered.iter().any(|action| failed(action) || action.status == Status::Expired).into())
}

pub fn describe(action: &ProposedAction) -> String {
    let status = paint(status_style(action.status), action.status);
    let mut text = format!("{status} {}: {}\n", action.id, one_line(&action.prompt));
    if let Some(grant) = &action.grant {
        text += &format!("Granted for {} min, until {}.\n", grant.minutes, timestamp(grant.until));
    }
    if let Some(output) = &action.output {
        text += &printed(output);
    }
    let went_wrong = matches!(action.status, Status::Failed | Status::Expired);
    if let Some(outcome) = action.outcome.as_ref().filter(|_| went_wrong) {
        text += &format!("{}\n", one_line(&outcome.summary()));
    }
    if let Some(newer) = &action.replaced_by {
        text += &format!("A newer request replaced it: {newer}.\n");
    }
    text + &action.advice.as_ref().map(|advice| one_line(advice) + "\n").unwrap_or_default()
}

/// Both streams, fit for a terminal.
pub fn printed(output: &crate::wire::Output) -> String {
    let lines = output.stdout.lines().chain(output.stderr.lines());
    lines.map(|line| format!("  {}\n", printable(line))).collect()
}
