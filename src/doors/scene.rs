//! The place where a command would run: what the classifiers may ask about it, answered from the real one.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{IsTerminal, Read, Seek};
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Guard;
use super::git::Programs;
use super::real::{self, Real};
use crate::binding::{Whereabouts, descriptor_named};
use crate::classify::catalogue::Tool;
use crate::classify::git::{GitFacts, means_rebase};
use crate::classify::shell::{Place, Stage};
use crate::classify::{Route, Surroundings, World};
use crate::memory_file;
use crate::policy::Triggers;
use crate::repo::{Git, GitConfig, Location, resolve_links};

static NO_TRIGGERS: Triggers = Triggers(Vec::new());

#[derive(Clone)]
pub struct Scene<'a> {
    pub guard: &'a Guard,
    /// `None` is this process's own.
    pub cwd: Option<PathBuf>,
    /// What differs from this process's environment.
    pub vars: Rc<BTreeMap<String, String>>,
    pub stdin: Stdin,
    programs: Rc<OnceCell<Programs>>,
    /// Each config that has been read, by where and with what.
    configs: Rc<RefCell<BTreeMap<GitKey, Rc<GitConfig>>>>,
    locations: Rc<RefCell<BTreeMap<GitKey, Option<Location>>>>,
}

type GitKey = (Option<PathBuf>, Vec<OsString>, Vec<(OsString, Option<OsString>)>);

fn key_of(git: &Git) -> GitKey {
    (git.cwd.clone(), git.globals.clone(), git.vars.clone())
}

#[derive(Clone, Debug)]
pub enum Stdin {
    /// This process's own descriptors are the command's.
    Own,
    Text(Rc<str>),
    Unknown,
}

impl<'a> Scene<'a> {
    /// For a command that this process is about to become.
    pub fn here(guard: &'a Guard) -> Self {
        Self {
            guard,
            cwd: None,
            vars: Rc::default(),
            stdin: Stdin::Own,
            programs: Rc::default(),
            configs: Rc::default(),
            locations: Rc::default(),
        }
    }

    pub(crate) fn with_programs(guard: &'a Guard, programs: Programs) -> Self {
        Self { programs: Rc::new(programs.into()), ..Self::here(guard) }
    }

    /// For a command that runs later, somewhere else.
    pub fn elsewhere(&self, cwd: Option<PathBuf>, vars: Rc<BTreeMap<String, String>>, stdin: Stdin) -> Self {
        Self { cwd, vars, stdin, ..self.clone() }
    }

    pub fn at(&self, place: &Place) -> Self {
        let cwd = if place.route == Route::Remote { "/nonexistent".into() } else { place.cwd.to_path_buf() };
        self.elsewhere(Some(cwd), place.vars.clone(), place.stdin.clone().map_or(Stdin::Unknown, Stdin::Text))
    }

    pub(crate) fn programs(&self) -> &Programs {
        let on_path = || {
            Programs::new(self.guard, Real::first("git").unwrap_or_else(|| Real::at("/usr/bin/git".into())))
        };
        self.programs.get_or_init(on_path)
    }

    /// The real git, to ask about the repository that a call with these options would use.
    pub fn git(&self, globals: &[OsString]) -> Git {
        let mut git = self.programs().asking();
        git.globals = globals.to_vec();
        git.cwd = self.cwd.clone();
        // Asking must run nothing that the line chose, so only variables that say where things are go along.
        let says_where = |name: &str| {
            name.starts_with("GIT_CONFIG")
                || matches!(name, "GIT_DIR" | "GIT_WORK_TREE" | "GIT_COMMON_DIR" | "HOME" | "XDG_CONFIG_HOME")
        };
        git.vars.extend(
            self.vars
                .iter()
                .filter(|(name, _)| says_where(name))
                .map(|(name, value)| (name.into(), Some(value.into()))),
        );
        git
    }

    pub fn directory(&self) -> PathBuf {
        self.cwd.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_default()
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.cwd.as_deref().unwrap_or(Path::new("")).join(path)
    }

    pub(crate) fn config(&self, globals: &[OsString]) -> Rc<GitConfig> {
        let git = self.git(globals);
        let key = key_of(&git);
        // If git can't read its config, the command itself fails in the same way.
        self.configs
            .borrow_mut()
            .entry(key)
            .or_insert_with(|| GitConfig::read(&git).unwrap_or_default().into())
            .clone()
    }

    /// The repository that a call with these options would use. A long line asks about the same one many times.
    pub fn location(&self, globals: &[OsString]) -> Option<Location> {
        let git = self.git(globals);
        self.locations.borrow_mut().entry(key_of(&git)).or_insert_with(|| Location::read(&git).ok()).clone()
    }

    /// Opens an input of the command, and leaves it for the command to read again.
    pub(crate) fn open(&self, path: &str) -> Option<File> {
        match (descriptor_named(path), &self.stdin) {
            (Some(fd), Stdin::Own) => keep_and_read(fd),
            (Some(0), Stdin::Text(text)) => memory_file::holding(text.as_bytes()).ok(),
            (Some(_), _) => None,
            (None, _) => self.open_file(&self.path(path)),
        }
    }
}

impl Whereabouts for Scene<'_> {
    fn directory(&self) -> PathBuf {
        Scene::directory(self)
    }

    fn git(&self) -> Git {
        Scene::git(self, &[])
    }

    fn locate(&self, name: &str) -> Option<PathBuf> {
        self.path(name).canonicalize().ok()
    }

    fn open_stream(&self, name: &str) -> Option<File> {
        self.open(name)
    }

    fn open_file(&self, path: &Path) -> Option<File> {
        File::open(Some(path).filter(|path| path.is_file())?).ok()
    }

    fn is_the_agents(&self, dir: &Path, is_a_deploy: bool) -> bool {
        let is_near = is_a_deploy || dir.starts_with(resolve_links(&Scene::directory(self)));
        self.guard.manifest.workspaces.iter().any(|workspace| dir.starts_with(workspace))
            || self.guard.is_scratch(dir)
            || dir.components().count() > 2 && is_near
    }
}

/// Reads an inherited descriptor to its end, and puts a copy in its place, so that the command gets exactly
/// the bytes that were judged.
#[expect(unsafe_code, reason = "the descriptor was inherited, so no Rust value owns it")]
fn keep_and_read(fd: RawFd) -> Option<File> {
    let by_name = format!("/proc/self/fd/{fd}");
    std::fs::symlink_metadata(&by_name).ok()?;
    // SAFETY: the descriptor is open, and the borrow ends before it is replaced.
    let mut source =
        File::from(unsafe { std::os::fd::BorrowedFd::borrow_raw(fd) }.try_clone_to_owned().ok()?);
    if source.is_terminal() {
        return None;
    }
    let mut copy = memory_file::named("ceiling").ok()?;
    std::io::copy(&mut source, &mut copy).and_then(|_| copy.rewind()).ok()?;
    // SAFETY: both descriptors are open.
    (unsafe { libc::dup2(copy.as_raw_fd(), fd) } == fd).then(|| File::open(by_name).ok())?
}

impl Surroundings for Scene<'_> {
    fn var(&self, name: &str) -> Option<String> {
        self.vars.get(name).cloned().or_else(|| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?.read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    fn directories(&self, path: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(path)).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        names
    }

    fn is_a_stream(&self, path: &str) -> bool {
        let is_special = |file: std::fs::Metadata| !file.is_file() && !file.is_dir() && path != "/dev/null";
        descriptor_named(path).map_or_else(|| self.path(path).metadata().is_ok_and(is_special), |fd| fd != 0)
    }

    /// If the settings can't be read, the gate stops the effect.
    fn triggers(&self) -> &Triggers {
        self.guard.settings().map_or(&NO_TRIGGERS, |settings| &settings.triggers)
    }
}

impl GitFacts for Scene<'_> {
    fn alias(&self, globals: &[OsString], word: &str) -> Option<String> {
        self.config(globals).alias(word).map(String::from)
    }

    fn has_command(&self, word: &str) -> bool {
        let name = format!("git-{word}");
        let exists = || {
            self.programs().exec_path_has(&name)
                || real::on_path(&name, &real::search_path()).next().is_some()
        };
        !matches!(word, "whatchanged" | "pack-redundant") && !word.contains('/') && exists()
    }

    fn correction(&self, globals: &[OsString], word: &str) -> Option<String> {
        let can_prompt = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
        if !self.config(globals).autocorrects(can_prompt) {
            return None;
        }
        // With autocorrect off, git names its guess. `-h` keeps a command that does exist from doing anything.
        let asked = self.git(globals).start(&["-c", "help.autocorrect=0", word, "-h"]);
        let complaint = String::from_utf8_lossy(&asked.output().ok()?.stderr).into_owned();
        Some(complaint.split_once("The most similar command is\n")?.1.trim().into())
    }

    fn pull_rebases(&self, globals: &[OsString]) -> bool {
        let config = self.config(globals);
        let of_branch = || config.get(&format!("branch.{}.rebase", self.git(globals).current_branch()?));
        of_branch().or(config.get("pull.rebase")).is_some_and(means_rebase)
    }

    fn is_upstream(&self, globals: &[OsString], operands: &[String]) -> bool {
        let (config, branch) = (self.config(globals), self.git(globals).current_branch().unwrap_or_default());
        let upstream = config.upstream(&branch);
        let is_merged = |name: &String| {
            upstream
                .iter()
                .flat_map(|(_, merges)| merges)
                .any(|merge| merge == name || merge.strip_prefix("refs/heads/") == Some(name))
        };
        let is_own = |remote: &str| {
            upstream.as_ref().is_some_and(|(own, merges)| *own == remote && !merges.is_empty())
        };
        !config.overrides_upstream(&branch)
            && match operands {
                [] => config
                    .fetch_remote(&branch)
                    .is_none_or(|remote| is_own(remote) || !config.pulls_unasked(remote)),
                [remote] => is_own(remote) || !config.pulls_unasked(remote),
                [remote, names @ ..] => is_own(remote) && names.iter().all(is_merged),
            }
    }
}

impl World for Scene<'_> {
    fn own_tool(&self, name: &str) -> Option<Tool> {
        let named = |names: &[String]| names.iter().any(|own| own == name);
        if !named(&self.guard.manifest.own_tools) {
            return None;
        }
        match self.guard.settings() {
            Ok(settings) => settings.tools.iter().find(|tool| named(&tool.names)).cloned(),
            // The gate then stops it, and says why.
            Err(_) => Some(Tool { default: crate::policy::ActionType::Unknown, ..Tool::default() }),
        }
    }
}

impl Stage for Scene<'_> {
    fn directory(&self) -> PathBuf {
        Scene::directory(self)
    }

    fn var(&self, name: &str) -> Option<String> {
        Surroundings::var(self, name)
    }

    fn world(&self, place: &Place) -> Box<dyn World + '_> {
        Box::new(self.at(place))
    }
}
