//! What has been sent to each target, and what is to be tried again.

use std::collections::HashMap;

use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Tx, seconds, time};
use crate::error::Result;
use crate::policy::Time;
use crate::wire::TargetId;

/// The right to make one attempt.
pub struct Attempt {
    pub target: TargetId,
    pub notification: String,
    /// From 1.
    pub number: i64,
}

impl Tx {
    /// When each notification that has been tried is due again, if ever.
    pub async fn outbox(&mut self, target: &TargetId) -> Result<HashMap<String, Option<Time>>> {
        let read = |row: &AnyRow| Ok((row.try_get("notification")?, time(row, "due_at")?));
        let select = sqlx::query("SELECT notification, due_at FROM outbox WHERE target = $1");
        select.bind(&target.0).fetch_all(self.db()).await?.iter().map(read).collect()
    }

    /// One statement, so that of two authorities only one makes it.
    pub async fn start_attempt(
        &mut self,
        target: &TargetId,
        notification: &str,
        until: Time,
    ) -> Result<Option<Attempt>> {
        let number = sqlx::query_scalar(
            "INSERT INTO outbox (target, notification, attempts, tried_at, due_at) VALUES ($1, $2, 1, $3, $4)
             ON CONFLICT (target, notification) DO UPDATE
             SET attempts = outbox.attempts + 1, tried_at = $3, due_at = $4 WHERE outbox.due_at <= $3
             RETURNING attempts",
        )
        .bind(&target.0)
        .bind(notification)
        .bind(self.now.timestamp())
        .bind(until.timestamp())
        .fetch_optional(self.db())
        .await?;
        Ok(number.map(|number| Attempt { target: target.clone(), notification: notification.into(), number }))
    }

    /// Does nothing if the attempt has run out and been taken over.
    pub async fn end_attempt(&mut self, attempt: &Attempt, again_at: Option<Time>) -> Result<()> {
        sqlx::query(
            "UPDATE outbox SET due_at = $4 WHERE target = $1 AND notification = $2 AND attempts = $3",
        )
        .bind(&attempt.target.0)
        .bind(&attempt.notification)
        .bind(attempt.number)
        .bind(seconds(again_at))
        .execute(self.db())
        .await?;
        Ok(())
    }

    /// Forgets what was last tried before `before`, unless its action still waits and would be sent again.
    pub async fn prune_outbox(&mut self, before: Time) -> Result<()> {
        sqlx::query(
            "DELETE FROM outbox WHERE tried_at < $1 AND NOT EXISTS (
               SELECT 1 FROM actions WHERE status = 'pending' AND outbox.notification LIKE '%:' || actions.id)",
        )
        .bind(before.timestamp())
        .execute(self.db())
        .await?;
        Ok(())
    }
}
