//! What a sealed program sees, as data.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What it takes to start the machine's programs. None of it is a person's, or a daemon's socket.
#[rustfmt::skip]
pub const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/etc/alternatives", "/etc/ld.so.cache",
    "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Walls {
    /// Becomes `/`. Only this can be written.
    pub root: PathBuf,
    /// Applied in order.
    pub mounts: Vec<Mount>,
    /// Where the program starts, as it sees it.
    pub cwd: PathBuf,
}

/// Shows a file or a directory of the machine's at a place inside, read only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Walls {
    /// With the system, and nothing else.
    pub fn around(root: PathBuf, cwd: PathBuf) -> Self {
        let system = SYSTEM.iter().map(Path::new).filter(|path| path.exists());
        Self { root, mounts: system.map(|path| Mount { from: path.into(), to: path.into() }).collect(), cwd }
    }

    pub fn show(&mut self, from: impl Into<PathBuf>, to: impl Into<PathBuf>) {
        self.mounts.push(Mount { from: from.into(), to: to.into() });
    }

    /// Where a path inside lies outside.
    pub fn outside(&self, inside: impl AsRef<Path>) -> PathBuf {
        let inside = inside.as_ref();
        self.root.join(inside.strip_prefix("/").unwrap_or(inside))
    }
}
