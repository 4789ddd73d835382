//! Git checks the paths that go into an index, and trusts those that it reads from one. With `..` in a path it
//! writes outside the checkout, or takes any directory for a submodule.

use std::path::Path;

use crate::error::Result;
use crate::repo::Git;
use crate::seal::enter::within;
use crate::seal::person::Person;
use crate::seal::site::walls_for_git;
use crate::seal::walls::What;
use crate::wire::Site;

/// The real git reads it, in a seal. One that it can't read leads the person's git nowhere either.
pub fn leads_outside(person: &Person, site: &Site, git_dir: &Path) -> Result<bool> {
    let (mut walls, git) = walls_for_git(person, site);
    site.writable.iter().for_each(|dir| walls.add(dir, What::ReadOnly(dir.clone())));
    walls.cwd = "/".into();
    let git = Git::isolated(git).with_var("GIT_DIR", git_dir).with_var("GIT_NO_LAZY_FETCH", "1");
    let status = within(&walls, || {
        let listed =
            git.start(&["-c", "core.fsmonitor=false", "--work-tree=/", "ls-files", "-z"]).output()?.stdout;
        Ok(if listed.split(|&byte| byte == 0).any(leaves_the_checkout) { FOUND } else { 0 })
    })?;
    Ok(status == FOUND)
}

const FOUND: u8 = 3;

fn leaves_the_checkout(path: &[u8]) -> bool {
    let mut parts = path.split(|&byte| byte == b'/');
    path.starts_with(b"/") || parts.any(|part| part == b".." || part.eq_ignore_ascii_case(b".git"))
}
