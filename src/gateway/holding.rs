//! Where the bytes of a write wait: a directory for each job, under one for each agent.
//!
//! A holding goes when its job does, unless it was kept for a person. Then it goes when its action closes.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::upstream::PATIENCE;
use crate::config::create_private_dir;
use crate::error::{Code, Context, Result};
use crate::files::entries;
use crate::policy::RepoId;
use crate::secret;
use crate::threads::lock;
use crate::wire::AgentId;

/// Beside an agent's holdings: the LFS objects that it has uploaded, whose push is yet to come.
const STAGED: &str = "lfs";
/// How much is written between two looks at the agent's use of the disk.
const LOOK_EVERY: u64 = 16 << 20;
const CANT_STORE: &str = "the gateway can't store this";

pub struct Holdings {
    dir: PathBuf,
    /// Those that a job of this process has now.
    in_use: Mutex<HashMap<PathBuf, Weak<Holding>>>,
}

pub struct Holding {
    dir: PathBuf,
    /// The most bytes that all of this agent's holdings may take.
    quota: u64,
    is_kept: AtomicBool,
}

/// A file that was written into a holding.
pub struct Spooled {
    pub size: u64,
    /// Its SHA-256, in hex.
    pub digest: String,
}

impl Holdings {
    pub(super) fn new(dir: PathBuf) -> Self {
        Self { dir, in_use: Mutex::default() }
    }

    /// Its directory is made when something is first written.
    pub(super) fn create(&self, agent: &AgentId, quota: u64) -> Result<Arc<Holding>> {
        Ok(self.take_up(self.dir.join(&agent.0).join(secret::random(20)?), quota, false))
    }

    /// One that was kept. `None` if another authority has it, or it is gone.
    pub(super) fn reopen(&self, agent: &AgentId, name: &str, quota: u64) -> Option<Arc<Holding>> {
        let holding = self.take_up(self.dir.join(&agent.0).join(name), quota, true);
        holding.dir.is_dir().then_some(holding)
    }

    fn take_up(&self, dir: PathBuf, quota: u64, is_kept: bool) -> Arc<Holding> {
        let mut in_use = lock(&self.in_use);
        in_use.retain(|_, holding| holding.strong_count() > 0);
        if let Some(holding) = in_use.get(&dir).and_then(Weak::upgrade) {
            return holding;
        }
        let holding = Arc::new(Holding { dir: dir.clone(), quota, is_kept: is_kept.into() });
        in_use.insert(dir, Arc::downgrade(&holding));
        holding
    }

    /// The holdings that no job has now, by name. Whether an action still needs one is the store's to say.
    pub fn idle(&self) -> HashMap<String, PathBuf> {
        let all = entries(&self.dir).flat_map(|agent| entries(&agent)).filter(|dir| !dir.ends_with(STAGED));
        let is_idle =
            |dir: &PathBuf| lock(&self.in_use).get(dir).is_none_or(|holding| holding.strong_count() == 0);
        all.filter(is_idle).filter_map(|dir| Some((dir.file_name()?.to_str()?.to_owned(), dir))).collect()
    }

    /// Removes the LFS objects that were last named before `cutoff`, and that no push came for.
    pub fn forget_staged_before(&self, cutoff: SystemTime) {
        let repositories = entries(&self.dir).flat_map(|agent| entries(&agent.join(STAGED)));
        for repository in repositories {
            for object in entries(&repository).filter(|object| modified(object).is_some_and(|at| at < cutoff))
            {
                let _ = fs::remove_file(object);
            }
        }
    }
}

impl Holding {
    pub fn name(&self) -> String {
        self.dir.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.join(name)
    }

    fn agents_dir(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    /// Where this agent's LFS objects for a repository wait for their push, which may go by another protocol.
    pub fn staged_for(&self, url: &str) -> PathBuf {
        self.agents_dir().join(STAGED).join(secret::sha256(RepoId::of_url(url).to_string()))
    }

    /// Makes it outlast its job.
    pub fn keep(&self, name: &str, content: &[u8]) -> Result<()> {
        create_private_dir(&self.dir)?;
        self.check_quota()?;
        fs::write(self.path(name), content).or_code(Code::Unavailable, CANT_STORE)?;
        self.is_kept.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Writes `bytes` to the file `name`. It stops reading once it has more than `most`.
    pub async fn spool(&self, name: &str, bytes: impl AsyncRead + Unpin, most: u64) -> Result<Spooled> {
        create_private_dir(&self.dir)?;
        self.check_quota()?;
        let mut file =
            tokio::fs::File::create(self.path(name)).await.or_code(Code::Unavailable, CANT_STORE)?;
        let (mut bytes, mut buffer) = (bytes.take(most + 1), Vec::with_capacity(256 << 10));
        let (mut hash, mut size) = (Sha256::new(), 0);
        loop {
            buffer.clear();
            let read = tokio::time::timeout(PATIENCE, bytes.read_buf(&mut buffer)).await;
            let read = read.or_code(Code::Invalid, "the upload stalled")?;
            let count = read.or_code(Code::Invalid, "the upload was cut short")? as u64;
            if count == 0 {
                break;
            }
            hash.update(&buffer);
            file.write_all(&buffer).await.or_code(Code::Unavailable, CANT_STORE)?;
            if size / LOOK_EVERY != (size + count) / LOOK_EVERY {
                self.check_quota()?;
            }
            size += count;
        }
        file.flush().await.or_code(Code::Unavailable, CANT_STORE)?;
        Ok(Spooled { size, digest: hex::encode(hash.finalize()) })
    }

    fn check_quota(&self) -> Result<()> {
        if size_of_dir(self.agents_dir()) <= self.quota {
            return Ok(());
        }
        Err(Code::Limit.because(format_args!(
            "what this agent has waiting is past `max_held_mib`, {} MiB; a person has to answer some of it",
            self.quota >> 20
        )))
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        if !*self.is_kept.get_mut() {
            let _ = fs::remove_dir_all(&self.dir);
        }
    }
}

/// A request's body, for [`Holding::spool`].
pub fn reader_of(body: axum::body::Body) -> impl tokio::io::AsyncBufRead + Unpin {
    tokio_util::io::StreamReader::new(futures_util::TryStreamExt::map_err(
        body.into_data_stream(),
        std::io::Error::other,
    ))
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

pub fn size_of_dir(dir: &Path) -> u64 {
    let files = walkdir::WalkDir::new(dir).into_iter().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}
