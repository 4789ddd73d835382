//! A command that the gateway will judge. Its door asks nothing first: it tags the command's requests, runs it,
//! and then turns the gateway's answers into an exit status and the usual message.

use std::io::Write;
use std::process::ExitStatus;

use super::gate::{self, Gate};
use super::report::{self, Note};
use super::{Gated, Guard};
use crate::client::Client;
use crate::error::Result;
use crate::policy::Action;
use crate::process::{Launch, exited};
use crate::route::Routes;
use crate::secret;
use crate::wire::{CallTag, ProposedAction, Stop, Submitted};

pub struct Tagged<'a> {
    guard: &'a Guard,
    routes: &'a Routes,
    pub tag: CallTag,
}

impl<'a> Tagged<'a> {
    pub fn new(guard: &'a Guard, routes: &'a Routes) -> Result<Self> {
        let own = secret::random(20)?;
        let tag = match routes.tag() {
            Some(outer) => CallTag { id: format!("{}_{own}", outer.line()), asks: outer.asks },
            None => CallTag { id: own, asks: None },
        };
        Ok(Self { guard, routes, tag })
    }

    /// Patterns match a command's words, which the gateway never sees. So a `deny` pattern stops `action`
    /// here, and an `ask` pattern goes along in the tag.
    pub fn restricted(gate: Gate<'a>, routes: &'a Routes, action: &Action) -> Gated<Self> {
        let matched = gate::matching(gate.guard.restrictions()?, &action.effects);
        if !matched.deny.is_empty() {
            drop(gate.pass(action.clone(), &gate::no_evidence)?);
            return Err(gate::no_decision().into());
        }
        let mut tagged = Self::new(gate.guard, routes)?;
        tagged.tag.asks = matched.ask.first().map(|pattern| pattern.as_str().into()).or(tagged.tag.asks);
        Ok(tagged)
    }

    pub fn mark(&self, launch: Launch) -> Launch {
        launch.vars(self.routes.tagging(&self.tag.to_string()))
    }

    /// What the gateway stopped of the command, once that has ended.
    pub fn stops(&self, client: &Client) -> Result<Vec<Stop>> {
        let path = format!("/api/agent/calls/{}", self.tag.id);
        let mut stops = Vec::new();
        for answer in client.retrying(|client| client.get::<Vec<Submitted>>(&path))? {
            stops.extend(heed(answer).err());
        }
        Ok(stops)
    }

    /// The command's own status, unless the gateway stopped any of it.
    pub fn settle(&self, status: ExitStatus) -> Gated<ExitStatus> {
        match self.guard.client().and_then(|client| self.stops(client)) {
            Ok(stops) => stops.into_iter().next().map_or(Ok(status), Err),
            Err(_) if status.success() => Ok(status),
            Err(why) => Err(why.into()),
        }
    }
}

/// The action, if the gateway has carried it out. `None` if the door is to go on by itself.
pub fn heed(answer: Submitted) -> Gated<Option<ProposedAction>> {
    match answer {
        Submitted::GoOn => Ok(None),
        Submitted::Held { action } => Err(Stop::Held(action)),
        Submitted::Denied { action } => Err(Stop::Denied(action)),
        Submitted::Ran { action, earlier } => {
            if earlier {
                eprintln!("{}", action.told_again());
            }
            report::note(&Note::Ran(action.id.clone()));
            Ok(Some(*action))
        }
    }
}

/// Gives the agent the output and status of what the gateway ran, as if it had run here.
pub fn replay(action: &ProposedAction) -> ExitStatus {
    if let Some(output) = &action.output {
        let _ =
            std::io::stdout().write_all(output.stdout.as_bytes()).and_then(|()| std::io::stdout().flush());
        let _ = std::io::stderr().write_all(output.stderr.as_bytes());
    }
    let status = action.exit_status();
    let detail = action.outcome.as_ref().and_then(|outcome| outcome.detail.as_ref());
    if let Some(detail) = detail.filter(|_| status != 0) {
        eprintln!("ceiling: {}", crate::text::one_line(detail));
    }
    exited(status)
}
