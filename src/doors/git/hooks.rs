//! Attaches the guard's hooks without writing anyone's git config, and finds the repository's own.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::doors::layout;
use crate::environment::{PARAMETERS_VAR, config_parameter};
use crate::error::Result;
use crate::repo::{Git, Snapshot};

/// Every hook that git runs if it exists and doesn't miss if it does nothing.
#[rustfmt::skip]
pub const HOOK_NAMES: &[&str] = &[
    "applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg",
    "commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-receive", "update",
    "post-receive", "post-update", "reference-transaction", "pre-auto-gc", "post-rewrite", "sendemail-validate",
    "post-index-change", "p4-changelist", "p4-prepare-changelist", "p4-post-changelist", "p4-pre-submit",
];

/// `core.hooksPath` as git itself would pass it down.
pub fn parameter(dir: &Path) -> Vec<u8> {
    config_parameter("core.hooksPath", dir)
}

/// The variable that points git at one of the guard's hook directories, or with `None` at neither.
pub fn hooks_var(guard_dir: &Path, hooks: Option<&str>) -> (OsString, Option<OsString>) {
    let mut value = std::env::var_os(PARAMETERS_VAR).unwrap_or_default().into_vec();
    for ours in [layout::HOOKS, layout::PUSH_HOOK].map(|name| parameter(&guard_dir.join(name))) {
        while let Some(at) = value.windows(ours.len()).position(|window| window == ours) {
            value.drain(at..at + ours.len());
        }
    }
    if let Some(name) = hooks {
        value.push(b' ');
        value.extend(parameter(&guard_dir.join(name)));
    }
    let value = Some(value.trim_ascii()).filter(|value| !value.is_empty());
    (PARAMETERS_VAR.into(), value.map(|value| OsStr::from_bytes(value).into()))
}

/// Whether the environment names one of the guard's hook directories last, and its hook can run.
pub fn is_attached(guard_dir: &Path) -> bool {
    let value = std::env::var_os(PARAMETERS_VAR).unwrap_or_default();
    let dirs = [layout::HOOKS, layout::PUSH_HOOK].map(|name| guard_dir.join(name));
    dirs.iter().any(|dir| value.as_bytes().ends_with(&parameter(dir)) && can_run(&dir.join("pre-push")))
}

pub(crate) fn can_run(hook: &Path) -> bool {
    hook.is_file() && rustix::fs::access(hook, Access::EXEC_OK).is_ok()
}

/// As git itself spells it from where a hook runs, since a hook finds its neighbours by `$0`.
pub(crate) fn own_hooks_dir(git: &Git) -> Result<PathBuf> {
    path_from(git, &["rev-parse", "--git-path", "hooks"])
}

fn path_from(git: &Git, question: &[&str]) -> Result<PathBuf> {
    Ok(OsStr::from_bytes(git.bytes(question)?.trim_ascii_end()).into())
}

fn own_hooks_dir_in_full(git: &Git) -> Result<PathBuf> {
    path_from(git, &["rev-parse", "--path-format=absolute", "--git-path", "hooks"])
}

pub(crate) fn has_own_hook(git: &Git, local: &Snapshot, name: &str) -> bool {
    match local.config.get("core.hookspath") {
        None => can_run(&local.location.common_dir.join("hooks").join(name)),
        Some(_) => own_hooks_dir_in_full(git).map_or(true, |dir| can_run(&dir.join(name))),
    }
}

/// A hooks directory outside the git directory counts even when empty: the command may check hooks out into it.
pub(crate) fn has_own_hooks(git: &Git) -> bool {
    own_hooks_dir_in_full(git).map_or(true, |dir| {
        !dir.with_file_name("HEAD").is_file() || HOOK_NAMES.iter().any(|name| can_run(&dir.join(name)))
    })
}
