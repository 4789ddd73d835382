//! What a sealed program sees, as data: a list of mounts, which [`super::mounts`] applies.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::any_path;

/// What it takes to start the machine's programs, and no more.
#[rustfmt::skip]
pub const BARE_SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/etc/alternatives", "/etc/ld.so.cache",
    "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Walls {
    /// The first is `/`. One that lies deeper goes on top, and of two at one place, the later.
    pub mounts: Vec<Mount>,
    /// Where the program starts, as it sees it.
    #[serde(with = "any_path")]
    pub cwd: PathBuf,
    /// Otherwise it has a loopback of its own, and nothing else.
    pub has_the_network: bool,
    /// From a mount namespace of its own, a program can rename what is a mount point here.
    pub lets_sandboxes_nest: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    /// No link on the way there is followed.
    #[serde(with = "any_path")]
    pub at: PathBuf,
    pub what: What,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum What {
    /// A file, a directory, a device or a socket of the machine's, by a path with no link in it. A read-only mount doesn't stop `connect`.
    ReadOnly(#[serde(with = "any_path")] PathBuf),
    Writable(#[serde(with = "any_path")] PathBuf),
    /// A directory of the machine's, whose changes go to `changes`.
    CopyOnWrite {
        #[serde(with = "any_path")]
        from: PathBuf,
        #[serde(with = "any_path")]
        changes: PathBuf,
        /// Where the kernel can't do that, it is read only. Otherwise it is left out.
        is_needed: bool,
    },
    /// A directory with nothing but what is mounted in it. It can't be written.
    Empty,
    /// A directory in memory, which ends with the seal.
    Scratch,
    /// A file that can't be written.
    File(#[serde(with = "hex")] Vec<u8>),
    Link(#[serde(with = "any_path")] PathBuf),
    /// The seal's own processes.
    Processes,
    /// The seal's own terminals.
    Terminals,
}

impl Walls {
    pub fn new(root: What, cwd: PathBuf) -> Self {
        Self {
            mounts: vec![Mount { at: "/".into(), what: root }],
            cwd,
            has_the_network: false,
            lets_sandboxes_nest: true,
        }
    }

    /// With the bare system, and no network.
    pub fn bare(root: What, cwd: PathBuf) -> Self {
        let mut walls = Self::new(root, cwd);
        for (real, path) in
            BARE_SYSTEM.iter().filter_map(|path| Some((Path::new(path).canonicalize().ok()?, path)))
        {
            walls.show(real, path);
        }
        walls
    }

    pub fn add(&mut self, at: impl Into<PathBuf>, what: What) {
        self.mounts.push(Mount { at: at.into(), what });
    }

    pub fn show(&mut self, from: impl Into<PathBuf>, at: impl Into<PathBuf>) {
        self.add(at, What::ReadOnly(from.into()));
    }

    /// The mount that `path` lies in.
    pub fn mount_over(&self, path: &Path) -> Option<&Mount> {
        let above = self.mounts.iter().filter(|mount| path.starts_with(&mount.at));
        above.max_by_key(|mount| mount.at.as_os_str().len())
    }

    /// Whether the machine's own `path` can be seen at that path.
    pub fn shows(&self, path: &Path) -> bool {
        self.mount_over(path).is_some_and(|mount| match &mount.what {
            What::ReadOnly(from) | What::Writable(from) | What::CopyOnWrite { from, .. } => *from == mount.at,
            _ => false,
        })
    }

    /// Puts nothing in place of `path`, if it can be seen.
    pub fn hide(&mut self, path: &Path) {
        if self.shows(path) {
            self.add(path, if path.is_dir() { What::Empty } else { What::File(Vec::new()) });
        }
    }

    /// Where a path inside lies outside, if a writable directory of the machine's holds it.
    pub fn outside(&self, inside: &Path) -> Option<PathBuf> {
        let mount = self.mount_over(inside)?;
        match &mount.what {
            What::Writable(from) => Some(from.join(inside.strip_prefix(&mount.at).ok()?)),
            _ => None,
        }
    }
}
