//! A transaction.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{Any, AnyConnection, Executor};

use super::{from_json, to_json};
use crate::error::{Code, Context, Result};
use crate::policy::Time;
use crate::wire::{AgentId, Event};

/// One transaction, at one instant of the authority's clock. Dropping it undoes it.
pub struct Tx {
    pub(super) sql: sqlx::Transaction<'static, Any>,
    pub(super) wal: Option<PathBuf>,
    pub now: Time,
    /// Written together, at the commit.
    pub(super) log: Vec<Unwritten>,
}

/// A row of the audit log.
pub(super) struct Unwritten {
    pub event: Event,
    pub agent: Option<AgentId>,
    pub body: String,
}

impl Tx {
    pub(super) fn db(&mut self) -> &mut AnyConnection {
        &mut self.sql
    }

    /// Wakes the other authorities on the same database, once this commits.
    pub async fn announce(&mut self) -> Result<()> {
        if self.wal.is_none() {
            self.db().execute("NOTIFY ceiling").await?;
        }
        Ok(())
    }

    /// Survives a crash of the authority.
    pub async fn commit(mut self) -> Result<()> {
        self.write_log().await?;
        Ok(self.sql.commit().await?)
    }

    /// Survives a crash of the machine too: for whatever grants, spends or takes away.
    pub async fn commit_durably(mut self) -> Result<()> {
        let wal = self.wal.take();
        self.commit().await?;
        let Some(wal) = wal else { return Ok(()) };
        let flushed = async { tokio::fs::File::open(wal).await?.sync_data().await };
        flushed.await.or_code(Code::Unavailable, "can't flush the store to disk")
    }

    pub async fn setting<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let row = sqlx::query("SELECT body FROM settings WHERE name = $1")
            .bind(name)
            .fetch_optional(self.db())
            .await?;
        row.map(|row| from_json(&row, "body")).transpose()
    }

    pub async fn set_setting(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        sqlx::query(
            "INSERT INTO settings (name, body) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = $2",
        )
        .bind(name)
        .bind(to_json(value)?)
        .execute(self.db())
        .await?;
        Ok(())
    }
}
