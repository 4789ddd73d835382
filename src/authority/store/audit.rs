//! The audit log. A row is written in the transaction that did what it tells.

use sqlx::{AssertSqlSafe, Row};

use super::select::Select;
use super::tx::Unwritten;
use super::{AgentRow, Tx, from_json, to_json};
use crate::error::Result;
use crate::wire::{AuditQuery, AuditRow, Event, PersonId, ProposedAction};

impl Tx {
    /// A row with the agent's mode and elevation as they are now.
    pub fn row(
        &self,
        event: Event,
        actor: &str,
        agent: Option<&AgentRow>,
        reason: impl Into<String>,
    ) -> AuditRow {
        AuditRow {
            seq: 0,
            at: self.now,
            event,
            actor: actor.into(),
            reason: reason.into(),
            agent: agent.map(|agent| agent.name.clone()),
            mode: agent.map(|agent| agent.state.mode_at(self.now)),
            elevation: agent.and_then(|agent| agent.state.elevated_at(self.now)),
            input: None,
            action_id: None,
            prompt: None,
        }
    }

    pub fn append(&mut self, agent: Option<&AgentRow>, row: &AuditRow) -> Result<()> {
        self.log.push(Unwritten {
            event: row.event,
            agent: agent.map(|agent| agent.id.clone()),
            body: to_json(row)?,
        });
        Ok(())
    }

    pub(super) async fn write_log(&mut self) -> Result<()> {
        for rows in std::mem::take(&mut self.log).chunks(16) {
            let places: Vec<String> = (0..rows.len())
                .map(|row| format!("($1, ${}, ${}, ${})", 3 * row + 2, 3 * row + 3, 3 * row + 4))
                .collect();
            let sql = AssertSqlSafe(format!(
                "INSERT INTO audit (at, event, agent, body) VALUES {}",
                places.join(", ")
            ));
            let insert = rows.iter().fold(sqlx::query(sql).bind(self.now.timestamp()), |insert, row| {
                insert
                    .bind(row.event.to_string())
                    .bind(row.agent.as_ref().map(|agent| &agent.0))
                    .bind(&row.body)
            });
            insert.execute(self.db()).await?;
        }
        Ok(())
    }

    pub fn log(
        &mut self,
        event: Event,
        actor: &str,
        agent: Option<&AgentRow>,
        reason: impl Into<String>,
    ) -> Result<()> {
        let row = self.row(event, actor, agent, reason);
        self.append(agent, &row)
    }

    pub fn log_action(
        &mut self,
        event: Event,
        actor: &str,
        agent: &AgentRow,
        action: &ProposedAction,
        reason: impl Into<String>,
    ) -> Result<()> {
        let row = self.row(event, actor, Some(agent), reason);
        let row = AuditRow { action_id: Some(action.id.clone()), prompt: Some(action.prompt.clone()), ..row };
        self.append(Some(agent), &row)
    }

    pub async fn newest_seq(&mut self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT COALESCE(MAX(seq), 0) FROM audit").fetch_one(self.db()).await?)
    }

    /// With `owner`, only the rows about that person's agents.
    pub async fn list_audit(
        &mut self,
        owner: Option<&PersonId>,
        query: &AuditQuery,
        limit: u32,
    ) -> Result<Vec<AuditRow>> {
        let rows = Select::new("SELECT seq, body FROM audit")
            .filter("agent IN (SELECT id FROM agents WHERE owner = ?)", owner.map(|owner| &owner.0))?
            .filter(
                "agent IN (SELECT id FROM agents WHERE ? IN (id, LOWER(name)))",
                query.agent.as_deref().map(str::to_lowercase),
            )?
            .filter("event = ?", query.event.map(|event| event.to_string()))?
            .filter("seq < ?", query.before)?
            .filter("seq > ?", query.after)?
            .fetch(self, if query.after.is_some() { "seq" } else { "seq DESC" }, limit)
            .await?;
        rows.iter().map(|row| Ok(AuditRow { seq: row.try_get("seq")?, ..from_json(row, "body")? })).collect()
    }
}
