//! Puts back whatever the agent has changed in a git directory that could make the person's git run a program.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::aside::{self, Aside};
use super::config::{Change, Setting, settings_in, with_settings};
use super::index::{self, Paths};
use super::ledger::{ALTERNATES, CONFIGS, Ledger, Ledgers, UNDER_WAY};
use super::remotes::{approved, note_as_an_agents};
use super::settings::config_editor;
use super::survey::{
    Survey, hooks_in, is_a_git_dir, last_change_of_the_index, named_by, stores_in, strays_in, target_of,
};
use crate::error::{Context, Result};
use crate::repo::resolve_links;
use crate::seal::dir::{Dir, Entry, identity};
use crate::seal::person::Person;
use crate::seal::rules::harnesses;
use crate::seal::written::trace;
use crate::wire::Site;

/// A larger config is put back unread.
const LARGEST_CONFIG: usize = 4 << 20;
/// How often a config is mended anew because it has changed meanwhile.
const TRIES: u8 = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The repositories that were there at the start.
    Known,
    /// Every directory.
    All,
    /// Every directory, now that the agent has ended.
    Last,
}

pub struct Sweep<'a> {
    person: &'a Person,
    ledger: &'a Ledger,
    /// Where else the agent can write.
    unswept: Vec<PathBuf>,
    /// When each index that has been checked had last changed.
    indexes: BTreeMap<PathBuf, (i64, i64)>,
    /// Configs that differ from the ledger's, as they were last found to be harmless.
    passed: BTreeMap<PathBuf, Entry>,
    /// For each git directory, what was kept from the person.
    pub taken_out: BTreeMap<PathBuf, BTreeSet<String>>,
}

impl<'a> Sweep<'a> {
    pub fn new(person: &'a Person, ledger: &'a Ledger) -> Self {
        let histories = harnesses().flat_map(|harness| &harness.history);
        let histories = histories.flat_map(|rule| person.paths(rule.split('{').next().unwrap_or(rule)));
        let unswept = histories.chain([person.ceiling.seals()]).map(|dir| resolve_links(&dir)).collect();
        Self {
            person,
            ledger,
            unswept,
            indexes: ledger.indexes(),
            passed: BTreeMap::new(),
            taken_out: BTreeMap::new(),
        }
    }

    /// One failure doesn't keep the rest from being swept. Returns the first.
    pub fn run(&mut self, depth: Depth) -> Result<()> {
        let ledger = self.ledger;
        if depth == Depth::Last {
            // Two changes in one tick of the kernel's clock look like one.
            self.indexes = ledger.indexes();
        }
        let is_open = |path: &Path| ledger.is_open(path);
        let pointers = ledger.files.iter().filter(|noted| noted.is_a_pointer).map(|noted| noted.path.clone());
        let known =
            ledger.git_dirs.iter().cloned().chain(pointers).chain([ledger.site.workspace.join(".git")]);
        let mut survey = Survey::of_known(known, &is_open);
        if depth != Depth::Known {
            let Survey { git_dirs, pointers, links } = Survey::of_trees(&ledger.site.writable, &is_open);
            survey.git_dirs.extend(git_dirs);
            survey.pointers.extend(pointers);
            survey.links = links;
        }
        let mut results: Vec<_> =
            survey.pointers.iter().map(|pointer| self.pointer(pointer, depth)).collect();
        results.extend(survey.links.iter().map(|link| self.link(link)));
        for git_dir in &survey.git_dirs {
            let _ = Dir::open(git_dir).map(|dir| dir.unlock());
            results.push(self.common_dir(git_dir));
            results.extend(CONFIGS.map(|name| self.config(git_dir, &git_dir.join(name), TRIES)));
            results.extend([
                self.hooks(git_dir),
                self.strays(git_dir),
                self.alternates(git_dir),
                self.index(git_dir, depth),
            ]);
            if depth == Depth::Last {
                results.extend(UNDER_WAY.map(|name| self.under_way(git_dir, name)));
            }
        }
        results.push(aside::write_index(&ledger.site));
        results.into_iter().collect()
    }

    /// Makes `path` what it was. What stood there is kept where only the person can read it.
    fn put_back(&mut self, path: &Path, what: impl Into<String>, replacement: Option<&Entry>) -> Result<()> {
        let kept = self.ledger.site.dir.join("taken-out").join(path.strip_prefix("/").unwrap_or(path));
        let _ = Entry::at(path).map(|entry| entry.put_at(&kept));
        self.taken_out.entry(path.parent().unwrap_or(path).into()).or_default().insert(what.into());
        match replacement.filter(|entry| **entry != Entry::Other) {
            Some(entry) => entry.put_at(path),
            None => Entry::remove(path),
        }
        .context(format_args!("can't put {} back", path.display()))
    }

    /// It may lead where it did, or to a repository that is swept too.
    fn pointer(&mut self, path: &Path, depth: Depth) -> Result<()> {
        let (noted, target) = (self.ledger.noted(path), target_of(path));
        let is_unchanged = noted.is_some_and(|noted| Some(&noted.entry) == Entry::at(path).as_ref());

        let is_sound = match &target {
            _ if named_by(path).is_some_and(|named| self.is_steered(&named)) => false,
            Some(target) if self.ledger.is_open(target) && is_a_git_dir(target) => true,
            Some(target) if !self.ledger.is_open(target) => {
                noted.is_some_and(|noted| noted.target.contains(target))
            }
            // Git may be about to make it.
            _ => is_unchanged || depth != Depth::Last,
        };
        if is_sound {
            return Ok(());
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.put_back(path, name, noted.filter(|_| !is_unchanged).map(|noted| &noted.entry))
    }

    /// Whether `path` goes by something that the agent can write and that isn't swept, or by a process's own link,
    /// such as `/proc/self/cwd`, which leads elsewhere for the person's git.
    fn is_steered(&self, path: &Path) -> bool {
        trace(path)
            .iter()
            .any(|step| step.starts_with("/proc") || self.unswept.iter().any(|dir| step.starts_with(dir)))
    }

    /// A shell's prompt runs git in whatever directory the person goes to.
    fn link(&mut self, path: &Path) -> Result<()> {
        let is_new = path.symlink_metadata().is_ok_and(|about| about.ctime() >= self.ledger.since);
        if is_new && !path.read_link().is_ok_and(|target| is_a_stream(&target)) && self.is_steered(path) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            return self.put_back(path, format!("the link {name}"), None);
        }
        Ok(())
    }

    fn strays(&mut self, git_dir: &Path) -> Result<()> {
        let mut results = Vec::new();
        for path in strays_in(git_dir) {
            let noted = self.ledger.entry(&path);
            if noted != Entry::at(&path).as_ref() {
                results.push(self.put_back(
                    &path,
                    path.file_name().unwrap_or_default().to_string_lossy(),
                    noted,
                ));
            }
        }
        results.into_iter().collect()
    }

    /// The next seal shows the objects that it names.
    fn alternates(&mut self, git_dir: &Path) -> Result<()> {
        let path = git_dir.join(ALTERNATES);
        let (noted, now) = (self.ledger.entry(&path), Entry::at(&path));
        let is_seen_already = |store: PathBuf| {
            let of_the_person =
                |dir: &PathBuf| stores_in(dir, self.ledger.entry(&dir.join(ALTERNATES))).collect::<Vec<_>>();
            let mut borrowed = self
                .ledger
                .git_dirs
                .iter()
                .flat_map(of_the_person)
                // An earlier agent may have named a directory of its own, and made that a link since.
                .filter_map(|store| self.person.written.resolve(&store, &[]));
            let real = resolve_links(&store);
            !turns_back(store.strip_prefix(git_dir.join("objects")).unwrap_or(&store))
                && !self.is_steered(&store)
                && (self.ledger.is_open(&real) || borrowed.any(|store| store == real))
        };
        if now.as_ref() == noted || stores_in(git_dir, now.as_ref()).all(is_seen_already) {
            return Ok(());
        }
        self.put_back(&path, "alternates", noted)
    }

    fn index(&mut self, git_dir: &Path, depth: Depth) -> Result<()> {
        let Some(changed) = last_change_of_the_index(git_dir) else { return Ok(()) };
        if self.indexes.get(git_dir) == Some(&changed) {
            return Ok(());
        }
        let path = git_dir.join("index");
        match index::paths(self.person, &self.ledger.site, git_dir)? {
            Paths::LeadOutside => self.put_back(&path, "an index with a path that leaves the checkout", None),
            Paths::Unread if depth == Depth::Last => {
                self.put_back(&path, "an index that git can't read", None)
            }
            Paths::Unread | Paths::StayInside => {
                self.indexes.insert(git_dir.into(), changed);
                Ok(())
            }
        }
    }

    /// It names the directory whose config and hooks count. Only a worktree has one, which names its repository.
    fn common_dir(&mut self, git_dir: &Path) -> Result<()> {
        let path = git_dir.join("commondir");
        let (noted, now) = (self.ledger.entry(&path), Entry::at(&path));
        let nest = git_dir.parent().filter(|nest| nest.ends_with("worktrees"));
        let is_a_worktree =
            nest.and_then(Path::parent).is_some_and(|dir| self.ledger.is_open(dir) && is_a_git_dir(dir));
        match now.as_ref().map(Entry::content) {
            None => Ok(()),
            Some(Some(b"../..\n" | b"")) if is_a_worktree => Ok(()),
            _ if now.as_ref() == noted => Ok(()),
            _ => self.put_back(&path, "commondir", noted),
        }
    }

    fn config(&mut self, git_dir: &Path, path: &Path, tries: u8) -> Result<()> {
        let (noted, now) = (self.ledger.entry(path), Entry::at(path));
        if now.as_ref() == noted || now.is_some() && now.as_ref() == self.passed.get(path) {
            return Ok(());
        }
        let before = noted.and_then(Entry::content).unwrap_or_default();
        let mended = match &now {
            // The repository may be on its way out, as by `rm -r`.
            None if !is_whole(git_dir) || path.ends_with("config.worktree") => return Ok(()),
            Some(Entry::File { content, mode }) if content.len() <= LARGEST_CONFIG => {
                let mode = if let Some(Entry::File { mode, .. }) = noted { *mode } else { *mode };
                self.mended(git_dir, before, content)
                    .ok()
                    .map(|(content, keys)| (Entry::File { content, mode }, keys))
            }
            _ => None,
        };
        match mended {
            // The agent's git has written it once more. One that never stops doing so loses a change.
            _ if tries > 0 && Entry::at(path) != now => self.config(git_dir, path, tries - 1),
            Some((entry, _)) if entry.content() == now.as_ref().and_then(Entry::content) => {
                self.passed.extend(now.map(|now| (path.into(), now)));
                Ok(())
            }
            Some((entry, keys)) if !matches!(noted, Some(Entry::Link(_))) => {
                self.put_back(path, keys, Some(&entry))
            }
            _ => self.put_back(path, "config", noted),
        }
    }

    /// The config with only its harmless changes, and the names of the others, which are set aside.
    fn mended(&self, git_dir: &Path, before_text: &[u8], text: &[u8]) -> Result<(Vec<u8>, String)> {
        let git = config_editor(self.person)?;
        let (before, after) = (settings_in(&git, before_text)?, settings_in(&git, text)?);
        let is_swept = |path: &Path| self.ledger.is_open(&resolve_links(&git_dir.join(path)));
        let change = Change {
            before: &before,
            after: &after,
            is_new: !self.ledger.git_dirs.iter().any(|known| known == git_dir),
            is_swept: &is_swept,
            is_a_submodule: git_dir.iter().any(|part| part == "modules"),
            approved: &approved(self.person, git_dir),
        };
        let (harmless, others) = change.sorted();
        let is_a_new_url = |setting: &&Setting| {
            let is_the_persons = before.iter().chain(change.approved).any(|(_, url)| *url == setting.1);
            harmless.contains(&setting.0) && setting.0.ends_with(".url") && !is_the_persons
        };
        after
            .iter()
            .filter(is_a_new_url)
            .try_for_each(|(_, url)| note_as_an_agents(self.person, git_dir, url))?;
        if others.is_empty() && change.keeps_the_order(&harmless) {
            return Ok((text.into(), String::new()));
        }

        // What is set aside counts for less than the repository's own settings, so it could change none of those.
        let added =
            others.iter().copied().filter(|key| !before.iter().any(|(known, _)| known == *key)).collect();
        for site in self.sites_at(git_dir) {
            let _ = Aside::of(&site, git_dir).put_settings(&git, &added, &after);
        }
        let names = Vec::from_iter(others.iter().take(8).map(|key| key.as_str())).join(", ");
        Ok((with_settings(&git, before_text, &harmless, &after)?, names))
    }

    /// Nobody can tell which of the agents that run there wrote it.
    fn sites_at(&self, git_dir: &Path) -> Vec<Site> {
        Ledgers::all(self.person)
            .into_iter()
            .filter(|ledger| ledger.is_open(git_dir))
            .map(|ledger| ledger.site)
            .collect()
    }

    fn hooks(&mut self, git_dir: &Path) -> Result<()> {
        // The agent can rename a mount point, and put another directory there.
        if self.ledger.covered_hooks.is_some()
            && self.ledger.covered_hooks == identity(&git_dir.join("hooks"))
        {
            return Ok(());
        }
        let mut results = Vec::new();
        for path in hooks_in(git_dir) {
            let (noted, Some(hook)) = (self.ledger.entry(&path), Entry::at(&path)) else { continue };
            if noted == Some(&hook) && hook != Entry::Other {
                continue;
            }
            let name = path.strip_prefix(git_dir).unwrap_or(&path);
            for site in self.sites_at(git_dir) {
                let _ = config_editor(self.person)
                    .map(|git| Aside::of(&site, git_dir).put_hook(&git, name, &hook));
            }
            results.push(self.put_back(&path, path.file_name().unwrap_or_default().to_string_lossy(), noted));
        }
        results.into_iter().collect()
    }

    /// The person may well go on with a rebase that the agent left, and its list of steps can have commands in it.
    fn under_way(&mut self, git_dir: &Path, name: &str) -> Result<()> {
        let path = git_dir.join(name);
        let (noted, now) = (self.ledger.entry(&path), Entry::at(&path));
        let is_a_directory = path.symlink_metadata().is_ok_and(|found| found.is_dir());
        if now.is_none() || now.as_ref() == noted || is_a_directory || self.sites_at(git_dir).len() > 1 {
            return Ok(());
        }
        let Some(Entry::File { content, mode }) = now else { return self.put_back(&path, name, None) };
        let runs_a_program = |line: &[u8]| match name.ends_with("todo") {
            true => matches!(line.trim_ascii().split(u8::is_ascii_whitespace).next(), Some(b"x" | b"exec")),
            // A strategy's name is a part of a program's.
            false => line.contains(&b'/'),
        };
        let lines = || content.split_inclusive(|&byte| byte == b'\n');
        if !lines().any(runs_a_program) {
            return Ok(());
        }
        let content = lines().filter(|line| !runs_a_program(line)).flatten().copied().collect();
        self.put_back(&path, "the commands of an unfinished rebase", Some(&Entry::File { content, mode }))
    }
}

/// `name/..` leads elsewhere once a link takes the place of a directory by that name, or the other way round.
fn turns_back(path: &Path) -> bool {
    path.iter().skip_while(|part| *part == "..").any(|part| part == "..")
}

fn is_whole(git_dir: &Path) -> bool {
    ["HEAD", "objects", "refs"].iter().all(|name| git_dir.join(name).exists())
}

/// Logs and `mtab` are linked to these. They go by way of `/proc`, and are no directories.
fn is_a_stream(path: &Path) -> bool {
    #[rustfmt::skip]
    const STREAMS: [&str; 11] = [
        "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/0", "/dev/fd/1", "/dev/fd/2", "/proc/self/fd/0",
        "/proc/self/fd/1", "/proc/self/fd/2", "/proc/mounts", "/proc/self/mounts",
    ];
    STREAMS.iter().any(|stream| path == Path::new(stream))
}
