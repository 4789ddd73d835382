//! Keeps the disk that an authority takes within bounds.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Authority;
use crate::error::{Result, log};
use crate::threads::blocking;

const TRIM_EVERY: Duration = Duration::from_mins(1);
const TRIMS_FOR_EACH_PRUNE: u32 = 60;
/// How long an LFS object waits for its push to arrive.
const STAGED_FOR: Duration = Duration::from_hours(24);

impl Authority {
    /// Runs for as long as the authority does.
    pub(super) async fn keep_house(self: Arc<Self>) {
        for round in (0..TRIMS_FOR_EACH_PRUNE).cycle() {
            let done = if round == 0 { self.prune().await } else { self.trim().await };
            let _ = done.inspect_err(|why| log(why));
            tokio::time::sleep(TRIM_EVERY).await;
        }
    }

    /// Removes what the gateway kept for actions that have closed.
    pub(super) async fn tidy_holdings(&self) -> Result<()> {
        // In this order: a holding is in use until its action is in the store.
        let mut unneeded = self.gateway.holdings.idle();
        if unneeded.is_empty() {
            return Ok(());
        }
        let needed = self.begin().await?.holdings().await?;
        unneeded.retain(|name, _| !needed.contains(name));
        blocking(move || {
            unneeded.values().for_each(|dir| _ = std::fs::remove_dir_all(dir));
            Ok(())
        })
        .await
    }

    async fn trim(&self) -> Result<()> {
        self.tidy_holdings().await?;
        let mut tx = self.begin().await?;
        tx.trim_bulk().await?;
        tx.commit().await
    }

    /// Drops what the gateway no longer needs, and history that is older than the owner keeps it.
    pub async fn prune(&self) -> Result<()> {
        self.trim().await?;
        let Ok(config) = self.config() else { return Ok(()) };
        let (gateway, now) = (self.gateway.clone(), SystemTime::from((self.clock)()));
        let quota = config.settings.max_mirrors_mib << 20;
        blocking(move || {
            gateway.holdings.forget_staged_before(now - STAGED_FOR);
            gateway.mirrors.prune(now, quota);
            Ok(())
        })
        .await?;

        let Some(kept_for) = config.settings.keep_log_for else { return Ok(()) };
        loop {
            let mut tx = self.begin().await?;
            let there_is_more = tx.forget_some_before(tx.now - kept_for).await?;
            tx.commit().await?;
            if !there_is_more {
                return Ok(());
            }
        }
    }
}
