//! Tries the shims and the pre-push hook.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::finding::{Finding, fails, holds, warns};
use crate::doors::pre_push::{PROBE, PROBE_ANSWER};
use crate::doors::real::{self, Real};
use crate::doors::{Guard, layout};
use crate::error::{Context, Result};
use crate::repo::Git;
use crate::setup;

fn way_in(guard: &Guard, dir: &Path) -> String {
    match dir.join(layout::ENV) {
        env if env.exists() && guard.manifest.owner.is_some() => format!("Run `. {}`", env.display()),
        _ => "Start the guard again".into(),
    }
}

/// The gated tools that this PATH finds ahead of their shims.
fn ahead_of_shims(guard: &Guard, path: &OsStr) -> Result<String> {
    let mut names = guard.gated_programs()?;
    names.retain(|name| {
        guard.shim_path(name).exists()
            && real::on_path(name, path).next().is_some_and(|first| !real::is_shim(&first.path))
    });
    Ok(Vec::from_iter(names).join(", "))
}

pub(super) fn shell(guard: &Guard, dir: &Path) -> Result<Finding> {
    match &*ahead_of_shims(guard, &real::search_path())? {
        "" => holds("the shims come first on PATH"),
        names => fails(
            format_args!("PATH finds the real {names} first"),
            format_args!("{}, and put nothing ahead of its shims.", way_in(guard, dir)),
        ),
    }
}

pub(super) fn login_shell(guard: &Guard, _: &Path) -> Result<Finding> {
    let is_known = |shell: &OsString| ["bash", "zsh"].iter().any(|name| Path::new(shell).ends_with(name));
    let shell = std::env::var_os("SHELL")
        .filter(is_known)
        .or_else(|| Some(Real::first("bash")?.path.into()))
        .unwrap_or("sh".into());
    let said = Command::new(&shell).args(["-lc", r#"printf '\0%s\0' "$PATH""#]).stdin(Stdio::null()).output();
    let said = said.context(shell.display())?.stdout;
    let Some(path) = said.rsplit(|&byte| byte == 0).nth(1) else {
        return fails(format_args!("{} -l ran no command", shell.display()), "Mend its login files.");
    };
    match &*ahead_of_shims(guard, OsStr::from_bytes(path))? {
        "" => holds(format_args!("the shims come first in {} -l", shell.display())),
        names => fails(
            format_args!("{} -l finds the real {names} first", shell.display()),
            "Keep BASH_ENV and ZDOTDIR as the guard sets them, or install it with --system.",
        ),
    }
}

pub(super) fn shims(guard: &Guard, _: &Path) -> Result<Finding> {
    let mut missing = guard.gated_programs()?;
    missing.retain(|name| Real::first(name).is_some() && !guard.shim_path(name).exists());
    match &*Vec::from_iter(missing).join(", ") {
        "" => holds("every gated tool on PATH has one"),
        names => fails(
            format_args!("no shim for {names}"),
            "Run `ceiling install` again, or start the guard again.",
        ),
    }
}

/// A dry run to an empty repository, which our hook stops before it asks anyone or chains to anything.
pub(super) fn pre_push_hook(guard: &Guard, dir: &Path) -> Result<Finding> {
    let git =
        Real::first("git").map(|real| Git { vars: vec![Real::without_shims("git")], ..Git::new(real.path) });
    let hooks = git.as_ref().and_then(|git| git.text(&["rev-parse", "--git-path", "hooks"]).ok());
    let Some((git, hooks)) = git.zip(hooks) else {
        return warns(
            "not tried: git finds no repository here",
            "Run `ceiling doctor` in the agent's checkout.",
        );
    };
    let fix = format!("{}, or attach the hook with `ceiling install --repo`.", way_in(guard, dir));
    let hook = Path::new(&hooks).join("pre-push");
    if !real::is_shim(&hook) && !setup::is_repo_hook(&hook) {
        return fails(format_args!("git would look for {}, which is not the guard's", hook.display()), fix);
    }
    let tmp = tempfile::tempdir().context("can't create a directory in TMPDIR")?;
    let probe = tmp.path().join(PROBE).display().to_string();
    let format = git.text(&["rev-parse", "--show-object-format"])?;
    git.text(&["init", "--bare", "--template=", "--object-format", &format, &probe])?;
    let push = [
        "-c",
        "protocol.file.allow=always",
        "push",
        "--dry-run",
        "--recurse-submodules=no",
        &probe,
        ":refs/heads/probe",
    ];
    if String::from_utf8_lossy(&git.start(&push).output()?.stderr).contains(PROBE_ANSWER) {
        holds(format_args!("it fires for {}", git.program.display()))
    } else {
        fails(format_args!("{} did not fire", hook.display()), fix)
    }
}
