//! Opens SQLite or PostgreSQL.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyPool, Executor};

use super::Tx;
use crate::error::Result;
use crate::policy::Time;

#[derive(Clone)]
pub struct Store {
    pub(super) pool: AnyPool,
    /// SQLite's write-ahead log, which a commit writes but only [`Tx::commit_durably`] flushes.
    pub(super) wal: Option<PathBuf>,
}

impl Store {
    /// Opens an SQLite file, and keeps every other process out of it.
    pub async fn sqlite(path: &Path) -> Result<Self> {
        const SET_UP: &str = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;
                              PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE; COMMIT";
        sqlx::any::install_default_drivers();
        let name = percent_encoding::percent_encode(
            path.as_os_str().as_encoded_bytes(),
            percent_encoding::NON_ALPHANUMERIC,
        );
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None)
            .test_before_acquire(false)
            .acquire_timeout(Duration::from_secs(8))
            .connect(&format!("sqlite:{name}?mode=rwc"))
            .await?;
        pool.execute(SET_UP).await?;
        let mut wal = path.as_os_str().to_owned();
        wal.push("-wal");
        let store = Self { pool, wal: Some(wal.into()) };
        store.migrate().await?;
        Ok(store)
    }

    /// Opens a PostgreSQL database, which other authorities may share.
    pub async fn postgres(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        crate::net::cryptography();
        // An authority that hangs in a transaction must not hold an agent's lock against the others for long.
        const LIMITS: &str = "SET statement_timeout = '8s'; SET idle_in_transaction_session_timeout = '30s'";
        let pool =
            AnyPoolOptions::new().max_connections(16).acquire_timeout(Duration::from_secs(8)).after_connect(
                |connection, _| Box::pin(async move { connection.execute(LIMITS).await.map(drop) }),
            );
        let store = Self { pool: pool.connect(url).await?, wal: None };
        store.migrate().await?;
        Ok(store)
    }

    /// Calls `heard` whenever an authority on this database announces something, and when one may have been missed.
    pub async fn follow_announcements(url: &str, heard: impl Fn()) {
        loop {
            let follow = async {
                let mut listener = sqlx::postgres::PgListener::connect(url).await?;
                listener.listen("ceiling").await?;
                heard();
                while listener.try_recv().await?.is_some() {
                    heard();
                }
                Ok::<(), sqlx::Error>(())
            };
            // A waiter asks again every few seconds, so nothing is lost while this is down.
            let _ = follow.await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub async fn begin(&self, now: Time) -> Result<Tx> {
        Ok(Tx { sql: self.pool.begin().await?, wal: self.wal.clone(), now, log: Vec::new() })
    }

    /// Whether other authorities may be using it too.
    pub fn is_shared(&self) -> bool {
        self.wal.is_none()
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}
