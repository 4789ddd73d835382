//! What the authority remembers of branches: who created each, and whether auto-merge is armed on it.
//!
//! Ownership is by exact URL, since two spellings wrongly taken for one place would release a rewrite.
//! Auto-merge is by [`RepoId`], since two spellings wrongly taken for two places would release a commit.

use sqlx::Row;

use super::Tx;
use crate::approval::Basis;
use crate::error::Result;
use crate::policy::{Change, Push, RefUpdate, RepoId};
use crate::wire::AgentId;

impl Tx {
    /// Fills in what only the authority knows of each ref. Facts go by facts alone.
    pub async fn recall(&mut self, basis: Basis, agent: &AgentId, push: &mut Push) -> Result<()> {
        let repository = RepoId::of_url(&push.url).to_string();
        for update in push.updates.iter_mut().filter(|update| update.change != Change::Create) {
            let known = sqlx::query(
                "SELECT (SELECT COUNT(*) FROM own_branches WHERE basis = $1 AND repository = $2 AND name = $4
                            AND agent = $5 AND $6 IN (tip, prior)) AS own,
                        (SELECT COUNT(*) FROM armed_branches WHERE basis IN ($1, 'facts') AND repository = $3
                            AND name = $4 AND head <> $7) AS armed",
            )
            .bind(<&str>::from(basis))
            .bind(&push.url)
            .bind(&repository)
            .bind(&update.name)
            .bind(&agent.0)
            .bind(update.old.as_deref().unwrap_or_default())
            .bind(update.new.as_deref().unwrap_or_default())
            .fetch_one(self.db())
            .await?;
            update.own = known.try_get::<i64, _>("own")? > 0;
            if known.try_get::<i64, _>("armed")? > 0 && update.change != Change::Delete {
                update.armed = true;
            }
        }
        Ok(())
    }

    /// Records a push whose refs have been recalled. A branch that anyone else has added to is nobody's for good.
    pub async fn remember(&mut self, basis: Basis, agent: &AgentId, push: &Push) -> Result<()> {
        for update in &push.updates {
            match (update.change, &update.new) {
                (Change::Create, Some(tip)) => {
                    // Every push to `refs/for/` looks like a new ref, and may feed the same pull request.
                    if update.branch().is_some() {
                        self.disarm_unnumbered(basis, &push.url, &update.name).await?;
                    }
                    self.set_tip(basis, agent, &push.url, update, tip).await?;
                }
                (Change::Advance | Change::Rewrite, Some(tip)) if update.own => {
                    self.set_tip(basis, agent, &push.url, update, tip).await?;
                }
                _ => self.forget(basis, agent, &push.url, &update.name).await?,
            }
        }
        Ok(())
    }

    async fn set_tip(
        &mut self,
        basis: Basis,
        agent: &AgentId,
        url: &str,
        update: &RefUpdate,
        tip: &str,
    ) -> Result<()> {
        // A door speaks before git sends, so its push may never land. The gateway speaks after.
        let prior = if basis == Basis::Claims { update.old.as_deref() } else { None };
        sqlx::query(
            "INSERT INTO own_branches (basis, repository, name, agent, tip, prior) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (basis, repository, name) DO UPDATE SET agent = $4, tip = $5, prior = $6",
        )
        .bind(<&str>::from(basis))
        .bind(url)
        .bind(&update.name)
        .bind(&agent.0)
        .bind(tip)
        .bind(prior.map(String::from))
        .execute(self.db())
        .await?;
        Ok(())
    }

    pub async fn forget(&mut self, basis: Basis, agent: &AgentId, url: &str, name: &str) -> Result<()> {
        let forget = sqlx::query(
            "DELETE FROM own_branches WHERE basis = $1 AND repository = $2 AND name = $3 AND agent = $4",
        );
        forget.bind(<&str>::from(basis)).bind(url).bind(name).bind(&agent.0).execute(self.db()).await?;
        Ok(())
    }
}
