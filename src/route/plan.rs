//! What the tools are told, and the directory that their files go in.

use std::path::{Path, PathBuf};

use super::address::RelayAddress;
use super::environment::Environment;
use super::hosts::Host;
use crate::error::{Context, Result};
use crate::files::replace;
use crate::wire::Forge;

pub struct Plan<'a> {
    pub dir: &'a Path,
    pub relay: &'a RelayAddress,
    pub forges: &'a [Forge],
    pub hosts: &'a [Host],
    /// The environment before it is routed, which says where the person's own settings are.
    pub person: &'a Environment,
}

impl Plan<'_> {
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.dir.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(self.dir)).context(path.display())?;
        replace(&path, content.as_ref(), 0o600).map(|()| path)
    }
}

/// One of the person's files. One that their tool couldn't read either counts as empty.
pub fn text_or_nothing(file: &Path) -> String {
    crate::config::read_text(file).ok().flatten().unwrap_or_default()
}
