//! People read proposed actions, and agents wait for what becomes of theirs.

use std::time::Duration;

use super::repeats::for_the_agent;
use super::store::{AgentRow, Record, Tx, page_size};
use super::{Authority, PersonRow};
use crate::error::{Code, Error, Result};
use crate::secret::Secret;
use crate::wire::{
    ActionDetail, ActionId, ApprovalsQuery, AuditQuery, AuditRow, ProposedAction, Status, Waited,
};

impl Authority {
    pub async fn approvals(&self, person: &PersonRow, query: ApprovalsQuery) -> Result<Vec<ProposedAction>> {
        self.begin().await?.list_actions(&person.id, &query, page_size(query.limit)?).await
    }

    pub async fn audit(&self, person: &PersonRow, query: AuditQuery) -> Result<Vec<AuditRow>> {
        self.begin().await?.list_audit(person.confined_to(), &query, page_size(query.limit)?).await
    }

    pub async fn show(&self, person: &PersonRow, id: &str) -> Result<ActionDetail> {
        let mut tx = self.begin().await?;
        let (agent, record) = find(&mut tx, id).await?;
        if agent.owner != *person && !person.is_owner() {
            return Err(no_such_action(id));
        }
        let sendable = record.public.status == Status::Pending && record.holding.is_some();
        let evidence = tx.evidence(&record.public.id).await?;
        let output = tx.result(&record.public.id).await?.map(|(output, _)| output);
        Ok(ActionDetail { action: ProposedAction { output, ..record.public }, evidence, sendable })
    }

    /// An agent's own action, as soon as it is settled or `patience` has run out.
    pub async fn wait(&self, key: &Secret, id: &str, patience: Duration) -> Result<Waited> {
        let deadline = tokio::time::Instant::now() + patience;
        let mut changed = self.changed.subscribe();
        loop {
            let (mut tx, agent) = self.begin_as(key).await?;
            let record = find_own(&mut tx, &agent, id).await?;
            let is_settled = !record.is_unsettled(tx.now);
            let output = tx
                .result(&record.public.id)
                .await?
                .map(|(output, kept)| for_the_agent(&record.public, output, &kept));
            drop(tx);
            let waited = Waited { action: ProposedAction { output, ..record.public }, is_settled };
            if is_settled {
                return Ok(waited);
            }
            tokio::select! {
                _ = changed.changed() => {}
                () = self.stopped() => return Ok(waited),
                () = tokio::time::sleep_until(deadline) => return Ok(waited),
            }
        }
    }
}

fn no_such_action(id: &str) -> Error {
    Code::NotFound
        .because(format_args!("no action has the id `{id}`"))
        .hint("`ceiling pending` lists what waits.")
}

/// Finds an action by the start of its id, and locks its agent.
pub(super) async fn find(tx: &mut Tx, id: &str) -> Result<(AgentRow, Record)> {
    let prefix = id.to_ascii_lowercase();
    if prefix.is_empty() || !prefix.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(no_such_action(id));
    }
    // A short id never prefers a pending action: the one that was read may just have been replaced by it.
    match tx.actions_starting(&prefix).await?.as_slice() {
        [] => Err(no_such_action(id)),
        [only] => tx.lock_action(&only.id).await?.ok_or_else(|| no_such_action(id)),
        _ => Err(Code::Invalid
            .because(format_args!("id: several ids start with `{id}`"))
            .hint("Give more of it.")),
    }
}

pub(super) async fn find_own(tx: &mut Tx, agent: &AgentRow, id: &str) -> Result<Record> {
    let record = match tx.action(&ActionId(id.into())).await? {
        Some(record) => record,
        None => find(tx, id).await?.1,
    };
    if record.public.agent_id == agent.id { Ok(record) } else { Err(no_such_action(id)) }
}
