//! `ceiling approve`

use serde::Serialize;

use super::output::{paint, status_style};
use super::{Output, action_path, people};
use crate::doors::Gated;
use crate::text::{one_line, timestamp};
use crate::wire::{Approve, ProposedAction};

/// Approve actions, each once and for exactly what it shows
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
    /// On a push through the gateway: send it now, so that the agent needn't be there
    #[arg(long)]
    send: bool,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        answer(
            out,
            &self.ids,
            "/approve",
            &Approve {
                minutes: self.minutes,
                always: self.always,
                with_pr: self.with_pr,
                send: self.send,
                no_send: false,
            },
        )
    }
}

/// Answers each action in turn, and stops at the first that can't be. One id prints an object, several an array.
pub fn answer(out: Output, ids: &[String], route: &str, body: &impl Serialize) -> Gated<u8> {
    // Sending a push can take a while.
    let client = people()?.with_patience(std::time::Duration::from_mins(10));
    let mut answered: Vec<ProposedAction> = Vec::new();
    for id in ids {
        answered.push(client.post(&action_path(id, route), body).map_err(|mut why| {
            if !answered.is_empty() {
                let before: Vec<String> =
                    answered.iter().map(|action| format!("{} is {}", action.id, action.status)).collect();
                why.message += &format!(" (before that, {})", before.join(", "));
            }
            why
        })?);
    }
    match answered.as_slice() {
        [only] => out.show(only, describe),
        _ => out.show(&answered, |all| all.iter().map(describe).collect()),
    }
}

pub fn describe(action: &ProposedAction) -> String {
    let grant = action
        .grant
        .as_ref()
        .map(|grant| format!("Granted for {} min, until {}.\n", grant.minutes, timestamp(grant.until)));
    format!(
        "{} {}: {}\n{}",
        paint(status_style(action.status), action.status),
        action.id,
        one_line(&action.prompt),
        grant.unwrap_or_default()
    )
}
