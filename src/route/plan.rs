//! What the tools are told, and the files that tell them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::address::RelayAddress;
use super::hosts::Host;
use crate::environment::Environment;
use crate::error::{Context, Result};
use crate::files::replace;
use crate::wire::{Forge, Reach};

pub struct Plan<'a> {
    /// As the tools see it.
    pub dir: &'a Path,
    pub guard_dir: Option<&'a Path>,
    pub relay: &'a RelayAddress,
    pub forges: &'a [Forge],
    pub hosts: &'a [Host],
    /// The environment before it is routed, which says where the person's own settings are.
    pub person: &'a Environment,
    pub seal: Option<&'a InASeal<'a>>,
    pub files: RefCell<Vec<File>>,
}

/// What is different for a sealed guard, whose relay is outside and whose files are inside.
pub struct InASeal<'a> {
    pub socket_dir: &'a Path,
    /// With the real password of their proxy.
    pub persons: &'a Environment,
    /// Reads one of the person's files, unless an agent's link leads there.
    pub read: &'a dyn Fn(&Path) -> String,
    pub scrub: &'a dyn Fn(&str) -> String,
    pub reach: Reach,
    /// The workspace's git directory, with each remote of its that is served by its path.
    pub remotes_by_path: Vec<(&'a Path, &'a str)>,
    pub has_own_ssh: bool,
}

pub struct File(PathBuf, Vec<u8>);

impl File {
    pub fn write(&self) -> Result<()> {
        let Self(path, content) = self;
        std::fs::create_dir_all(path.parent().unwrap_or(path)).context(path.display())?;
        replace(path, content, 0o600)
    }
}

impl Plan<'_> {
    pub fn add(&self, name: impl AsRef<Path>, content: impl Into<Vec<u8>>) -> PathBuf {
        let path = self.dir.join(name);
        self.files.borrow_mut().push(File(path.clone(), content.into()));
        path
    }

    pub fn read(&self, file: &Path) -> String {
        self.seal.map_or_else(|| text_or_nothing(file), |seal| (seal.read)(file))
    }

    /// One of the person's files, to be copied for the agent.
    pub fn settings(&self, file: &Path) -> String {
        self.seal.map_or_else(|| text_or_nothing(file), |seal| (seal.scrub)(&(seal.read)(file)))
    }
}

/// One of the person's files. One that their tool couldn't read either counts as empty.
pub fn text_or_nothing(file: &Path) -> String {
    crate::config::read_text(file).ok().flatten().unwrap_or_default()
}
