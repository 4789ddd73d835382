//! A directory that the agent may write, as the trusted side uses it: no link in it is ever followed.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::files::any_path;

/// No setting, sign-in or hook is larger.
const LARGEST: u64 = 64 << 20;

pub struct Dir(OwnedFd);

/// What stands under a name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    File {
        #[serde(with = "hex")]
        content: Vec<u8>,
        mode: u32,
    },
    Link(#[serde(with = "any_path")] PathBuf),
    /// A directory, a pipe, or a file that is too large or can't be read.
    Other,
}

pub(super) fn open(from: impl AsFd, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let mode = if flags.contains(OFlags::CREATE) { Mode::RUSR | Mode::WUSR } else { Mode::empty() };
    openat2(from, path, flags | OFlags::CLOEXEC, mode, ResolveFlags::NO_SYMLINKS)
}

impl Dir {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(open(CWD, path, OFlags::PATH | OFlags::DIRECTORY)?))
    }

    /// Opens the directory at `path`. Whatever is missing on the way, or is no directory, is made one.
    pub fn make(path: &Path) -> io::Result<Self> {
        let missing = match Self::open(path) {
            Ok(dir) => return Ok(dir),
            Err(missing) => missing,
        };
        let (Some(parent), Some(Component::Normal(name))) = (path.parent(), path.components().next_back())
        else {
            return Err(missing);
        };
        let parent = Self::make(parent)?;
        // `unlinkat` leaves a directory alone, which another guard may have made just now.
        let _ = rustix::fs::unlinkat(&parent, name, rustix::fs::AtFlags::empty());
        match rustix::fs::mkdirat(&parent, name, 0o755.into()) {
            Ok(()) | Err(Errno::EXIST) => {
                Ok(Self(open(&parent, name.as_ref(), OFlags::PATH | OFlags::DIRECTORY)?))
            }
            Err(why) => Err(why.into()),
        }
    }

    /// A path to `name` in this very directory, wherever it has been moved. It needs `/proc`.
    fn path_to(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new("/proc/self/fd").join(self.0.as_raw_fd().to_string()).join(name)
    }

    /// For a mount to go on. An empty file is made if there is none.
    pub fn file_to_cover(&self, name: &OsStr) -> io::Result<OwnedFd> {
        let opened = open(self, name.as_ref(), OFlags::PATH).or_else(|_| {
            let _ = rustix::fs::unlinkat(self, name, rustix::fs::AtFlags::empty());
            open(self, name.as_ref(), OFlags::CREATE | OFlags::RDONLY)
        });
        Ok(opened?)
    }

    /// `original` is the person's, and may be large.
    pub fn copy_in(&self, original: &Path, name: &OsStr) -> io::Result<()> {
        let mut aside = tempfile::NamedTempFile::new_in(self.path_to(""))?;
        io::copy(&mut File::open(original)?, aside.as_file_mut())?;
        Ok(aside.into_temp_path().persist(self.path_to(name))?)
    }

    /// Gives the owner back the rights that the agent may have taken away.
    pub fn unlock(&self) -> io::Result<()> {
        let own = self.path_to("").components().collect::<PathBuf>();
        let mode = fs::metadata(&own)?.permissions().mode();
        if mode & 0o700 == 0o700 {
            Ok(())
        } else {
            fs::set_permissions(own, Permissions::from_mode(mode | 0o700))
        }
    }

    fn read(&self, name: &OsStr) -> Option<Entry> {
        let file = match open(self, name.as_ref(), OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY) {
            Ok(file) => File::from(file),
            Err(Errno::NOENT) => return None,
            Err(_) => return Some(self.path_to(name).read_link().map_or(Entry::Other, Entry::Link)),
        };
        let read = || {
            let about = file.metadata().ok().filter(|about| about.is_file() && about.len() <= LARGEST)?;
            let mut content = Vec::new();
            (&file).take(LARGEST).read_to_end(&mut content).ok()?;
            Some(Entry::File { content, mode: about.permissions().mode() & 0o777 })
        };
        Some(read().unwrap_or(Entry::Other))
    }

    fn remove(&self, name: &OsStr) -> io::Result<()> {
        let path = self.path_to(name);
        match path.symlink_metadata() {
            // The standard library follows no link on its way down.
            Ok(found) if found.is_dir() => fs::remove_dir_all(&path).or_else(|_| {
                Self(open(self, name.as_ref(), OFlags::PATH | OFlags::DIRECTORY)?).empty()?;
                fs::remove_dir(&path)
            }),
            Ok(_) => fs::remove_file(path),
            Err(_) => Ok(()),
        }
    }

    fn empty(&self) -> io::Result<()> {
        self.unlock()?;
        fs::read_dir(self.path_to(""))?.try_for_each(|entry| self.remove(&entry?.file_name()))
    }

    fn write(&self, name: &OsStr, entry: &Entry) -> io::Result<()> {
        let (dir, path) = (self.path_to(""), self.path_to(name));
        let aside = match entry {
            Entry::File { content, mode } => {
                let mut aside = tempfile::NamedTempFile::new_in(dir)?;
                aside.write_all(content)?;
                aside.as_file().set_permissions(Permissions::from_mode(*mode))?;
                aside.into_temp_path()
            }
            Entry::Link(target) => {
                tempfile::Builder::new().make_in(dir, |path| symlink(target, path))?.into_temp_path()
            }
            Entry::Other => return Ok(()),
        };
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            self.remove(name)?;
        }
        Ok(aside.persist(path)?)
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput.into())
}

impl Entry {
    pub fn private(content: impl Into<Vec<u8>>) -> Self {
        Self::File { content: content.into(), mode: 0o600 }
    }

    /// `None` if nothing is there, or only by way of a link.
    pub fn at(path: &Path) -> Option<Self> {
        let (dir, name) = split(path).ok()?;
        Dir::open(dir).ok()?.read(name)
    }

    pub fn content(&self) -> Option<&[u8]> {
        match self {
            Self::File { content, .. } => Some(content),
            _ => None,
        }
    }

    /// Takes the place of whatever is at `path`, in one step.
    pub fn put_at(&self, path: &Path) -> io::Result<()> {
        let (dir, name) = split(path)?;
        let dir = Dir::make(dir)?;
        dir.unlock().and_then(|()| dir.write(name, self))
    }

    pub fn remove(path: &Path) -> io::Result<()> {
        let (dir, name) = split(path)?;
        match Dir::open(dir) {
            Ok(dir) => dir.unlock().and_then(|()| dir.remove(name)),
            Err(_) => Ok(()),
        }
    }
}

/// A directory that the agent has closed is opened again. Going by `.` takes the right to enter it, too.
pub fn listing(dir: &Path) -> Vec<(OsString, fs::FileType)> {
    let may_be_closed = |why: io::Error| match why.kind() {
        io::ErrorKind::PermissionDenied => Dir::open(dir)?.unlock().and_then(|()| fs::read_dir(dir)),
        _ => Err(why),
    };
    let entries = fs::read_dir(dir.join(".")).or_else(may_be_closed).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?))).collect()
}

/// All at or under `top` that is no directory.
pub fn leaves(top: &Path) -> Vec<PathBuf> {
    let Ok(about) = top.symlink_metadata() else { return Vec::new() };
    let (mut pending, mut leaves) = (vec![(top.to_owned(), about.file_type())], Vec::new());
    while let Some((path, kind)) = pending.pop() {
        match kind.is_dir() {
            true => pending.extend(listing(&path).into_iter().map(|(name, kind)| (path.join(name), kind))),
            false => leaves.push(path),
        }
    }
    leaves
}

/// A regular file, by a path that has no link in it.
pub fn open_without_links(path: &Path) -> Option<File> {
    let file = File::from(open(CWD, path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY).ok()?);
    file.metadata().ok()?.is_file().then_some(file)
}

/// Tells a file or a directory from any other that has stood, or will stand, at its path.
pub fn identity(path: &Path) -> Option<String> {
    let about = path.symlink_metadata().ok()?;
    Some(format!("{} {:?}", about.ino(), about.created().ok()?))
}
