//! The background task that delivers. Each target has one attempt under way at a time, in a task of its own.
//!
//! Nothing is queued. Each round derives what is current, so what has been answered is never sent again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use tokio::task::{self, JoinSet};

use super::message::Message;
use crate::authority::store::{Attempt, TargetRow};
use crate::authority::{Authority, notifications};
use crate::error::Result;
use crate::wire::{Notification, TargetId};

/// Well above the time-out of an attempt.
const LEASE: TimeDelta = TimeDelta::seconds(30);
const MOST_ATTEMPTS: i64 = 12;
const KEEP: TimeDelta = TimeDelta::days(2);
/// The clock and other authorities bring changes that nothing announces.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const WITH_NO_TARGET: Duration = Duration::from_secs(60);
/// Between rounds, so that a burst of decisions has the store to itself.
const REST: Duration = Duration::from_millis(100);

struct Courier {
    authority: Arc<Authority>,
    attempts: JoinSet<()>,
    busy: HashMap<task::Id, TargetId>,
}

impl Authority {
    /// Runs until the authority stops, and then lets the attempts under way finish.
    pub(in crate::authority) async fn send_notifications(self: Arc<Self>) {
        let mut changed = self.changed.subscribe();
        let mut courier = Courier { authority: self.clone(), attempts: JoinSet::new(), busy: HashMap::new() };
        loop {
            let pause = courier.round().await.inspect_err(report).unwrap_or(LOOK_EVERY);
            tokio::select! {
                () = self.stopped() => break,
                _ = tokio::time::timeout(pause, changed.changed()) => tokio::time::sleep(REST).await,
                Some(ended) = courier.attempts.join_next_with_id() => {
                    courier.busy.remove(&ended.map_or_else(|failed| failed.id(), |(id, ())| id));
                }
            }
        }
        courier.attempts.join_all().await;
    }

    async fn attempt(self: Arc<Self>, target: TargetRow, attempt: Attempt, what: Notification) -> Result<()> {
        let sent = async { self.deliver(&target, &Message::of(what, self.url().await?)).await }.await;
        let mut tx = self.begin().await?;
        let again = sent.is_err() && attempt.number < MOST_ATTEMPTS;
        tx.set_last_error(&target.id, sent.err().map(|why| why.message)).await?;
        tx.end_attempt(&attempt, again.then(|| tx.now + TimeDelta::seconds(1 << attempt.number))).await?;
        tx.prune_outbox(tx.now - KEEP).await?;
        tx.commit().await
    }
}

impl Courier {
    /// Starts an attempt for each idle target that has something due. Returns how soon to look again.
    async fn round(&mut self) -> Result<Duration> {
        let targets = self.authority.begin().await?.targets().await?;
        let pause = if targets.is_empty() { WITH_NO_TARGET } else { LOOK_EVERY };
        let mut derived = HashMap::new();
        for target in targets {
            if self.busy.values().any(|busy| *busy == target.id) {
                continue;
            }
            let mut tx = self.authority.begin().await?;
            let current = match derived.entry(target.person.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(notifications::derive(&mut tx, &target.person).await?),
            };
            let (outbox, now) = (tx.outbox(&target.id).await?, tx.now);
            let due_at = |what: &Notification| outbox.get(&what.id).copied().unwrap_or(Some(now));
            let unsent = current.iter().filter_map(|what| Some((due_at(what)?, what)));
            let Some((due, what)) = unsent.min_by_key(|&(due, _)| due) else { continue };
            self.authority.touch();
            if due > now {
                continue;
            }
            let Some(attempt) = tx.start_attempt(&target.id, &what.id, now + LEASE).await? else { continue };
            tx.commit().await?;
            let id = target.id.clone();
            let trying = self.authority.clone().attempt(target, attempt, what.clone());
            let task = self.attempts.spawn(async { _ = trying.await.inspect_err(report) });
            self.busy.insert(task.id(), id);
        }
        Ok(pause)
    }
}

fn report(why: &crate::error::Error) {
    crate::error::log(format_args!("can't send notifications: {why}"));
}
