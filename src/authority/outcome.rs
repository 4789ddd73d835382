//! How a running action ends: whoever ran it says how, or goes away without a word.

use super::Authority;
use super::approvals::find_own;
use super::state::Leased;
use super::store::{AgentRow, Record, Tx};
use crate::approval::{Basis, Ending, Stage, Step};
use crate::error::{Code, Result};
use crate::policy::Change;
use crate::secret::Secret;
use crate::text::shorten;
use crate::wire::{Event, Outcome, ProposedAction};

impl Authority {
    /// A door's word on how its own command ended.
    pub async fn report(&self, key: &Secret, id: &str, mut outcome: Outcome) -> Result<ProposedAction> {
        if outcome.exit_status.is_none() {
            return Err(Code::Invalid.because("exitStatus: it is missing"));
        }
        let (mut tx, agent) = self.begin_as(key).await?;
        let mut record = find_own(&mut tx, &agent, id).await?;
        // Only a push of exact commits can be repeated with no new risk.
        let effects = &record.public.action.effects;
        outcome.changed_nothing &=
            effects.iter().all(|effect| effect.push.is_some() && effect.binds.is_empty());
        outcome.detail = outcome.detail.map(|detail| shorten(&detail, 1000).into());

        let is_a_retry =
            record.public.basis == Basis::Claims && record.public.outcome.as_ref() == Some(&outcome);
        if is_a_retry {
            return Ok(record.public);
        }
        if outcome.ending() == Ending::ChangedNothing {
            forget_new_branches(&mut tx, &record).await?;
        }
        finish(&mut tx, &agent, &mut record, Basis::Claims, outcome).await?;
        tx.commit().await?;
        self.release_lease(&Leased::Action(record.public.id.clone()));
        Ok(record.public)
    }
}

async fn forget_new_branches(tx: &mut Tx, record: &Record) -> Result<()> {
    for push in record.public.action.pushes() {
        for created in push.updates.iter().filter(|update| update.change == Change::Create) {
            tx.forget(Basis::Claims, &record.public.agent_id, &push.url, &created.name).await?;
        }
    }
    Ok(())
}

/// `by` is whose word the outcome is.
pub async fn finish(
    tx: &mut Tx,
    agent: &AgentRow,
    record: &mut Record,
    by: Basis,
    outcome: Outcome,
) -> Result<()> {
    let ending = outcome.ending();
    if !record.take(Step::Finish(by, ending), tx.now) {
        let (id, status) = (&record.public.id, record.public.status);
        return Err(match record.public.basis {
            Basis::Facts => Code::Conflict
                .because(format_args!("{id} is the gateway's to carry out, and takes no outcome")),
            Basis::Claims => Code::Conflict.because(format_args!("{id} is {status}, so it takes no outcome")),
        });
    }
    let mut reason = outcome.summary();
    if record.life().stage == Stage::Approved {
        reason += "; nothing changed, so the approval stands";
    }
    record.public.outcome = Some(outcome);
    tx.save_action(record).await?;
    let event = if ending == Ending::Succeeded { Event::Executed } else { Event::Failed };
    tx.log_action(event, &agent.name, agent, &record.public, reason)
}

/// Ends an action whose lease has ended. It is never started again unasked.
pub async fn interrupt(tx: &mut Tx, agent: &AgentRow, record: &mut Record) -> Result<()> {
    record.lease_until = None;
    if record.state.attended && record.take(Step::Interrupt, tx.now) {
        let detail = match record.public.basis {
            Basis::Claims => {
                "interrupted: its door went away before the command ended, so the result is unknown"
            }
            Basis::Facts => {
                "interrupted: the authority stopped while carrying it out, so it may have been sent"
            }
        };
        record.public.outcome = Some(Outcome::saying(detail));
        record.state.is_untold = record.state.repeat_key.is_some();
        tx.log_action(Event::Failed, &agent.name, agent, &record.public, detail)?;
    }
    tx.save_action(record).await
}
