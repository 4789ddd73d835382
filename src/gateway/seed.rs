//! Starts a mirror from the workspace's objects, so that only the rest has to be fetched.
//!
//! The agent could have written any of them. So its git runs in a seal, every object is hashed anew, and the refs are
//! the forge's own. All that the agent can add is objects that nothing leads to.

use std::path::Path;
use std::process::Stdio;

use super::borrowed::SealedGuard;
use super::task::sealed_git;
use crate::error::{Code, Context, Result};
use crate::memory_file;
use crate::repo::{Git, RemoteRefs};

/// Makes a bare repository at `dir`, with each of the forge's branches that the workspace has whole.
pub fn seed(git: &Git, dir: &Path, guard: &SealedGuard, remote: &str) -> Result<()> {
    let (agents, forge) = (sealed_git(&guard.person()?, &guard.site)?, RemoteRefs::fetch(git, remote)?);
    let branches: Vec<_> = forge.tips.iter().filter(|(name, _)| name.starts_with("refs/heads/")).collect();
    let asked: String = branches.iter().map(|(_, id)| format!("{id}\n")).collect();
    let answer = agents.text_from(&["cat-file", "--batch-check=%(objectname) %(objecttype)"], &asked)?;
    let has: std::collections::HashSet<&str> =
        answer.lines().filter_map(|line| line.strip_suffix(" commit")).collect();
    let known: Vec<_> = branches.into_iter().filter(|(_, id)| has.contains(id.as_str())).collect();
    let (_, id) =
        known.first().ok_or_else(|| Code::NotFound.because("the workspace has no branch of the forge's"))?;

    let format = format!("--object-format={}", if id.len() == 40 { "sha1" } else { "sha256" });
    git.bytes(&[
        "init".as_ref(),
        "--bare".as_ref(),
        "--quiet".as_ref(),
        "--template=".as_ref(),
        format.as_ref(),
        dir,
    ])?;
    let git = git.with_var("GIT_DIR", dir);
    let tips: String = known.iter().map(|(_, id)| format!("{id}\n")).collect();
    let mut packing =
        agents.command(&["pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"]);
    let mut packing = packing
        .stdin(memory_file::holding(tips.as_bytes())?)
        .stderr(Stdio::null())
        .spawn()
        .context("can't run git")?;
    let pack = packing
        .stdout
        .take()
        .map(std::os::fd::OwnedFd::from)
        .ok_or_else(|| Code::Failed.because("can't run git"))?;
    let taken = git.text_reading(&["index-pack", "--stdin"], pack.into());
    let _ = (packing.kill(), packing.wait());
    taken?;
    // A shallow or a partial clone lacks objects, and so does a liar's.
    git.text_from(&["rev-list", "--objects", "--quiet", "--stdin"], &tips)?;
    let updates: String = known.iter().map(|(name, id)| format!("create {name} {id}\n")).collect();
    git.text_from(&["update-ref", "--stdin"], &updates).map(drop)
}
