//! Things that last only while their holder is there, and the sweep that ends whatever is overdue.
//!
//! A lease ends at once when it is dropped. The store also holds a deadline for it, which the authority keeps
//! moving, so that the leases of an authority that crashed end too. No lease makes an approval last longer.

use std::sync::Arc;

use chrono::TimeDelta;

use super::Authority;
use super::outcome::interrupt;
use super::state::Leased;
use crate::approval::Step;
use crate::error::Result;
use crate::policy::Time;
use crate::threads::lock;
use crate::wire::ActionId;

pub const TERM: TimeDelta = TimeDelta::seconds(30);
const RENEW_EVERY: TimeDelta = TimeDelta::seconds(10);

pub struct Lease {
    authority: Arc<Authority>,
    leased: Leased,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut leases = lock(&self.authority.leases);
        let Some(holders) = leases.get_mut(&self.leased) else { return };
        *holders -= 1;
        if *holders > 0 {
            return;
        }
        leases.remove(&self.leased);
        if let Leased::Key(hash) = &self.leased {
            lock(&self.authority.sealed_guards).remove(hash);
        }
        // Guards and doors outlive an authority that stops, and go on with the next one.
        if !*self.authority.stopping.borrow() {
            let (authority, leased) = (self.authority.clone(), self.leased.clone());
            // If this fails, the deadline in the store ends it.
            tokio::spawn(async move { authority.end(leased).await });
        }
    }
}

impl Authority {
    pub(super) fn lease(self: &Arc<Self>, leased: Leased) -> Lease {
        *lock(&self.leases).entry(leased.clone()).or_default() += 1;
        Lease { authority: self.clone(), leased }
    }

    /// Forgets a lease whose holder has ended it properly.
    pub(super) fn release_lease(&self, leased: &Leased) {
        lock(&self.leases).remove(leased);
    }

    async fn end(&self, leased: Leased) -> Result<()> {
        let mut tx = self.begin().await?;
        match leased {
            // Its holder has connected again meanwhile.
            _ if lock(&self.leases).contains_key(&leased) => {}
            Leased::Key(hash) => tx.delete_key(&hash).await?,
            Leased::Action(id) => {
                if let Some((agent, mut record)) = tx.lock_action(&id).await?
                    && record.lease_until.is_some()
                {
                    interrupt(&mut tx, &agent, &mut record).await?;
                }
            }
        }
        tx.commit().await
    }

    /// With a store of its own, an authority that starts knows that what the last one was sending is cut short.
    pub(super) async fn end_what_was_being_sent(&self) -> Result<()> {
        if self.store.is_shared() {
            return Ok(());
        }
        let running = self.begin().await?.being_sent().await?;
        for record in running {
            self.end(Leased::Action(record.public.id)).await?;
        }
        Ok(())
    }

    /// Stores as ended whatever has ended by `now`, once for each second that the clock shows.
    /// It commits by itself, so what was once seen to have ended stays so if the clock is set back.
    pub(super) async fn sweep(&self, now: Time) -> Result<()> {
        let mut last = self.last_sweep.lock().await;
        if last.swept == now {
            return Ok(());
        }
        if (now - last.renewed).abs() >= RENEW_EVERY {
            self.renew_leases(now).await?;
            last.renewed = now;
        }
        let mut tx = self.store.begin(now).await?;
        tx.expire_agents().await?;
        tx.expire_calls().await?;
        let overdue = tx.overdue_actions().await?;
        tx.commit().await?;
        for id in overdue {
            self.end_overdue(&id, now).await?;
        }
        last.swept = now;
        Ok(())
    }

    async fn renew_leases(&self, now: Time) -> Result<()> {
        let held: Vec<Leased> = lock(&self.leases).keys().cloned().collect();
        let mut tx = self.store.begin(now).await?;
        for leased in held {
            match leased {
                Leased::Key(hash) => tx.renew_key(&hash, now + TERM).await?,
                Leased::Action(id) => tx.renew_action(&id, now + TERM).await?,
            }
        }
        tx.commit().await
    }

    /// A transaction for each, since one that locks several agents could deadlock with another authority.
    async fn end_overdue(&self, id: &ActionId, now: Time) -> Result<()> {
        let mut tx = self.store.begin(now).await?;
        let Some((agent, mut record)) = tx.lock_action(id).await? else { return Ok(()) };
        if record.lease_until.is_some_and(|until| until <= now) {
            interrupt(&mut tx, &agent, &mut record).await?;
        } else if record.public.expires_at <= now {
            // A denial or a result keeps its status, and only stops standing.
            let _ = record.take(Step::Expire, now);
            tx.save_action(&record).await?;
        }
        tx.commit().await
    }
}
