//! Attaches the pre-push hook to a repository, so that it needs no environment, and takes it off again.
//!
//! It goes in the repository's hooks directory. If `core.hooksPath` is set, that directory may be tracked, shared or
//! different in each worktree, so an include names one of ours instead, whose hooks chain to it.

use std::fs;
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};

use super::shells::quote;
use super::{replace, write};
use crate::doors::git::{HOOK_NAMES, pre_push::CHECKED_VAR};
use crate::doors::layout;
use crate::doors::real::Real;
use crate::error::{Code, Context, Result};
use crate::repo::Git;

const HEADER: &str = "#!/bin/sh\n# Made by `ceiling install`. `ceiling uninstall` puts back what was here.\n";
/// Beside `hooks`, with links to all that is there: a hook goes by its own name, and finds its neighbours by `$0`.
const KEPT: &str = "hooks-before-ceiling";
const OURS: &str = "hooks-of-ceiling";
/// The condition always holds. It gets the include a section of its own, after `[core]`.
const INCLUDE: &str = "includeIf.gitdir:/**.path";
const INCLUDED: &str = "hooks-of-ceiling/config";
/// Hooks that change what git does just by existing.
const ONLY_IF_PRESENT: [&str; 2] = ["push-to-checkout", "proc-receive"];

pub fn is_ours(hook: &Path) -> bool {
    crate::config::read_text(hook).is_ok_and(|text| text.is_some_and(|text| text.starts_with(HEADER)))
}

pub(super) struct Repository {
    git: Git,
    pub top: PathBuf,
    common: PathBuf,
}

impl Repository {
    pub fn at(path: &Path) -> Result<Self> {
        let real = Real::first("git").ok_or_else(|| Code::NotFound.because("git is not on PATH"))?;
        let git = Git {
            // The checkout is the agent's. Nothing that is asked here runs a program from its config.
            globals: vec!["-c".into(), "safe.directory=*".into(), "-C".into(), path.into()],
            vars: ["GIT_CONFIG_PARAMETERS", "GIT_DIR", "GIT_WORK_TREE"]
                .map(|name| (name.into(), None))
                .into(),
            ..Git::new(real.path)
        };
        let ask = |what| git.text(&["rev-parse", "--path-format=absolute", what]).map(PathBuf::from);
        let common = ask("--git-common-dir").or_code(Code::Invalid, path.display())?;
        Ok(Self { top: ask("--show-toplevel").unwrap_or_else(|_| common.clone()), common, git })
    }

    pub fn attach(&self, guard: &Path) -> Result<()> {
        let (hooks, kept, ours) = (self.common.join("hooks"), self.common.join(KEPT), self.common.join(OURS));
        let set =
            self.git.text(&["config", "--type=path", "--get-all", "core.hooksPath"]).unwrap_or_default();
        if set.is_empty() && !hooks.is_symlink() {
            let hook = self.own_dir(&hooks)?.join("pre-push");
            if hook.symlink_metadata().is_ok() && !is_ours(&hook) {
                self.own_dir(&kept)?;
                for entry in fs::read_dir(&hooks).context(hooks.display())?.flatten() {
                    let _ =
                        symlink(Path::new("../hooks").join(entry.file_name()), kept.join(entry.file_name()));
                }
                let aside = kept.join("pre-push");
                fs::remove_file(&aside)
                    .and_then(|()| fs::hard_link(&hook, &aside))
                    .context(aside.display())?;
            }
            let find = format!("dir=$(dirname \"$0\")/../{KEPT}\n");
            return replace(&hook, script(guard, "pre-push", &find).as_bytes(), 0o755);
        }

        self.own_dir(&ours)?;
        let find = format!(
            "dir=$(git config --type=path --get-all core.hooksPath | grep -vF -e {OURS} -e {} | tail -n 1)\n\
             [ -n \"$dir\" ] || dir=$(git rev-parse --git-common-dir)/hooks\n",
            quote(guard.join(layout::HOOKS))
        );
        let theirs = set.lines().rfind(|dir| !dir.ends_with(OURS)).map_or(hooks, |dir| self.top.join(dir));
        for name in HOOK_NAMES.iter().chain(ONLY_IF_PRESENT.iter().filter(|name| theirs.join(name).exists()))
        {
            replace(&ours.join(name), script(guard, name, &find).as_bytes(), 0o755)?;
        }
        let value = ours.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        write(&self.common.join(INCLUDED), format!("[core]\n\thooksPath = \"{value}\"\n"))?;
        self.configure(&["--replace-all", INCLUDE, INCLUDED, OURS])
    }

    pub fn detach(&self) -> Result<()> {
        let (kept, ours) = (self.common.join(KEPT), self.common.join(OURS));
        let (hook, aside) = (self.common.join("hooks/pre-push"), kept.join("pre-push"));
        if is_ours(&hook) {
            let was_there = aside.symlink_metadata().is_ok() && !kept.is_symlink();
            if was_there { fs::rename(&aside, &hook) } else { fs::remove_file(&hook) }
                .context(hook.display())?;
        }
        if self.git.text(&["config", "--local", "--get", INCLUDE, OURS]).is_ok() {
            self.configure(&["--unset-all", INCLUDE, OURS])?;
        }
        // A kept hook stays if something else has taken the place that it came from.
        let done = [ours].into_iter().chain(aside.symlink_metadata().is_err().then_some(kept));
        done.filter(|dir| dir.exists()).try_for_each(|dir| fs::remove_dir_all(&dir).context(dir.display()))
    }

    /// Git replaces the file, which must stay its owner's.
    fn configure(&self, change: &[&str]) -> Result<()> {
        let file = self.common.join("config");
        let before = not_a_link(&file)?;
        self.git.text(&[&["config", "--local"], change].concat())?;
        lchown(&file, Some(before.uid()), Some(before.gid())).context(file.display())
    }

    /// Creates a directory for whoever owns the repository.
    fn own_dir<'a>(&self, dir: &'a Path) -> Result<&'a Path> {
        if dir.symlink_metadata().is_err() {
            let owner = self.common.metadata().context(self.common.display())?;
            fs::create_dir(dir)
                .and_then(|()| lchown(dir, Some(owner.uid()), Some(owner.gid())))
                .context(dir.display())?;
        }
        not_a_link(dir).map(|_| dir)
    }
}

/// A link that the agent left could send root's writes anywhere.
fn not_a_link(path: &Path) -> Result<fs::Metadata> {
    let found = path.symlink_metadata().context(path.display())?;
    if found.is_symlink() {
        return Err(Code::BadConfig
            .because(format_args!("{} is a link, which could lead out of the repository", path.display())));
    }
    Ok(found)
}

/// `find` sets `dir` to where the repository's own hooks are.
fn script(guard: &Path, name: &str, find: &str) -> String {
    let own = format!("{find}[ -x \"$dir/{name}\" ] || exit 0\n");
    if name != "pre-push" {
        return format!("{HEADER}{own}exec \"$dir/{name}\" \"$@\"\n");
    }
    format!(
        "{HEADER}input=$(cat; echo .)\nprintf %s \"${{input%.}}\" | {} hook pre-push \"$@\" || exit\n\
         {own}printf %s \"${{input%.}}\" | {CHECKED_VAR}=$PPID \"$dir/{name}\" \"$@\"\n",
        quote(guard.join(layout::BINARY))
    )
}
