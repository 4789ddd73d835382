//! Finds all that git could take for a repository, or for the way to one.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::repo::pointed_to;
use crate::seal::dir::{Entry, leaves, listing};

/// Where a git directory keeps other git directories.
const NESTS: [&str; 2] = ["modules", "worktrees"];
/// Git writes to these, or offers them as a commit's message.
#[rustfmt::skip]
const OWN_DIRS: [&str; 11] = [
    "logs", "refs", "reftable", "info", "rebase-merge", "rebase-apply", "sequencer", "rr-cache", "remotes", "branches",
    "objects",
];

#[derive(Default)]
pub struct Survey {
    pub git_dirs: BTreeSet<PathBuf>,
    /// Files and links that stand in a git directory's place.
    pub pointers: BTreeSet<PathBuf>,
    /// The other links among the files.
    pub links: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// Anything here can be in a commit, and so be a submodule's checkout.
    Files,
    /// In a `.git`, where git looks only at the nests.
    Nest,
}

impl Survey {
    /// Every directory under `roots` that `is_open`.
    pub fn of_trees(roots: &[PathBuf], is_open: &dyn Fn(&Path) -> bool) -> Self {
        Self::of(roots.iter().map(|root| (root.clone(), Place::Files)).collect(), is_open)
    }

    /// Only these git directories and pointers, with those that they nest or lead to.
    pub fn of_known(known: impl Iterator<Item = PathBuf>, is_open: &dyn Fn(&Path) -> bool) -> Self {
        Self::of(known.map(|path| (path, Place::Nest)).collect(), is_open)
    }

    fn of(mut pending: Vec<(PathBuf, Place)>, is_open: &dyn Fn(&Path) -> bool) -> Self {
        let mut survey = Self::default();
        while let Some((path, place)) = pending.pop() {
            let is_known =
                place == Place::Nest && (survey.git_dirs.contains(&path) || survey.pointers.contains(&path));
            if is_known || !is_open(&path) {
                continue;
            }
            if place == Place::Nest && is_a_pointer(&path) {
                pending.extend(target_of(&path).map(|target| (target, Place::Nest)));
                survey.pointers.insert(path);
            } else {
                survey.look_into(path, place, &mut pending);
            }
        }
        survey
    }

    fn look_into(&mut self, dir: PathBuf, place: Place, pending: &mut Vec<(PathBuf, Place)>) {
        let entries = listing(&dir);
        let is_a_git_dir = looks_like_a_git_dir(&dir, |name| entries.iter().any(|(entry, _)| entry == name));
        let place = if dir.ends_with(".git") { Place::Nest } else { place };
        let leads_to_git_dirs = place == Place::Nest && !is_a_git_dir && is_in_a_nest(&dir);
        for (name, kind) in &entries {
            let is_a_nest = is_a_git_dir && NESTS.iter().any(|nest| name == nest);
            if is_a_nest || name == ".git" || leads_to_git_dirs {
                pending.push((dir.join(name), Place::Nest));
            }
            if place == Place::Files && name != ".git" && kind.is_dir() {
                pending.push((dir.join(name), Place::Files));
            } else if place == Place::Files && kind.is_symlink() {
                self.links.push(dir.join(name));
            }
        }
        self.git_dirs.extend(is_a_git_dir.then_some(dir));
    }
}

/// Any other file in a nest may be a part of a git directory that is being made.
fn is_a_pointer(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| match found.is_file() {
        true => path.ends_with(".git") || pointed_to(path, "gitdir: ").is_some(),
        false => !found.is_dir(),
    })
}

/// Below a nest, but not in a git directory that is half made or half removed.
fn is_in_a_nest(dir: &Path) -> bool {
    let is_a_nest = |dir: &Path| NESTS.iter().any(|nest| dir.ends_with(nest));
    dir.ancestors().any(is_a_nest)
        && !dir.ancestors().take_while(|dir| !is_a_nest(dir)).any(|dir| dir.join("config").is_file())
}

/// A worktree uses its main repository's config and hooks even if that has lost its `HEAD`.
fn looks_like_a_git_dir(dir: &Path, has: impl Fn(&str) -> bool) -> bool {
    let has_a_store = has("objects") && has("refs");
    dir.ends_with(".git")
        || has("HEAD") && (has_a_store || has("commondir"))
        || has_a_store && has("worktrees")
}

pub fn is_a_git_dir(dir: &Path) -> bool {
    dir.is_dir() && looks_like_a_git_dir(dir, |name| dir.join(name).symlink_metadata().is_ok())
}

/// The directory that a pointer leads to, with its links resolved.
pub fn target_of(pointer: &Path) -> Option<PathBuf> {
    named_by(pointer)?.canonicalize().ok()
}

/// As it is written.
pub fn named_by(pointer: &Path) -> Option<PathBuf> {
    if pointer.is_file() { pointed_to(pointer, "gitdir: ") } else { Some(pointer.into()) }
}

/// Each file and link in a hooks directory, or else the link in its place. Git runs no sample.
pub fn hooks_in(git_dir: &Path) -> Vec<PathBuf> {
    let mut hooks = leaves(&git_dir.join("hooks"));
    hooks.retain(|path| path.extension().is_none_or(|kind| kind != "sample"));
    hooks
}

/// What would lead the person's git out of a git directory: a link or a pipe in the place of one of its files, and a
/// remote that is defined by a file.
pub fn strays_in(git_dir: &Path) -> Vec<PathBuf> {
    let (mut pending, mut strays) = (vec![git_dir.to_owned()], Vec::new());
    while let Some(dir) = pending.pop() {
        let defines_remotes = ["remotes", "branches"].iter().any(|name| dir.starts_with(git_dir.join(name)));
        for (name, kind) in listing(&dir) {
            let is_swept_apart =
                dir == git_dir && ["hooks", "config", "config.worktree"].iter().any(|it| name == *it);
            // An object's name is its hash, so git writes over no other file there.
            let is_gits = match dir.strip_prefix(git_dir).ok().and_then(Path::to_str) {
                Some("") => OWN_DIRS.iter().any(|own| name == *own),
                Some("objects") => name == "info",
                _ => true,
            };
            if kind.is_dir() && is_gits {
                pending.push(dir.join(name));
            } else if !is_swept_apart
                && (kind.is_symlink()
                    || kind.is_fifo()
                    || defines_remotes && dir.join(&name).metadata().is_ok_and(|file| file.len() > 0))
            {
                strays.push(dir.join(name));
            }
        }
    }
    strays
}

/// The other repositories' objects that a git directory borrows, as `git clone --reference` has it do.
pub fn stores_in(git_dir: &Path, alternates: Option<&Entry>) -> impl Iterator<Item = PathBuf> {
    let lines = alternates.and_then(Entry::content).unwrap_or_default().split(|&byte| byte == b'\n');
    let paths = lines.filter(|line| !line.is_empty() && !line.starts_with(b"#"));
    paths.map(|path| git_dir.join("objects").join(OsStr::from_bytes(path)))
}

/// The index, and what is split off from it.
pub fn index_parts(git_dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_a_part = |name: &OsStr| name == "index" || name.as_bytes().starts_with(b"sharedindex.");
    crate::files::entries(git_dir).filter(move |path| path.file_name().is_some_and(is_a_part))
}

pub fn last_change_of_the_index(git_dir: &Path) -> Option<(i64, i64)> {
    let parts = index_parts(git_dir).filter_map(|path| path.symlink_metadata().ok());
    parts.map(|about| (about.ctime(), about.ctime_nsec())).max()
}
