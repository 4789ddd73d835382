//! Agents and their keys.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::select::Select;
use super::{PersonRow, Tx, from_json, parsed, seconds, time, to_json};
use crate::error::Result;
use crate::policy::{Agent, Time};
use crate::wire::{AgentId, AgentSummary, PersonId};

#[derive(Clone, Debug)]
pub struct AgentRow {
    pub id: AgentId,
    pub name: String,
    pub owner: PersonRow,
    pub state: Agent,
    pub removed: bool,
    /// The end of the last elevation that the agent was warned about.
    pub warned_until: Option<Time>,
    pub created_at: Time,
}

impl AgentRow {
    fn read(row: &AnyRow) -> Result<Self> {
        let elevation = time(row, "elevation_until")?.map(|_| from_json(row, "elevation")).transpose()?;
        Ok(Self {
            id: AgentId(row.try_get("id")?),
            name: row.try_get("name")?,
            owner: PersonRow { id: PersonId(row.try_get("owner")?), name: row.try_get("owner_name")? },
            state: Agent { mode: parsed(row, "mode")?, rules: from_json(row, "rules")?, elevation },
            removed: row.try_get::<Option<String>, _>("handle")?.is_none(),
            warned_until: time(row, "warned_until")?,
            created_at: time(row, "created_at")?.unwrap_or_default(),
        })
    }

    pub fn summary(&self, now: Time) -> AgentSummary {
        AgentSummary {
            id: self.id.clone(),
            name: self.name.clone(),
            owner: self.owner.name.clone(),
            mode: self.state.mode,
            effective_mode: self.state.mode_at(now),
            rules: self.state.all_rules(),
            elevation: self.state.elevation_at(now).cloned(),
            created_at: self.created_at,
        }
    }
}

/// A write that changes nothing. On PostgreSQL it takes the row's lock, so that the transactions about one
/// agent run one after another, whichever authority they come through.
macro_rules! lock_agent_where {
    ($condition:literal) => {
        concat!(
            "UPDATE agents SET created_at = created_at WHERE ",
            $condition,
            " RETURNING *, (SELECT name FROM people WHERE people.id = agents.owner) AS owner_name"
        )
    };
}

impl Tx {
    async fn lock_agent_by(&mut self, sql: &'static str, value: &str) -> Result<Option<AgentRow>> {
        sqlx::query(sql).bind(value).fetch_optional(self.db()).await?.as_ref().map(AgentRow::read).transpose()
    }

    /// Finds a removed agent too.
    pub async fn lock_agent(&mut self, id: &AgentId) -> Result<Option<AgentRow>> {
        self.lock_agent_by(lock_agent_where!("id = $1"), &id.0).await
    }

    pub async fn lock_agent_named(&mut self, name_or_id: &str) -> Result<Option<AgentRow>> {
        let sql = lock_agent_where!("handle = $1 OR (id = $1 AND handle IS NOT NULL)");
        self.lock_agent_by(sql, &name_or_id.to_lowercase()).await
    }

    pub async fn lock_agent_with_key(&mut self, hash: &str) -> Result<Option<AgentRow>> {
        let lock = sqlx::query(lock_agent_where!(
            "id = (SELECT agent FROM agent_keys WHERE hash = $1 AND COALESCE(lease_until > $2, TRUE))"
        ));
        let row = lock.bind(hash).bind(self.now.timestamp()).fetch_optional(self.db()).await?;
        row.as_ref().map(AgentRow::read).transpose()
    }

    pub async fn agents(
        &mut self,
        owner: Option<&PersonId>,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<AgentRow>> {
        let rows = Select::new(
            "SELECT agents.*, people.name AS owner_name FROM agents JOIN people ON people.id = owner",
        )
        .filter("handle > ?", Some(after.unwrap_or_default().to_lowercase()))?
        .filter("owner = ?", owner.map(|owner| &owner.0))?
        .fetch(self, "handle", limit)
        .await?;
        rows.iter().map(AgentRow::read).collect()
    }

    /// False if the name is taken.
    pub async fn insert_agent(&mut self, agent: &AgentRow) -> Result<bool> {
        let inserted = sqlx::query(
            "INSERT INTO agents (id, handle, name, owner, mode, rules, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (handle) DO NOTHING",
        )
        .bind(&agent.id.0)
        .bind(agent.name.to_lowercase())
        .bind(&agent.name)
        .bind(&agent.owner.id.0)
        .bind(agent.state.mode.to_string())
        .bind(to_json(&agent.state.rules)?)
        .bind(agent.created_at.timestamp());
        Ok(inserted.execute(self.db()).await?.rows_affected() == 1)
    }

    pub async fn save_agent(&mut self, agent: &AgentRow) -> Result<()> {
        let elevation = agent.state.elevation.as_ref();
        sqlx::query(
            "UPDATE agents SET handle = $2, owner = $3, mode = $4, rules = $5, elevation = $6, elevation_until = $7,
             warned_until = $8 WHERE id = $1",
        )
        .bind(&agent.id.0)
        .bind((!agent.removed).then(|| agent.name.to_lowercase()))
        .bind(&agent.owner.id.0)
        .bind(agent.state.mode.to_string())
        .bind(to_json(&agent.state.rules)?)
        .bind(elevation.map(to_json).transpose()?)
        .bind(seconds(elevation.map(|elevation| elevation.until)))
        .bind(seconds(agent.warned_until))
        .execute(self.db())
        .await?;
        Ok(())
    }

    /// Adds a key, or renews the lease of one that this agent has already.
    pub async fn put_key(&mut self, hash: &str, agent: &AgentId, lease_until: Option<Time>) -> Result<()> {
        sqlx::query(
            "INSERT INTO agent_keys (hash, agent, lease_until) VALUES ($1, $2, $3)
             ON CONFLICT (hash) DO UPDATE SET lease_until = $3 WHERE agent_keys.agent = $2",
        )
        .bind(hash)
        .bind(&agent.0)
        .bind(seconds(lease_until))
        .execute(self.db())
        .await?;
        Ok(())
    }

    pub async fn renew_key(&mut self, hash: &str, until: Time) -> Result<()> {
        let renew = sqlx::query("UPDATE agent_keys SET lease_until = $2 WHERE hash = $1");
        renew.bind(hash).bind(until.timestamp()).execute(self.db()).await?;
        Ok(())
    }

    pub async fn delete_key(&mut self, hash: &str) -> Result<()> {
        sqlx::query("DELETE FROM agent_keys WHERE hash = $1").bind(hash).execute(self.db()).await?;
        Ok(())
    }

    /// Deletes an agent's lasting keys, and with `guards_too` those of its running guards.
    pub async fn delete_keys(&mut self, agent: &AgentId, guards_too: bool) -> Result<()> {
        let delete = sqlx::query("DELETE FROM agent_keys WHERE agent = $1 AND (lease_until IS NULL OR $2)");
        delete.bind(&agent.0).bind(guards_too).execute(self.db()).await?;
        Ok(())
    }

    pub async fn has_a_guard(&mut self, agent: &AgentId) -> Result<bool> {
        let count = sqlx::query_scalar::<_, i64>(
            "SELECT COUNT(*) FROM agent_keys WHERE agent = $1 AND lease_until > $2",
        );
        Ok(count.bind(&agent.0).bind(self.now.timestamp()).fetch_one(self.db()).await? > 0)
    }

    /// Forgets the elevations whose time is up. A guard's key that has lapsed opens nothing, but stays for a week:
    /// its authority may only have lost the database, and renews it once that is back.
    pub async fn expire_agents(&mut self) -> Result<()> {
        for sql in [
            "UPDATE agents SET elevation = NULL, elevation_until = NULL WHERE elevation_until <= $1",
            "DELETE FROM agent_keys WHERE lease_until <= $1 - 604800",
        ] {
            sqlx::query(sql).bind(self.now.timestamp()).execute(self.db()).await?;
        }
        Ok(())
    }
}
