//! The files that instruct an agent or set up its harness.

use std::path::{Component, Path, PathBuf};

use crate::config::{PERMISSIONS_FILE, POLICY_FILE};
use crate::doors::{Guard, real};
use crate::repo::resolve_links;

/// Each counts in any directory, and so does all that is below it.
fn listed() -> impl Iterator<Item = &'static str> {
    let list = include_str!("../../../policy/instruction-files.txt");
    list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Whether a write to `path` would change an agent's instructions or its harness's settings.
pub fn is_instruction_file(path: &Path) -> bool {
    names_of(path).iter().any(|name| is_listed(name))
}

impl Guard {
    /// As [`is_instruction_file`], with this guard's own configuration, and without its scratch.
    pub fn protects_file(&self, path: &Path) -> bool {
        let (manifest, target) = (&self.manifest, target_of(path));
        let own = [&manifest.config_dir].into_iter().chain(&manifest.workspaces);
        let mut own =
            own.map(|dir| dir.join(PERMISSIONS_FILE)).chain([manifest.config_dir.join(POLICY_FILE)]);
        let is_kept = |name: &Path| !name.parent().is_some_and(|dir| self.is_scratch(dir));
        own.any(|file| target_of(&file) == target)
            || is_kept(&target) && self.dir().is_some_and(|dir| target.starts_with(dir))
            || names_of(path).iter().any(|name| is_listed(name) && is_kept(name))
    }
}

/// The file that a write lands in, also through a link to a file that doesn't exist yet.
pub fn target_of(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    resolve_links(&real::links_from(resolve_links(&path)).last().unwrap_or(path))
}

/// The names under which a harness may read what is written to `path`.
fn names_of(path: &Path) -> Vec<PathBuf> {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    // Some tools drop `..` before they follow links, and some after.
    let starts = [without_dots(&path), path];
    let targets = starts.each_ref().map(|start| target_of(start));
    let links = starts.into_iter().flat_map(real::links_from).map(|link| without_dots(&link));
    let aliases = targets.iter().flat_map(|target| listed_links_to(target));
    links.chain(aliases).chain(targets.clone()).collect()
}

/// `CLAUDE.md` is often a link to another file, and a harness's settings a link into a dotfiles repository.
fn listed_links_to(target: &Path) -> Vec<PathBuf> {
    let dirs = target.ancestors().skip(1).map(PathBuf::from).chain(std::env::home_dir());
    dirs.flat_map(|dir| listed().map(move |name| dir.join(name)))
        .filter(|name| name.exists() && name.canonicalize().is_ok_and(|real| target.starts_with(real)))
        .collect()
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain
}

fn is_listed(path: &Path) -> bool {
    let path = format!("{}/", path.display()).to_lowercase();
    listed().any(|name| path.contains(&format!("/{}/", name.to_ascii_lowercase())))
}
