//! Where a sweep puts the agent's hooks and settings, so that they go on working in its seal.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;

use std::path::{Path, PathBuf};

use super::config::{Setting, with_settings};
use crate::error::{Context, Result};
use crate::files::entries;
use crate::repo::{Git, in_repository};
use crate::seal::dir::{Entry, identity};
use crate::seal::layout::short_name;
use crate::wire::Site;

/// Where the seal shows [`dir`].
pub const SHOWN_AT: &str = "/.ceiling/git";
/// The agent's global config includes it, and it includes each repository's.
pub const INDEX: &str = "index";
/// In a repository's directory: says which it is.
const NAME: &str = "repository";

/// The agent can write it.
pub fn dir(site: &Site) -> PathBuf {
    site.dir.join("git")
}

/// A repository that is cloned anew in the same place has another name.
fn name_of(git_dir: &Path) -> String {
    short_name(&git_dir.join(identity(git_dir).unwrap_or_default()))
}

pub struct Aside<'a> {
    site: &'a Site,
    git_dir: &'a Path,
}

impl<'a> Aside<'a> {
    pub fn of(site: &'a Site, git_dir: &'a Path) -> Self {
        Self { site, git_dir }
    }

    fn path(&self, name: &str) -> PathBuf {
        dir(self.site).join(name_of(self.git_dir)).join(name)
    }

    pub fn hooks(&self) -> PathBuf {
        self.path("hooks")
    }

    /// `name` starts with `hooks`.
    pub fn put_hook(&self, git: &Git, name: &Path, hook: &Entry) -> Result<()> {
        hook.put_at(&self.path("").join(name)).context("can't set a hook aside")?;
        let inside = format!("{SHOWN_AT}/{}/hooks", name_of(self.git_dir));
        let setting = ("core.hookspath".to_owned(), inside);
        self.put_settings(git, &BTreeSet::from([&setting.0]), std::slice::from_ref(&setting))
    }

    pub fn put_settings(&self, git: &Git, keys: &BTreeSet<&String>, settings: &[Setting]) -> Result<()> {
        let before = Entry::at(&self.path("config"));
        let edited =
            with_settings(git, before.as_ref().and_then(Entry::content).unwrap_or_default(), keys, settings);
        let text = edited.or_else(|_| with_settings(git, b"", keys, settings))?;
        Entry::private(text).put_at(&self.path("config")).context("can't set a setting aside")?;
        Entry::private(self.git_dir.as_os_str().as_bytes())
            .put_at(&self.path(NAME))
            .context("can't set a setting aside")?;
        write_index(self.site)
    }
}

/// What was set aside from a repository that has gone must not apply to the next one in its place.
pub fn write_index(site: &Site) -> Result<()> {
    let mut index = String::new();
    for own in entries(&dir(site)).collect::<BTreeSet<_>>() {
        let Some(Entry::File { content, .. }) = Entry::at(&own.join(NAME)) else { continue };
        let git_dir = Path::new(std::ffi::OsStr::from_bytes(&content));
        if !git_dir.exists() || !own.ends_with(name_of(git_dir)) {
            Entry::remove(&own).context(own.display())?;
            continue;
        }
        index += &in_repository(
            git_dir,
            &format!("{}/config", own.file_name().unwrap_or_default().to_string_lossy()),
        );
    }
    let (path, index) = (dir(site).join(INDEX), Entry::private(index));
    match Entry::at(&path).unwrap_or(Entry::private("")) == index {
        true => Ok(()),
        false => index.put_at(&path).context(path.display()),
    }
}
