//! Where a repository is.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use super::git::{Asked, Git};
use crate::error::{Code, Context, Result};

#[derive(Clone, Debug)]
pub struct Location {
    /// What all worktrees share. A worktree belongs to the repository that this is in.
    pub common_dir: PathBuf,
    /// The top of the work tree; in a bare repository, the directory that git runs in.
    pub top: PathBuf,
}

impl Location {
    pub fn read(git: &Git) -> Result<Self> {
        Self::finish(Self::start(git))
    }

    pub fn start(git: &Git) -> Asked {
        git.start(&["rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel"])
    }

    /// Without a work tree git fails at the second question, having answered the first.
    pub fn finish(asked: Asked) -> Result<Self> {
        let output = asked.output()?;
        let lines: Vec<&[u8]> = output.stdout.trim_ascii_end().split(|&byte| byte == b'\n').collect();
        let path = |line| fs::canonicalize(OsStr::from_bytes(line)).context("can't find the repository");
        match (lines.as_slice(), output.status.success()) {
            (&[common_dir, top], true) => Ok(Self { common_dir: path(common_dir)?, top: path(top)? }),
            (&[common_dir], false) if !common_dir.is_empty() => {
                Ok(Self { common_dir: path(common_dir)?, top: path(common_dir)? })
            }
            _ => Err(Code::Failed.because("not in a git repository")),
        }
    }
}

/// The git directory that a push to this path would write to, and the common directory that holds its refs.
/// Git tries the same suffixes, and follows a `.git` file.
pub fn repository_at(path: &Path) -> Option<(PathBuf, PathBuf)> {
    ["/.git", "", ".git/.git", ".git"].into_iter().find_map(|suffix| {
        let mut candidate = path.components().as_path().as_os_str().to_owned();
        candidate.push(suffix);
        let candidate = PathBuf::from(candidate);
        let git_dir = if candidate.is_file() { pointed_to(&candidate, "gitdir: ")? } else { candidate };
        let common_dir = pointed_to(&git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.clone());
        let whole = git_dir.join("HEAD").is_file()
            && common_dir.join("objects").is_dir()
            && common_dir.join("refs").is_dir();
        whole.then_some((git_dir, fs::canonicalize(common_dir).ok()?))
    })
}

/// The path that follows `prefix` in one of git's files. Git drops only line ends, and stops at a NUL.
pub fn pointed_to(file: &Path, prefix: &str) -> Option<PathBuf> {
    const LARGEST: u64 = 1 << 20;
    let mut text = Vec::new();
    let opened = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(file);
    opened.ok()?.take(LARGEST + 1).read_to_end(&mut text).ok()?;
    let end = text.iter().rposition(|byte| !b"\r\n".contains(byte))?;
    let path = text.get(..=end)?.split(|&byte| byte == 0).next()?.strip_prefix(prefix.as_bytes())?;
    Some(file.parent()?.join(OsStr::from_bytes(path)))
}

/// An absolute path with its links resolved, as far as it exists.
pub fn resolve_links(path: &Path) -> PathBuf {
    let existing = path.ancestors().find_map(|ancestor| Some((fs::canonicalize(ancestor).ok()?, ancestor)));
    let Some((mut resolved, ancestor)) = existing else { return path.into() };
    for part in path.strip_prefix(ancestor).into_iter().flat_map(Path::components) {
        if part == Component::ParentDir { _ = resolved.pop() } else { resolved.push(part) }
    }
    resolved
}
