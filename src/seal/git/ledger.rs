//! How the repositories that an agent can write stood when its guard started. That much is the person's word.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::survey::{Survey, hooks_in, target_of};
use crate::config::create_private_dir;
use crate::error::{Context, Result};
use crate::files::{any_path, any_paths, entries};
use crate::seal::dir::Entry;
use crate::seal::person::Person;
use crate::wire::Site;

pub const CONFIGS: [&str; 2] = ["config", "config.worktree"];
/// What a rebase or a cherry-pick that is under way goes on with.
pub const UNDER_WAY: [&str; 5] =
    ["rebase-merge", "sequencer", "rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/opts"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Ledger {
    pub site: Site,
    /// Under a writable directory, but not open to the agent.
    #[serde(with = "any_paths")]
    closed: Vec<PathBuf>,
    #[serde(with = "any_paths")]
    pub(super) git_dirs: Vec<PathBuf>,
    /// Sorted by path.
    pub(super) files: Vec<Noted>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Noted {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub entry: Entry,
    pub is_a_pointer: bool,
    /// Where a pointer led, if anywhere.
    #[serde(with = "any_paths")]
    pub target: Vec<PathBuf>,
}

impl Ledger {
    pub(super) fn is_open(&self, path: &Path) -> bool {
        let is_closed =
            |root: &PathBuf| self.closed.iter().any(|dir| path.starts_with(dir) && !root.starts_with(dir));
        self.site.writable.iter().any(|root| path.starts_with(root) && !is_closed(root))
    }

    pub(super) fn noted(&self, path: &Path) -> Option<&Noted> {
        self.files.get(self.files.binary_search_by(|noted| noted.path.as_path().cmp(path)).ok()?)
    }

    pub(super) fn entry(&self, path: &Path) -> Option<&Entry> {
        self.noted(path).map(|noted| &noted.entry)
    }

    /// Where another guard runs, the files may have the agent's word in them just now, so its ledger counts.
    fn take(site: &Site, closed: Vec<PathBuf>, others: &[Self]) -> Self {
        let mut ledger = Self { site: site.clone(), closed, git_dirs: Vec::new(), files: Vec::new() };
        let survey = Survey::of_trees(&site.writable, &|path| ledger.is_open(path));
        let is_ours = |path: &PathBuf| !others.iter().any(|other| other.is_open(path));
        let note = |path: PathBuf, is_a_pointer: bool| {
            let target = is_a_pointer.then(|| target_of(&path)).flatten().into_iter().collect();
            Some(Noted { entry: Entry::at(&path)?, path, is_a_pointer, target })
        };
        let (mut git_dirs, mut files) = (Vec::new(), Vec::new());
        for git_dir in survey.git_dirs.into_iter().filter(is_ours) {
            let named = CONFIGS.iter().chain(&UNDER_WAY).chain(&["commondir"]).map(|name| git_dir.join(name));
            files.extend(named.chain(hooks_in(&git_dir)).filter_map(|path| note(path, false)));
            git_dirs.push(git_dir);
        }
        files.extend(survey.pointers.into_iter().filter(is_ours).filter_map(|path| note(path, true)));
        for other in others {
            git_dirs.extend(other.git_dirs.iter().filter(|dir| ledger.is_open(dir)).cloned());
            files.extend(other.files.iter().filter(|noted| ledger.is_open(&noted.path)).cloned());
        }
        git_dirs.sort();
        git_dirs.dedup();
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files.dedup_by(|one, other| one.path == other.path);
        (ledger.git_dirs, ledger.files) = (git_dirs, files);
        ledger
    }
}

/// The ledgers of the guards that run, and of any that ended with no last sweep. No other guard starts or ends
/// while this is held.
pub struct Ledgers {
    dir: PathBuf,
    _lock: File,
}

/// A ledger on disk. It counts as that of a running guard while this is open in any process.
pub struct Filed {
    pub ledger: Ledger,
    path: PathBuf,
    _lock: File,
}

impl Ledgers {
    fn dir(person: &Person) -> PathBuf {
        person.ceiling.seals().join("ledgers")
    }

    pub fn lock(person: &Person) -> Result<Self> {
        let dir = Self::dir(person);
        create_private_dir(&dir)?;
        let lock = File::open(&dir).and_then(|lock| lock.lock().map(|()| lock)).context(dir.display())?;
        Ok(Self { dir, _lock: lock })
    }

    fn read(path: &Path) -> Option<Ledger> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// Without the lock, one that is being written is missed. Its agent has yet to start.
    pub(super) fn all(person: &Person) -> Vec<Ledger> {
        entries(&Self::dir(person)).filter_map(|path| Self::read(&path)).collect()
    }

    /// Those whose guards were killed with their wardens, as by a power cut.
    pub fn abandoned(&self) -> Vec<Filed> {
        let take_over = |path: PathBuf| {
            let lock = File::open(&path).ok().filter(|lock| lock.try_lock().is_ok())?;
            let ledger = Self::read(&path);
            if ledger.is_none() {
                let _ = fs::remove_file(&path);
            }
            Some(Filed { ledger: ledger?, path, _lock: lock })
        };
        entries(&self.dir).filter_map(take_over).collect()
    }

    pub fn file(&self, person: &Person, site: &Site, closed: Vec<PathBuf>) -> Result<Filed> {
        let ledger = Ledger::take(site, closed, &Self::all(person));
        let path = self.dir.join(crate::secret::random(16)?);
        let json = serde_json::to_vec(&ledger).context(path.display())?;
        let written = File::create_new(&path)
            .and_then(|mut file| file.lock().and(file.write_all(&json)).map(|()| file));
        Ok(Filed { _lock: written.context(path.display())?, ledger, path })
    }

    /// Once its last sweep is done.
    pub fn close(&self, filed: &Filed) -> Result<()> {
        fs::remove_file(&filed.path).context(filed.path.display())
    }

    /// False if a running agent may have made `dot_git` lead to `git_dir`, from where it couldn't write there.
    pub fn vouch_for(person: &Person, dot_git: &Path, git_dir: &Path) -> bool {
        let as_noted = |ledger: &Ledger| ledger.noted(dot_git).is_some_and(|noted| noted.target == [git_dir]);
        Self::all(person)
            .iter()
            .all(|ledger| !ledger.is_open(dot_git) || ledger.is_open(git_dir) || as_noted(ledger))
    }

    /// A file in a git directory, as the person left it.
    pub(super) fn persons(person: &Person, path: &Path) -> Option<Entry> {
        let now = Entry::at(path);
        match Self::all(person).iter().find(|ledger| ledger.is_open(path)) {
            Some(ledger) => ledger.entry(path).cloned(),
            None => now,
        }
    }
}
