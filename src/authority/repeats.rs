//! Tells an agent that repeats something what came of it, and a door what became of its command's requests.

use std::time::Duration;

use chrono::TimeDelta;

use super::Authority;
use super::store::{Record, Tx};
use crate::approval::{Basis, Stage, Status};
use crate::error::{Code, Result};
use crate::gateway::{Job, Kept};
use crate::policy::ActionType;
use crate::secret::{Secret, sha256};
use crate::wire::{AgentId, CallTag, Output, ProposedAction, Submitted};

/// Longer than nearly any command runs.
const NOTED_FOR: TimeDelta = TimeDelta::hours(6);
/// An interrupted run is found by the sweep, which wakes nobody.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// An action that was carried out.
pub struct Ran {
    pub action: ProposedAction,
    pub kept: Kept,
    /// An approval had carried it out before this request came.
    pub earlier: bool,
    pub notice: Option<String>,
}

impl From<Ran> for Submitted {
    fn from(Ran { mut action, kept, earlier, .. }: Ran) -> Self {
        action.output = action.output.take().map(|output| for_the_agent(&action, output, &kept));
        Self::Ran { action: action.into(), earlier }
    }
}

/// The agent gets the redacted output too, unless a secret is what a person let it read.
pub fn for_the_agent(action: &ProposedAction, output: Output, kept: &Kept) -> Output {
    if !action.action.has(ActionType::SecretRead) || matches!(kept, Kept::Nothing) {
        return output;
    }
    let (stdout, stderr) = kept.streams();
    Output { stdout, stderr, ..output }
}

/// What became of one request of a tagged command.
#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Noted {
    Stopped,
    Ran,
    Repeated,
}

/// What the names of a call's notes start with. A step's start as its line's do.
fn notes_of(agent: &AgentId, call: &str) -> String {
    call.splitn(2, '_').map(|id| sha256(format!("{agent} {id}"))).collect()
}

pub async fn note(tx: &mut Tx, tag: Option<&CallTag>, action: &ProposedAction, what: Noted) -> Result<()> {
    let Some(tag) = tag else { return Ok(()) };
    let notes = notes_of(&action.agent_id, &tag.id);
    if action.status == Status::Pending {
        // The command will be repeated from its start, and what it has done so far must not be asked for again.
        for (_, id) in tx.noted_calls(&notes_of(&action.agent_id, tag.line())).await? {
            if let Some(mut earlier) =
                tx.action(&id).await?.filter(|earlier| earlier.public.status == Status::Executed)
            {
                earlier.state.is_untold = earlier.state.repeat_key.is_some();
                tx.save_action(&earlier).await?;
            }
        }
    }
    tx.note_call(&format!("{notes}{}{what}", action.id), Some(&action.id), tx.now + NOTED_FOR).await
}

impl Record {
    /// Whether an approval is carrying this out, or has, and the agent has yet to be told.
    pub(super) fn is_a_run_of(&self, repeat_key: &str) -> bool {
        let is_news = match self.life().stage {
            Stage::Running { .. } => true,
            Stage::Executed | Stage::Failed | Stage::Interrupted { .. } => self.state.is_untold,
            _ => false,
        };
        is_news && self.public.basis == Basis::Facts && self.state.repeat_key.as_deref() == Some(repeat_key)
    }
}

async fn run_of(tx: &mut Tx, agent: &AgentId, repeat_key: &str) -> Result<Option<Record>> {
    Ok(tx.actions_bearing_on(agent, "").await?.into_iter().find(|record| record.is_a_run_of(repeat_key)))
}

impl Authority {
    pub(super) async fn has_an_earlier_run(&self, job: &Job) -> Result<bool> {
        let Some(key) = job.repeat_key() else { return Ok(false) };
        Ok(run_of(&mut self.begin().await?, &job.access.agent, &key).await?.is_some())
    }

    /// What came of the same thing when an approval carried it out. It is told once, and waited for if need be.
    pub(super) async fn earlier_run(
        &self,
        agent: &AgentId,
        key: Option<String>,
        tag: Option<&CallTag>,
    ) -> Result<Option<Ran>> {
        let Some(key) = key else { return Ok(None) };
        let mut changed = self.changed.subscribe();
        loop {
            let mut tx = self.begin().await?;
            tx.lock_agent(agent).await?;
            let Some(mut record) = run_of(&mut tx, agent, &key).await? else { return Ok(None) };
            if record.state.is_untold {
                record.state.is_untold = false;
                tx.save_action(&record).await?;
                note(&mut tx, tag, &record.public, Noted::Repeated).await?;
                let (output, kept) = tx.result(&record.public.id).await?.unzip();
                tx.commit().await?;
                let action = ProposedAction { output, ..record.public };
                return Ok(Some(Ran {
                    notice: Some(action.told_again()),
                    action,
                    kept: kept.unwrap_or(Kept::Nothing),
                    earlier: true,
                }));
            }
            drop(tx);
            tokio::select! {
                _ = tokio::time::timeout(LOOK_AGAIN, changed.changed()) => {}
                () = self.stopped() => return Err(Code::Unavailable.because("the authority is stopping")),
            }
        }
    }

    /// What became of the requests that carried this tag.
    pub async fn call(&self, key: &Secret, id: &str) -> Result<Vec<Submitted>> {
        let (mut tx, agent) = self.begin_as(key).await?;
        let mut all = Vec::new();
        for (name, id) in tx.noted_calls(&notes_of(&agent.id, id)).await? {
            let noted = name.strip_prefix(&id.0).and_then(|what| what.parse().ok());
            let (Some(noted), Some(record)) = (noted, tx.action(&id).await?) else { continue };
            let ran_at = tx
                .result(&id)
                .await?
                .map(|(output, _)| Output { ran_at: output.ran_at, ..Output::default() });
            let action = Box::new(ProposedAction { output: ran_at, ..record.public });
            all.push(match noted {
                Noted::Stopped => Submitted::stopped(action),
                Noted::Ran => Submitted::Ran { action, earlier: false },
                Noted::Repeated => Submitted::Ran { action, earlier: true },
            });
        }
        Ok(all)
    }
}
