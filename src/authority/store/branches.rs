//! What the authority remembers of branches: who created each, and where auto-merge is armed.

use sqlx::Row;

use super::Tx;
use crate::error::Result;
use crate::policy::{Change, Push, RefUpdate, RepoId};
use crate::wire::AgentId;

/// Ownership is by exact URL: two spellings that are wrongly taken for one place would release a rewrite.
/// Auto-merge is by [`RepoId`]: two spellings wrongly taken for two places would release a commit.
impl Tx {
    /// Fills in what only the authority knows of each ref.
    pub async fn recall(&mut self, agent: &AgentId, push: &mut Push) -> Result<()> {
        for update in push.updates.iter_mut().filter(|update| update.change != Change::Create) {
            let known = sqlx::query(
                "SELECT (SELECT COUNT(*) FROM branches WHERE repository = $1 AND name = $3 AND agent = $4
                         AND $5 IN (tip, prior)) AS own,
                        (SELECT COUNT(*) FROM auto_merges WHERE repository = $2 AND name = $3 AND head <> $6) AS armed",
            )
            .bind(&push.url)
            .bind(RepoId::of_url(&push.url).to_string())
            .bind(&update.name)
            .bind(&agent.0)
            .bind(update.old.as_deref().unwrap_or_default())
            .bind(update.new.as_deref().unwrap_or_default())
            .fetch_one(self.db())
            .await?;
            update.own = known.try_get::<i64, _>("own")? > 0;
            update.armed = known.try_get::<i64, _>("armed")? > 0 && update.change != Change::Delete;
        }
        Ok(())
    }

    /// Records an update that git is about to send.
    pub async fn remember(&mut self, agent: &AgentId, url: &str, update: &RefUpdate) -> Result<()> {
        let sql = match update.change {
            Change::Create => {
                let disarm = sqlx::query("DELETE FROM auto_merges WHERE repository = $1 AND name = $2");
                disarm.bind(RepoId::of_url(url).to_string()).bind(&update.name).execute(self.db()).await?;
                "INSERT INTO branches (repository, name, agent, tip, prior) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (repository, name) DO UPDATE SET agent = $3, tip = $4, prior = $5"
            }
            Change::Advance | Change::Rewrite => {
                "UPDATE branches SET tip = $4, prior = $5 WHERE repository = $1 AND name = $2 AND agent = $3"
            }
            Change::Delete => return self.forget(agent, url, &update.name).await,
        };
        sqlx::query(sql)
            .bind(url)
            .bind(&update.name)
            .bind(&agent.0)
            .bind(&update.new)
            .bind(update.old.as_ref().filter(|_| update.own))
            .execute(self.db())
            .await?;
        Ok(())
    }

    pub async fn forget(&mut self, agent: &AgentId, url: &str, name: &str) -> Result<()> {
        let forget = sqlx::query("DELETE FROM branches WHERE repository = $1 AND name = $2 AND agent = $3");
        forget.bind(url).bind(name).bind(&agent.0).execute(self.db()).await?;
        Ok(())
    }

    pub async fn arm_auto_merge(&mut self, url: &str, name: &str, head: &str) -> Result<()> {
        sqlx::query(
            "INSERT INTO auto_merges (repository, name, head) VALUES ($1, $2, $3)
             ON CONFLICT (repository, name) DO UPDATE SET head = $3",
        )
        .bind(RepoId::of_url(url).to_string())
        .bind(name)
        .bind(head)
        .execute(self.db())
        .await?;
        Ok(())
    }
}
