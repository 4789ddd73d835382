//! Git checks the paths that go into an index, and trusts those that it reads from one. With `..` in a path it
//! writes outside the checkout, or takes any directory for a submodule.

use std::os::unix::fs::symlink;
use std::path::Path;

use super::survey::index_parts;
use crate::error::{Code, Context, Result};
use crate::repo::{Git, pointed_to};
use crate::seal::enter::within;
use crate::seal::person::Person;
use crate::seal::site::walls_for_git;
use crate::seal::system::OWN_DIR;
use crate::seal::walls::What;
use crate::wire::Site;

/// Exit statuses that no error has.
const LEAD_OUTSIDE: u8 = 3;
const UNREAD: u8 = 4;

pub enum Paths {
    StayInside,
    LeadOutside,
    /// Git can't read it now. A later agent could supply what is missing.
    Unread,
}

/// The real git reads them, in a seal.
pub fn paths(person: &Person, site: &Site, git_dir: &Path) -> Result<Paths> {
    let (mut walls, git) = walls_for_git(person, site);
    site.writable.iter().for_each(|dir| walls.add(dir, What::ReadOnly(dir.clone())));
    walls.cwd = "/".into();
    walls.add(OWN_DIR, What::Scratch);
    let git = Git::isolated(git).with_var("GIT_NO_LAZY_FETCH", "1").with_config("core.fsmonitor", "false");
    let status = within(&walls, || {
        let listed = match list(&git.with_var("GIT_DIR", git_dir)) {
            Ok(listed) => listed,
            // The fault may be the repository's, as where its config names a path in a home that isn't here.
            Err(_) => match apart_from_its_repository(&git, git_dir).and_then(|git| list(&git)) {
                Ok(listed) => listed,
                Err(_) => return git.bytes(&["--version"]).map(|_| UNREAD),
            },
        };
        Ok(if listed.split(|&byte| byte == 0).any(leaves_the_checkout) { LEAD_OUTSIDE } else { 0 })
    })?;
    match status {
        0 => Ok(Paths::StayInside),
        LEAD_OUTSIDE => Ok(Paths::LeadOutside),
        UNREAD => Ok(Paths::Unread),
        _ => Err(Code::Failed.because("can't run git in a seal")),
    }
}

fn list(git: &Git) -> Result<Vec<u8>> {
    git.bytes(&["--work-tree=/", "ls-files", "-z"])
}

/// A git that has the index and the objects of `git_dir`, and nothing else of it.
fn apart_from_its_repository(git: &Git, git_dir: &Path) -> Result<Git> {
    let common_dir = pointed_to(&git_dir.join("commondir"), "").unwrap_or(git_dir.into());
    let config = common_dir.join("config");
    let format = git.text(&[
        "config".as_ref(),
        "--file".as_ref(),
        config.as_path(),
        "extensions.objectFormat".as_ref(),
    ]);
    let format = if format.is_ok_and(|format| format == "sha256") { "sha256" } else { "sha1" };
    git.bytes(&["init", "--quiet", "--bare", "--template=", "--object-format", format, OWN_DIR])?;
    for part in index_parts(git_dir) {
        symlink(&part, Path::new(OWN_DIR).join(part.file_name().unwrap_or_default()))
            .context(part.display())?;
    }
    Ok(git.with_var("GIT_DIR", OWN_DIR).with_var("GIT_OBJECT_DIRECTORY", common_dir.join("objects")))
}

fn leaves_the_checkout(path: &[u8]) -> bool {
    let mut parts = path.split(|&byte| byte == b'/');
    path.starts_with(b"/") || parts.any(|part| part == b".." || part.eq_ignore_ascii_case(b".git"))
}
