//! Each person's targets.

use std::sync::Arc;

use super::message::Message;
use super::{command, webhook};

use crate::authority::store::{Destination, TargetRow, Tx};
use crate::authority::{Authority, PersonRow};
use crate::error::{Code, Result};
use crate::secret;
use crate::wire::{Event, NewTarget, Target, TargetId};

const MOST_TARGETS: usize = 20;

impl Authority {
    pub async fn targets(&self, person: &PersonRow) -> Result<Vec<Target>> {
        Ok(all_of(&mut self.begin().await?, person).await?.iter().map(summary).collect())
    }

    /// `local` says that the request came over the people's socket.
    pub async fn add_target(&self, person: &PersonRow, new: NewTarget, local: bool) -> Result<Target> {
        let destination = match new {
            NewTarget { url: Some(url), format, command: None } => webhook::destination(url, format)?,
            NewTarget { url: None, format: None, command: Some(argv) } if local && person.is_owner() => {
                command::destination(&argv)?
            }
            NewTarget { url: None, format: None, command: Some(_) } => {
                return Err(
                    Code::Forbidden.because("only the local owner adds a command, over the people's socket")
                );
            }
            _ => {
                return Err(
                    Code::Invalid.because("give either `url`, with or without `format`, or `command`")
                );
            }
        };
        let secret = match &destination {
            Destination::Webhook { secret, .. } => Some(secret.clone()),
            Destination::Command { .. } => None,
        };
        let id = TargetId(secret::random(8)?);
        let target = TargetRow { id, person: person.id.clone(), last_error: None, destination };
        let mut tx = self.begin().await?;
        if all_of(&mut tx, person).await?.len() >= MOST_TARGETS {
            return Err(Code::Limit.because(format_args!("a person has at most {MOST_TARGETS} targets")));
        }
        tx.insert_target(&target).await?;
        tx.log(Event::TargetAdded, &person.name, None, format!("{}: added", target.id))?;
        self.publish(tx).await?;
        Ok(Target { secret, ..summary(&target) })
    }

    pub async fn remove_target(&self, person: &PersonRow, id: &str) -> Result<Target> {
        let mut tx = self.begin().await?;
        let target = one_of(&mut tx, person, id).await?;
        tx.delete_target(&target.id).await?;
        tx.log(Event::TargetRemoved, &person.name, None, format!("{}: removed", target.id))?;
        self.publish(tx).await?;
        Ok(summary(&target))
    }

    /// Sends a message now, once.
    pub async fn test_target(self: &Arc<Self>, person: &PersonRow, id: &str) -> Result<Target> {
        let target = one_of(&mut self.begin().await?, person, id).await?;
        self.deliver(&target, &Message::test(self.url().await?)?).await?;
        Ok(Target { last_error: None, ..summary(&target) })
    }

    pub(super) async fn deliver(&self, target: &TargetRow, message: &Message) -> Result<()> {
        match &target.destination {
            Destination::Webhook { url, format, secret } => {
                webhook::post(url, *format, secret, message, (self.clock)()).await
            }
            Destination::Command { program, args } => {
                command::run(&self.gateway.home, program, args, message).await
            }
        }
    }
}

async fn all_of(tx: &mut Tx, person: &PersonRow) -> Result<Vec<TargetRow>> {
    Ok(tx.targets().await?.into_iter().filter(|target| target.person == person.id).collect())
}

/// The error doesn't repeat `id`, which may be a URL given by mistake.
async fn one_of(tx: &mut Tx, person: &PersonRow, id: &str) -> Result<TargetRow> {
    all_of(tx, person).await?.into_iter().find(|target| target.id.0 == id).ok_or_else(|| {
        Code::NotFound.because("you have no target with that id").hint("`ceiling notify list` shows them.")
    })
}

fn summary(target: &TargetRow) -> Target {
    let kind = match &target.destination {
        Destination::Webhook { format, .. } => format.to_string(),
        Destination::Command { .. } => "command".into(),
    };
    Target { id: target.id.clone(), kind, last_error: target.last_error.clone(), secret: None }
}
