//! The user that an agent runs as. A static binary has no NSS, so this reads the files in /etc.

use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::process::{Gid, Uid};
use rustix::thread;

use crate::config::{Home, PERMISSIONS_FILE, POLICY_FILE};
use crate::error::{Code, Context, Result};

pub struct User {
    name: String,
    pub(super) uid: u32,
    gid: u32,
    groups: Vec<Gid>,
    pub(super) home: PathBuf,
}

fn rows<T>(file: &str, read: impl Fn(&[&str]) -> Option<T>) -> Vec<T> {
    let bytes = fs::read(file).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(|line| read(&line.split(':').collect::<Vec<_>>()))
        .collect()
}

/// To the kernel, the highest id means "leave it as it is".
fn id(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&id| id != u32::MAX)
}

impl User {
    pub(super) fn all() -> Vec<Self> {
        rows("/etc/passwd", |row| {
            let &[name, _, uid, gid, _, home, ..] = row else { return None };
            Some(Self {
                name: name.into(),
                uid: id(uid)?,
                gid: id(gid)?,
                groups: Vec::new(),
                home: home.into(),
            })
        })
    }

    /// By name or uid. A uid that has no entry gets the group of the same number.
    pub fn to_run_as(who: &str) -> Result<Self> {
        if !rustix::process::geteuid().is_root() {
            return Err(Code::Forbidden.because("only root can run a command as another user"));
        }
        let bare = |uid| Self { name: who.into(), uid, gid: uid, groups: Vec::new(), home: "/".into() };
        let user = Self::all().into_iter().find(|user| user.name == who || Some(user.uid) == id(who));
        let user = user.or_else(|| id(who).map(bare)).ok_or_else(|| {
            Code::Invalid.because(format_args!("/etc/passwd has no user `{who}`")).hint("Give its uid.")
        })?;
        if user.uid == 0 {
            return Err(Code::Invalid.because("--user names root, whom nothing can be kept from"));
        }
        let groups = rows("/etc/group", |row| {
            let &[_, _, gid, members] = row else { return None };
            id(gid).filter(|_| members.split(',').any(|member| member == user.name))
        });
        Ok(Self { groups: groups.into_iter().chain([user.gid]).map(Gid::from_raw).collect(), ..user })
    }

    /// Makes only system calls, so it is safe between `fork` and `exec`.
    pub(super) fn assume(&self) -> io::Result<()> {
        let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
        thread::set_thread_groups(&self.groups)?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        Ok(thread::set_thread_res_uid(uid, uid, uid)?)
    }

    pub(super) fn variables(&self) -> Vec<(OsString, Option<OsString>)> {
        let set =
            [("HOME", self.home.as_os_str()), ("USER", self.name.as_ref()), ("LOGNAME", self.name.as_ref())];
        let roots_own = [
            "XDG_CONFIG_HOME",
            "XDG_CACHE_HOME",
            "XDG_DATA_HOME",
            "XDG_STATE_HOME",
            "XDG_RUNTIME_DIR",
            "SSH_AUTH_SOCK",
        ];
        let set = set.into_iter().map(|(name, value)| (name.into(), Some(value.into())));
        set.chain(roots_own.map(|name| (name.into(), None))).collect()
    }

    pub(super) fn give(&self, path: &Path) -> Result<()> {
        chown(path, Some(self.uid), Some(self.gid)).context(path.display())
    }

    pub(super) fn let_read(&self, file: &Path) -> Result<()> {
        fs::set_permissions(file, fs::Permissions::from_mode(0o400)).context(file.display())?;
        self.give(file)
    }

    /// Closes the owner's files to other users, and fails if this one owns any of them.
    pub(super) fn keep_out_of(&self, home: &Home) -> Result<()> {
        let files = [home.private(), home.config.join(POLICY_FILE), home.config.join(PERMISSIONS_FILE)];
        for path in [&home.config, &home.state].into_iter().chain(&files) {
            let Ok(found) = path.metadata() else { continue };
            if found.uid() == self.uid {
                return Err(Code::BadConfig
                    .because(format_args!("{} belongs to {}, the agent's user", path.display(), self.name))
                    .hint("Set CEILING_HOME to a directory of root's."));
            }
            if files.contains(path) && found.mode() & 0o077 != 0 {
                fs::set_permissions(path, fs::Permissions::from_mode(found.mode() & 0o700))
                    .context(path.display())?;
            }
        }
        Ok(())
    }
}
