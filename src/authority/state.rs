//! What one authority holds in memory, and how each of its transactions starts.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use chrono::SubsecRound;
use tokio::sync::{oneshot, watch};

use super::store::{AgentRow, Store, Tx};
use crate::config::{Config, Home};
use crate::error::{Code, Error, Result};
use crate::gateway::{Gateway, SealedGuard};
use crate::policy::Time;
use crate::secret::Secret;
use crate::threads::lock;
use crate::wire::{ActionId, Answer, Claim};

pub type Clock = Box<dyn Fn() -> Time + Send + Sync>;

pub struct Authority {
    pub(super) store: Store,
    pub(super) clock: Clock,
    config_dir: PathBuf,
    /// As of the last command from a person. While it is an error, no effect runs.
    config: Mutex<Result<Arc<Config>>>,
    pub(super) gateway: Arc<Gateway>,
    /// The claims that wait for SQLite's one connection.
    pub(super) queue: Mutex<Vec<Queued>>,
    /// Counted, since a guard may reconnect before its old connection is seen to close.
    pub(super) leases: Mutex<HashMap<Leased, usize>>,
    /// By the hashes of their keys, for as long as each has a lease.
    pub(super) sealed_guards: Mutex<HashMap<String, Arc<SealedGuard>>>,
    pub(super) last_sweep: tokio::sync::Mutex<LastSweep>,
    /// How often this process has given each answer.
    pub(super) answers: Mutex<BTreeMap<&'static str, u64>>,
    /// Ticks when something happened that a waiter may care about.
    pub(super) changed: watch::Sender<()>,
    pub(super) stopping: watch::Sender<bool>,
    /// Where people's browsers find it, once it listens.
    pub(super) url: tokio::sync::OnceCell<String>,
    pub(super) last_used: Mutex<Instant>,
}

pub(super) struct Queued {
    pub key: Secret,
    pub claim: Claim,
    pub reply: oneshot::Sender<Result<Answer>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Leased {
    /// The hash of a guard's key.
    Key(String),
    Action(ActionId),
}

#[derive(Default)]
pub(super) struct LastSweep {
    pub swept: Time,
    pub renewed: Time,
}

const CONFIG_SETTING: &str = "config";

impl Authority {
    /// Starts with the config that a person last confirmed, so that crashing the authority rereads nothing.
    pub async fn open(store: Store, home: &Home, clock: Clock) -> Result<Arc<Self>> {
        let saved: Result<Option<Result<Config>>> = store.begin(clock()).await?.setting(CONFIG_SETTING).await;
        let config = match saved {
            Ok(Some(config)) => config,
            _ => Err(Code::BadConfig
                .because("the config has not been read yet")
                .hint("Run any person's command.")),
        };
        Ok(Arc::new(Self {
            store,
            clock,
            config_dir: home.config.clone(),
            gateway: Gateway::in_home(home).into(),
            config: Mutex::new(config.map(Arc::new)),
            queue: Mutex::default(),
            leases: Mutex::default(),
            sealed_guards: Mutex::default(),
            last_sweep: tokio::sync::Mutex::default(),
            answers: Mutex::default(),
            changed: watch::Sender::new(()),
            stopping: watch::Sender::new(false),
            url: tokio::sync::OnceCell::new(),
            last_used: Mutex::new(Instant::now()),
        }))
    }

    /// Keeps an authority that was started on demand from leaving for another while.
    pub(super) fn touch(&self) {
        *lock(&self.last_used) = Instant::now();
    }

    pub(super) fn stopped(&self) -> impl Future<Output = ()> + use<> {
        let mut stopping = self.stopping.subscribe();
        async move { _ = stopping.wait_for(|&stopping| stopping).await }
    }

    /// Returns the newest audit row's `seq` once it is not `since`, or something else has happened, or in 25 s.
    pub async fn changes(&self, since: Option<i64>) -> Result<i64> {
        let mut changed = self.changed.subscribe();
        self.touch();
        if Some(self.begin().await?.newest_seq().await?) == since {
            tokio::select! {
                _ = tokio::time::timeout(Duration::from_secs(25), changed.changed()) => {}
                () = self.stopped() => {}
            }
        }
        self.begin().await?.newest_seq().await
    }

    pub(super) fn config(&self) -> Result<Arc<Config>> {
        lock(&self.config).clone()
    }

    /// Rereads the owner's files. Only a person's command leads here.
    pub async fn reread_config(&self) -> Result<()> {
        let fresh = Config::read(&self.config_dir);
        let as_json = |config: Result<&Config, &Error>| serde_json::to_string(&config).ok();
        if as_json(fresh.as_ref()) != as_json(self.config().as_deref()) {
            let mut tx = self.begin().await?;
            tx.set_setting(CONFIG_SETTING, &fresh).await?;
            tx.commit_durably().await?;
            *lock(&self.config) = fresh.map(Arc::new);
        }
        Ok(())
    }

    /// A transaction in which whatever has ended by now is already stored as ended.
    pub(super) async fn begin(&self) -> Result<Tx> {
        let now = (self.clock)().trunc_subsecs(0);
        self.sweep(now).await?;
        self.store.begin(now).await
    }

    /// A transaction for the agent whose key this is.
    pub(super) async fn begin_as(&self, key: &Secret) -> Result<(Tx, AgentRow)> {
        let mut tx = self.begin().await?;
        let agent = tx.lock_agent_with_key(&key.hash()).await?.ok_or_else(unknown_key)?;
        Ok((tx, agent))
    }

    /// Commits what a person did, and wakes whoever waits for it.
    pub(super) async fn publish(&self, mut tx: Tx) -> Result<()> {
        tx.announce().await?;
        tx.commit_durably().await?;
        self.changed.send_replace(());
        Ok(())
    }
}

pub(super) fn unknown_key() -> Error {
    Code::Unauthorized
        .because("the authority doesn't know this agent's key")
        .hint("A guard's key ends with the guard, and a lasting key when a person rotates it.")
}
