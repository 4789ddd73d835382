//! Finds all that git could take for a repository, or for the way to one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::repo::pointed_to;
use crate::seal::dir::{leaves, listing};

/// Where a git directory keeps other git directories.
const NESTS: [&str; 2] = ["modules", "worktrees"];

#[derive(Default)]
pub struct Survey {
    pub git_dirs: BTreeSet<PathBuf>,
    /// Files and links that stand in a git directory's place.
    pub pointers: BTreeSet<PathBuf>,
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
            let is_a_pointer =
                place == Place::Nest && path.symlink_metadata().is_ok_and(|found| !found.is_dir());
            if is_a_pointer {
                pending.extend(target_of(&path).map(|target| (target, Place::Nest)));
                survey.pointers.insert(path);
                continue;
            }
            let entries = listing(&path);
            let is_a_git_dir =
                looks_like_a_git_dir(&path, |name| entries.iter().any(|(entry, _)| entry == name));
            let place = if path.ends_with(".git") { Place::Nest } else { place };
            for (name, kind) in &entries {
                let is_a_nest = is_a_git_dir && NESTS.iter().any(|nest| name == nest);
                match place {
                    _ if is_a_nest || name == ".git" => pending.push((path.join(name), Place::Nest)),
                    Place::Nest if !is_a_git_dir && is_in_a_nest(&path) => {
                        pending.push((path.join(name), Place::Nest))
                    }
                    Place::Files if kind.is_dir() => pending.push((path.join(name), Place::Files)),
                    _ => {}
                }
                if is_a_nest && place == Place::Files && kind.is_dir() {
                    pending.push((path.join(name), Place::Files));
                }
            }
            survey.git_dirs.extend(is_a_git_dir.then_some(path));
        }
        survey
    }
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
    let target = if pointer.is_file() { pointed_to(pointer, "gitdir: ")? } else { pointer.into() };
    target.canonicalize().ok()
}

/// Each file and link in a hooks directory, or else the link in its place. Git runs no sample.
pub fn hooks_in(git_dir: &Path) -> Vec<PathBuf> {
    let mut hooks = leaves(&git_dir.join("hooks"));
    hooks.retain(|path| path.extension().is_none_or(|kind| kind != "sample"));
    hooks
}
