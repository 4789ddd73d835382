//! Proposed actions.

use std::collections::HashSet;

use sqlx::Row;
use sqlx::any::AnyRow;

use super::select::Select;
use super::{AgentRow, Record, Tx, from_json, parsed, seconds, time, to_json};
use crate::approval::Basis;
use crate::error::Result;
use crate::policy::Time;
use crate::wire::{ActionId, AgentId, ApprovalsQuery, PersonId, ProposedAction, Status};

fn read(row: &AnyRow) -> Result<Record> {
    Ok(Record {
        public: read_public(row)?,
        fingerprint: row.try_get("fingerprint")?,
        subject: row.try_get("subject")?,
        state: from_json(row, "state")?,
        lease_until: time(row, "lease_until")?,
        holding: row.try_get("holding")?,
    })
}

pub(super) fn read_public(row: &AnyRow) -> Result<ProposedAction> {
    Ok(ProposedAction { seq: row.try_get("seq")?, status: parsed(row, "status")?, ..from_json(row, "body")? })
}

impl Tx {
    pub async fn insert_action(&mut self, action: &mut Record) -> Result<()> {
        let public = &action.public;
        let seq = sqlx::query_scalar(
            "INSERT INTO actions (id, agent, action_type, status, fingerprint, subject, open_until, lease_until, state, body, holding)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) RETURNING seq",
        )
        .bind(&public.id.0)
        .bind(&public.agent_id.0)
        .bind(public.action_type.to_string())
        .bind(public.status.to_string())
        .bind(&action.fingerprint)
        .bind(&action.subject)
        .bind(seconds(action.open_until(self.now)))
        .bind(seconds(action.lease_until))
        .bind(to_json(&action.state)?)
        .bind(to_json(public)?)
.bind(&action.holding)
        .fetch_one(self.db())
        .await?;
        action.public.seq = seq;
        Ok(())
    }

    pub async fn save_action(&mut self, action: &Record) -> Result<()> {
        sqlx::query("UPDATE actions SET status = $2, open_until = $3, lease_until = $4, state = $5, body = $6, holding = $7 WHERE id = $1")
            .bind(&action.public.id.0)
            .bind(action.public.status.to_string())
            .bind(seconds(action.open_until(self.now)))
            .bind(seconds(action.lease_until))
            .bind(to_json(&action.state)?)
            .bind(to_json(&action.public)?)
.bind(&action.holding)
            .execute(self.db())
            .await?;
        Ok(())
    }

    pub async fn action(&mut self, id: &ActionId) -> Result<Option<Record>> {
        let row =
            sqlx::query("SELECT * FROM actions WHERE id = $1").bind(&id.0).fetch_optional(self.db()).await?;
        row.as_ref().map(read).transpose()
    }

    /// Locks the action's agent first, as every transaction that changes an action does.
    pub async fn lock_action(&mut self, id: &ActionId) -> Result<Option<(AgentRow, Record)>> {
        let select = sqlx::query_scalar("SELECT agent FROM actions WHERE id = $1");
        let Some(agent) = select.bind(&id.0).fetch_optional(self.db()).await? else { return Ok(None) };
        Ok(self.lock_agent(&AgentId(agent)).await?.zip(self.action(id).await?))
    }

    /// Some of the actions whose ids start so, the open ones first: enough to tell whether there is just one.
    pub async fn actions_starting(&mut self, prefix: &str) -> Result<Vec<ProposedAction>> {
        let rows = Select::new("SELECT seq, status, body FROM actions")
            .filter("id >= ?", Some(prefix))?
            .filter("id <= ?", Some(format!("{prefix}zzzzzzzzzz")))?
            .fetch(self, "open_until IS NULL, seq DESC", 8)
            .await?;
        rows.iter().map(read_public).collect()
    }

    /// What could bear on a new request: an agent's running actions, its standing approvals, denials and
    /// untold results, and its pending requests on the same subject.
    pub async fn actions_bearing_on(&mut self, agent: &AgentId, subject: &str) -> Result<Vec<Record>> {
        let rows = sqlx::query(
            "SELECT * FROM actions WHERE agent = $1 AND open_until IS NOT NULL AND (status <> 'pending' OR subject = $2)
             UNION ALL SELECT * FROM actions WHERE agent = $1 AND lease_until IS NOT NULL",
        );
        rows.bind(&agent.0).bind(subject).fetch_all(self.db()).await?.iter().map(read).collect()
    }

    pub async fn open_actions(&mut self, agent: &AgentId) -> Result<Vec<Record>> {
        let rows = sqlx::query("SELECT * FROM actions WHERE agent = $1 AND open_until IS NOT NULL");
        rows.bind(&agent.0).fetch_all(self.db()).await?.iter().map(read).collect()
    }

    pub async fn latest_elevation_request(&mut self, agent: &AgentId) -> Result<Option<ProposedAction>> {
        let sql =
            "SELECT seq, status, body FROM actions WHERE agent = $1 AND action_type = 'request_elevation'
                   ORDER BY seq DESC LIMIT 1";
        sqlx::query(sql).bind(&agent.0).fetch_optional(self.db()).await?.as_ref().map(read_public).transpose()
    }

    pub async fn count_pending(&mut self, agent: &AgentId) -> Result<i64> {
        let sql =
            "SELECT COUNT(*) FROM actions WHERE agent = $1 AND open_until IS NOT NULL AND status = 'pending'";
        Ok(sqlx::query_scalar(sql).bind(&agent.0).fetch_one(self.db()).await?)
    }

    pub async fn list_actions(
        &mut self,
        owner: &PersonId,
        query: &ApprovalsQuery,
        limit: u32,
    ) -> Result<Vec<ProposedAction>> {
        let rows = Select::new("SELECT seq, status, body FROM actions")
            .filter("status = ?", Some(query.status.unwrap_or(Status::Pending).to_string()))?
            .filter("agent IN (SELECT id FROM agents WHERE owner = ?)", Some(&owner.0))?
            .filter(
                "agent IN (SELECT id FROM agents WHERE ? IN (id, LOWER(name)))",
                query.agent.as_deref().map(str::to_lowercase),
            )?
            .filter("action_type = ?", query.action_type.map(|kind| kind.to_string()))?
            .filter("seq < ?", query.before)?
            .fetch(self, "seq DESC", limit)
            .await?;
        rows.iter().map(read_public).collect()
    }

    pub async fn renew_action(&mut self, id: &ActionId, until: Time) -> Result<()> {
        let renew =
            sqlx::query("UPDATE actions SET lease_until = $2 WHERE id = $1 AND lease_until IS NOT NULL");
        renew.bind(&id.0).bind(until.timestamp()).execute(self.db()).await?;
        Ok(())
    }

    /// How many actions are pending, and since when the oldest is.
    pub async fn queue(&mut self) -> Result<(i64, Option<Time>)> {
        let count = sqlx::query_scalar("SELECT COUNT(*) FROM actions WHERE status = 'pending'")
            .fetch_one(self.db())
            .await?;
        let oldest = sqlx::query(
            "SELECT seq, status, body FROM actions WHERE status = 'pending' ORDER BY seq LIMIT 1",
        );
        Ok((
            count,
            oldest
                .fetch_optional(self.db())
                .await?
                .as_ref()
                .map(read_public)
                .transpose()?
                .map(|action| action.created_at),
        ))
    }

    /// Actions that stood until now, and running ones whose lease is up.
    pub async fn overdue_actions(&mut self) -> Result<Vec<ActionId>> {
        let overdue = sqlx::query_scalar(
            "SELECT id FROM actions WHERE open_until IS NOT NULL AND open_until <= $1
             UNION ALL SELECT id FROM actions WHERE lease_until IS NOT NULL AND lease_until <= $1",
        );
        Ok(overdue.bind(self.now.timestamp()).fetch_all(self.db()).await?.into_iter().map(ActionId).collect())
    }

    /// What the gateway is carrying out now.
    pub async fn being_sent(&mut self) -> Result<Vec<Record>> {
        let running = sqlx::query("SELECT * FROM actions WHERE lease_until IS NOT NULL");
        let mut running: Vec<Record> =
            running.fetch_all(self.db()).await?.iter().map(read).collect::<Result<_>>()?;
        running.retain(|record| record.public.basis == Basis::Facts);
        Ok(running)
    }

    /// The approved actions that the gateway keeps something for.
    pub async fn approved_with_holdings(&mut self) -> Result<Vec<Record>> {
        let approved = sqlx::query("SELECT * FROM actions WHERE holding IS NOT NULL AND status = 'approved'");
        approved.fetch_all(self.db()).await?.iter().map(read).collect()
    }

    pub async fn holdings(&mut self) -> Result<HashSet<String>> {
        let names = sqlx::query_scalar("SELECT holding FROM actions WHERE holding IS NOT NULL");
        Ok(names.fetch_all(self.db()).await?.into_iter().collect())
    }
}
