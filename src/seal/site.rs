//! Works out what a guard may open, and refuses what it must not.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::Ledgers;
use super::person::Person;
use super::rules::logins;
use super::walls::{Walls, What};
use super::written::trace;
use crate::config::{Opened, PERMISSIONS_FILE, POLICY_FILE, create_private_dir};
use crate::error::{Code, Context, Error, Result};
use crate::repo::repository_at;
use crate::secret::sha256;
use crate::wire::{Repository, Site};

/// Other programs keep their sockets here.
const SHARED: [&str; 5] = ["/tmp", "/var/tmp", "/run", "/dev", "/proc"];

fn refusal(path: &Path, why: &str) -> Error {
    Code::BadConfig.because(format_args!("a seal can't open {}: {why}", path.display()))
}

/// Ceiling's config and state, where they really are.
pub fn ceilings_own(person: &Person) -> impl Iterator<Item = PathBuf> {
    ways_to_ceilings_own(person).filter_map(|mut steps| steps.pop())
}

/// For each, the links on the way, and last where it is.
fn ways_to_ceilings_own(person: &Person) -> impl Iterator<Item = Vec<PathBuf>> {
    let (config, state) = (&person.ceiling.config, &person.ceiling.state);
    let paths = [config.clone(), state.clone(), config.join(POLICY_FILE), config.join(PERMISSIONS_FILE)];
    paths.into_iter().map(|path| trace(&path))
}

/// The site of `agent` in the directory `cwd`. Its slot is this guard's for as long as the file is open.
pub fn open(person: &mut Person, agent: &str, cwd: &Path, opened: &Opened) -> Result<(Site, File)> {
    let top =
        cwd.ancestors().take_while(|dir| !person.home.starts_with(dir)).find(|dir| dir.join(".git").exists());
    let workspace = top.unwrap_or(cwd).to_owned();
    if person.home.starts_with(&workspace) || SHARED.iter().any(|dir| workspace == Path::new(dir)) {
        let why = if person.home.starts_with(&workspace) {
            "it is or holds your home"
        } else {
            "all programs share it"
        };
        return Err(
            refusal(&workspace, why).hint("Start in the project's own directory, or pass `--no-seal`.")
        );
    }
    let repository = top.and_then(|top| repository_of(person, top));
    let resolved =
        |dirs: &[PathBuf]| dirs.iter().map(|dir| resolve(person, cwd, dir)).collect::<Result<Vec<_>>>();

    let mut writable = vec![workspace.clone()];
    writable
        .extend(repository.iter().map(|it| it.common_dir.clone()).filter(|dir| !dir.starts_with(&workspace)));
    writable.extend(resolved(&opened.write)?);
    let readable = resolved(&opened.read)?;
    keep_ceiling_closed(person, &writable, &readable)?;
    opened.lend.iter().try_for_each(|name| check_loan(person, name))?;
    writable.iter().try_for_each(|dir| person.written.add(dir))?;

    let name = sha256([agent.to_lowercase().as_bytes(), b"\0", workspace.as_os_str().as_bytes()].concat());
    let seals = person.ceiling.seals().canonicalize().context("can't find the seals' directory")?;
    let dir = seals.join(name.get(..16).unwrap_or_default());
    let (slot, lock) = take_a_slot(&dir)?;
    Ok((Site { dir, slot, workspace, repository, writable, readable, lent: opened.lend.clone() }, lock))
}

/// A `.git` file says where the repository is. One that an agent has made is swept away, unless that is yet to come.
fn repository_of(person: &Person, top: &Path) -> Option<Repository> {
    let (git_dir, _) = repository_at(&top.join(".git"))?;
    let git_dir = git_dir.canonicalize().ok()?;
    let of_a_worktree = git_dir.parent().filter(|dir| dir.ends_with("worktrees")).and_then(Path::parent);
    let common_dir = of_a_worktree.unwrap_or(&git_dir).to_owned();
    // An agent may have made a directory look like a worktree's, to open the one that is two above it.
    let opens_more = person.written.taints(&git_dir) && !person.written.taints(&common_dir);
    let is_sound = !person.home.starts_with(&common_dir)
        && !opens_more
        && Ledgers::vouch_for(person, &top.join(".git"), &git_dir);
    is_sound.then_some(Repository { git_dir, common_dir })
}

fn resolve(person: &Person, cwd: &Path, named: &Path) -> Result<PathBuf> {
    let path = cwd.join(person.in_home(named));
    let dir = person.written.resolve(&path, &[]).ok_or_else(|| {
        refusal(&path, "a link on the way there lies where an agent could write")
            .hint("Name it by its real path.")
    })?;
    match dir.metadata() {
        Ok(_) if dir.parent().is_none() => {
            Err(refusal(&dir, "it is the whole machine").hint("Pass `--no-seal`."))
        }
        Ok(_) => Ok(dir),
        Err(why) => Err(refusal(&path, &why.to_string())),
    }
}

/// A directory above Ceiling's own is opened without them. A link to them couldn't be kept from being replaced.
fn keep_ceiling_closed(person: &Person, writable: &[PathBuf], readable: &[PathBuf]) -> Result<()> {
    for mut steps in ways_to_ceilings_own(person) {
        let own = steps.pop().unwrap_or_default();
        if let Some(dir) = writable.iter().chain(readable).find(|dir| dir.starts_with(&own)) {
            return Err(
                refusal(dir, "it is Ceiling's own").hint("Open another directory, or move CEILING_HOME.")
            );
        }
        let is_open = |dir: &&PathBuf| {
            let in_the_home =
                |link: &PathBuf| link.starts_with(&person.home) && !dir.starts_with(&person.home);
            steps.iter().any(|link| link.starts_with(dir) && !in_the_home(link))
        };
        if let Some(dir) = writable.iter().find(is_open) {
            return Err(refusal(dir, "a link in it leads to Ceiling's own files")
                .hint("Replace the link with the file."));
        }
    }
    Ok(())
}

fn check_loan(person: &Person, name: &str) -> Result<()> {
    let is_a_variable = || name.starts_with(|c: char| c.is_ascii_uppercase()) && !name.contains('/');
    let is_a_file = || {
        let path = person.written.resolve(&person.in_home(name.as_ref()), &[]);
        path.is_some_and(|path| {
            !path.is_dir() && !ways_to_ceilings_own(person).flatten().any(|own| path.starts_with(own))
        })
    };
    if logins().any(|login| login.name == name)
        || is_a_variable()
        || name.starts_with(['/', '~']) && is_a_file()
    {
        return Ok(());
    }
    let names: Vec<&str> = logins().map(|login| login.name).collect();
    Err(Code::BadConfig.because(format_args!("can't lend `{name}`")).hint(format_args!(
        "Name a variable, the path of a socket that isn't Ceiling's, or one of: {}.",
        names.join(", ")
    )))
}

/// Two mounts must not share a directory of changes, nor two guards a server in `/tmp`.
fn take_a_slot(site: &Path) -> Result<(PathBuf, File)> {
    let mut number = 0;
    loop {
        let slot = site.join(format!("slot-{number}"));
        create_private_dir(&slot)?;
        let lock = File::open(&slot).context(slot.display())?;
        match lock.try_lock() {
            Ok(()) => return Ok((slot, lock)),
            Err(std::fs::TryLockError::WouldBlock) => number += 1,
            Err(why) => return Err(why).context(slot.display()),
        }
    }
}

/// Whether the agent sees the person's own file at `path`, because it is in the workspace or was opened.
pub fn is_opened(person: &Person, site: &Site, path: &Path) -> bool {
    let is_closed = |dir: &PathBuf| path.starts_with(&person.home) && !dir.starts_with(&person.home);
    let is_ceilings = || ceilings_own(person).any(|own| path.starts_with(own));
    site.writable.iter().chain(&site.readable).any(|dir| path.starts_with(dir) && !is_closed(dir))
        && !is_ceilings()
}

/// The workspace and its repository to read, with the person's git, which is also returned.
pub fn walls_for_git(person: &Person, site: &Site) -> (Walls, PathBuf) {
    let mut walls = Walls::bare(What::Empty, site.workspace.clone());
    let git =
        person.program("git").ok().and_then(|git| git.canonicalize().ok()).unwrap_or("/usr/bin/git".into());
    if !walls.shows(&git) {
        let libraries = git.ancestors().nth(2).and_then(|prefix| prefix.join("lib").canonicalize().ok());
        libraries.iter().chain([&git]).for_each(|path| walls.show(path, path));
    }
    for dir in site.repository.iter().map(|it| &it.common_dir).chain([&site.workspace]) {
        walls.show(dir, dir);
    }
    ceilings_own(person).filter(|own| own.exists()).for_each(|own| walls.hide(&own));
    super::system::hide_sockets(&mut walls, &[]);
    (walls, git)
}
