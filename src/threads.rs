//! Locks and blocking work, as the trusted side uses them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::{Context, Result};

/// Nothing leaves its data half-changed, so a poisoned lock is still good.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For work that waits on git or on a disk.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("a task failed")?
}

/// Runs `work` to its end, even if whoever asked for it hangs up.
pub async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.context("a task failed")?
}
