//! Forgets old history, if the owner has asked for that.

use super::Tx;
use super::actions::read_public;
use crate::error::Result;
use crate::policy::Time;

impl Tx {
    /// Removes some of what is from before `cutoff`, few enough not to hold up a decision. False once there is no more.
    ///
    /// The newest row of each table stays, since SQLite would otherwise use its `seq` again.
    pub async fn forget_some_before(&mut self, cutoff: Time) -> Result<bool> {
        const ROWS: &str = "DELETE FROM audit WHERE at < $1 AND seq IN
                            (SELECT seq FROM audit WHERE seq < (SELECT MAX(seq) FROM audit) ORDER BY seq LIMIT 1000)";
        const OLDEST: &str =
            "SELECT seq, status, body FROM actions WHERE open_until IS NULL AND lease_until IS NULL
                              AND seq < (SELECT MAX(seq) FROM actions) ORDER BY seq LIMIT 100";
        let mut forgotten =
            sqlx::query(ROWS).bind(cutoff.timestamp()).execute(self.db()).await?.rows_affected();
        for row in sqlx::query(OLDEST).fetch_all(self.db()).await? {
            let action = read_public(&row)?;
            if action.decided_at.unwrap_or(action.created_at) < cutoff {
                self.forget_bulk(&action.id).await?;
                let delete = sqlx::query("DELETE FROM actions WHERE id = $1");
                forgotten += delete.bind(&action.id.0).execute(self.db()).await?.rows_affected();
            }
        }
        Ok(forgotten > 0)
    }
}
