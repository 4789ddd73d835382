//! Git checks the paths that go into an index, and trusts those that it reads from one. With `..` in a path it
//! writes outside the checkout, or takes any directory for a submodule.

use std::path::Path;

use crate::error::{Code, Result};
use crate::repo::Git;
use crate::seal::enter::within;
use crate::seal::person::Person;
use crate::seal::site::walls_for_git;
use crate::seal::walls::What;
use crate::wire::Site;

/// Exit statuses that no error has.
const LEAD_OUTSIDE: u8 = 3;
const UNREAD: u8 = 4;

pub enum Paths {
    StayInside,
    LeadOutside,
    /// Git fails in this repository, which a later agent could mend.
    Unread,
}

/// The real git reads them, in a seal.
pub fn paths(person: &Person, site: &Site, git_dir: &Path) -> Result<Paths> {
    let (mut walls, git) = walls_for_git(person, site);
    site.writable.iter().for_each(|dir| walls.add(dir, What::ReadOnly(dir.clone())));
    walls.cwd = "/".into();
    let plain = Git::isolated(git).with_var("GIT_NO_LAZY_FETCH", "1");
    let git = plain.with_var("GIT_DIR", git_dir).with_config("core.fsmonitor", "false");
    let status = within(&walls, || match git.bytes(&["--work-tree=/", "ls-files", "-z"]) {
        Ok(listed) if listed.split(|&byte| byte == 0).any(leaves_the_checkout) => Ok(LEAD_OUTSIDE),
        Ok(_) => Ok(0),
        Err(_) => plain.bytes(&["--version"]).map(|_| UNREAD),
    })?;
    match status {
        0 => Ok(Paths::StayInside),
        LEAD_OUTSIDE => Ok(Paths::LeadOutside),
        UNREAD => Ok(Paths::Unread),
        _ => Err(Code::Failed.because("can't run git in a seal")),
    }
}

fn leaves_the_checkout(path: &[u8]) -> bool {
    let mut parts = path.split(|&byte| byte == b'/');
    path.starts_with(b"/") || parts.any(|part| part == b".." || part.eq_ignore_ascii_case(b".git"))
}
