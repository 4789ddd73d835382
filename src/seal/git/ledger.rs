//! How the repositories that an agent can write stood when its guard started. That much is the person's word.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::survey::{Survey, hooks_in, last_change_of_the_index, strays_in, target_of};
use crate::config::create_private_dir;
use crate::error::{Context, Result};
use crate::files::{any_path, any_paths, entries};
use crate::seal::dir::{Dir, Entry, identity};
use crate::seal::person::Person;
use crate::wire::Site;

pub const CONFIGS: [&str; 2] = ["config", "config.worktree"];
pub const ALTERNATES: &str = "objects/info/alternates";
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
    /// When the index of each git directory, in that order, had last changed.
    index_changes: Vec<Option<(i64, i64)>>,
    /// Of the hooks directory that a mount keeps the agent from writing.
    pub(super) covered_hooks: Option<String>,
    /// A file that has changed since this second may be the agent's.
    pub(super) since: i64,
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

/// The hooks directory that the agent has its own in place of. If it is a link, it is swept like any other.
pub fn covered_hooks(site: &Site) -> Option<PathBuf> {
    site.repository.as_ref().map(|it| it.common_dir.join("hooks")).filter(|hooks| Dir::open(hooks).is_ok())
}

impl Ledger {
    pub fn overlaps(&self, site: &Site) -> bool {
        site.writable.iter().any(|dir| self.is_open(dir))
            || self.site.writable.iter().any(|dir| site.can_write(dir))
    }

    pub(super) fn is_open(&self, path: &Path) -> bool {
        let is_closed =
            |root: &PathBuf| self.closed.iter().any(|dir| path.starts_with(dir) && !root.starts_with(dir));
        self.site.writable.iter().any(|root| path.starts_with(root) && !is_closed(root))
    }

    pub(super) fn indexes(&self) -> BTreeMap<PathBuf, (i64, i64)> {
        self.git_dirs
            .iter()
            .zip(&self.index_changes)
            .filter_map(|(dir, &change)| Some((dir.clone(), change?)))
            .collect()
    }

    pub(super) fn noted(&self, path: &Path) -> Option<&Noted> {
        self.files.get(self.files.binary_search_by(|noted| noted.path.as_path().cmp(path)).ok()?)
    }

    pub(super) fn entry(&self, path: &Path) -> Option<&Entry> {
        self.noted(path).map(|noted| &noted.entry)
    }

    /// Where another guard runs, the files may have the agent's word in them just now, so its ledger counts.
    fn take(site: &Site, closed: Vec<PathBuf>, others: &[Self]) -> Self {
        let since = others.iter().map(|other| other.since).fold(chrono::Utc::now().timestamp() - 1, i64::min);
        let is_shared = |hooks: &PathBuf| {
            others.iter().any(|other| other.is_open(hooks) && other.covered_hooks != identity(hooks))
        };
        let covered_hooks =
            covered_hooks(site).filter(|hooks| !is_shared(hooks)).and_then(|hooks| identity(&hooks));
        let mut ledger = Self {
            site: site.clone(),
            closed,
            git_dirs: Vec::new(),
            files: Vec::new(),
            index_changes: Vec::new(),
            covered_hooks,
            since,
        };
        let survey = Survey::of_trees(&site.writable, &|path| ledger.is_open(path));
        let is_ours = |path: &PathBuf| !others.iter().any(|other| other.is_open(path));
        let note = |path: PathBuf, is_a_pointer: bool| {
            let target = is_a_pointer.then(|| target_of(&path)).flatten().into_iter().collect();
            Some(Noted { entry: Entry::at(&path)?, path, is_a_pointer, target })
        };
        let (mut git_dirs, mut files) = (Vec::new(), Vec::new());
        for git_dir in survey.git_dirs.into_iter().filter(is_ours) {
            let named = CONFIGS
                .iter()
                .chain(&UNDER_WAY)
                .chain(&["commondir", ALTERNATES])
                .map(|name| git_dir.join(name));
            let found = hooks_in(&git_dir).into_iter().chain(strays_in(&git_dir));
            files.extend(named.chain(found).filter_map(|path| note(path, false)));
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
        let last_change =
            |git_dir: &PathBuf| is_ours(git_dir).then(|| last_change_of_the_index(git_dir)).flatten();
        ledger.index_changes = git_dirs.iter().map(last_change).collect();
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
