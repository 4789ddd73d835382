//! Starts the real git so that whatever it starts meets a door too.
//!
//! Git puts its exec-path, which holds a real `git`, first on its children's PATH. So it is given a private
//! one: links to all of the real one's programs, but with the shim as `git`.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::hooks::{has_own_hooks, hooks_var};
use crate::classify::git::{GitCall, HookUse, hook_use};
use crate::doors::real::{Real, hash};
use crate::doors::{Guard, layout};
use crate::process::Launch;
use crate::repo::Git;
use crate::route::ssh;

const EXEC_PATH_VAR: &str = "GIT_EXEC_PATH";
/// In a private exec-path: the link to the real one.
const SOURCE: &str = ".source";
/// The builtins that can have an effect, in their dashed forms too.
const SHIMMED: [&str; 8] =
    ["git", "git-push", "git-send-pack", "git-commit", "git-merge", "git-pull", "git-remote", "git-config"];

pub struct Programs {
    pub real: Real,
    guard_dir: Option<PathBuf>,
    /// `None` if it can't be made. The hook still stands behind every push.
    exec_path: OnceCell<Option<PathBuf>>,
}

fn is_private(exec_path: &Path) -> bool {
    exec_path.join(SOURCE).is_symlink()
}

impl Programs {
    pub fn new(guard: &Guard, real: Real) -> Self {
        Self { real, guard_dir: guard.dir().map(PathBuf::from), exec_path: OnceCell::new() }
    }

    /// The git behind a private exec-path.
    pub fn behind(guard: &Guard, exec_path: &Path) -> Self {
        let source = exec_path.join(SOURCE);
        let real = Real::at(source.read_link().unwrap_or(source).join("git"));
        Self { exec_path: Some(exec_path.into()).into(), ..Self::new(guard, real) }
    }

    /// The git that runs this process as a hook. It has told us its exec-path.
    pub fn of_parent(guard: &Guard) -> Self {
        match std::env::var_os(EXEC_PATH_VAR).map(PathBuf::from).filter(|dir| dir.join("git").exists()) {
            Some(dir) if is_private(&dir) => Self::behind(guard, &dir),
            Some(dir) => Self::new(guard, Real::at(dir.join("git"))),
            None => Self::new(guard, Real::first("git").unwrap_or_else(|| Real::at("git".into()))),
        }
    }

    /// A git to put questions to. It sees the repository's config as it is.
    pub fn asking(&self) -> Git {
        let mut git = Git::new(&self.real.path);
        git.vars.extend(self.guard_dir.as_deref().map(|dir| hooks_var(dir, None)));
        git.vars.extend(self.guard_dir.iter().flat_map(|dir| ssh::wrapping_again(dir)));
        git.vars.push(Real::without_shims("git"));
        git
    }

    pub fn exec_path(&self) -> Option<&Path> {
        self.exec_path
            .get_or_init(|| self.private_exec_path(std::env::var_os(EXEC_PATH_VAR).as_deref()))
            .as_deref()
    }

    pub fn exec_path_has(&self, name: &str) -> bool {
        self.exec_path().is_some_and(|dir| dir.join(name).exists())
    }

    /// Runs a call that has no push of its own.
    pub fn launch(&self, call: &GitCall) -> Launch {
        let hooks = match hook_use(call.subcommand()) {
            HookUse::None => None,
            HookUse::Anything => Some(layout::HOOKS),
            // Chaining starts a process for every hook that git looks for, and a rebase looks for thousands.
            HookUse::OwnHooks if has_own_hooks(&Git { globals: call.globals.clone(), ..self.asking() }) => {
                Some(layout::HOOKS)
            }
            HookUse::OwnHooks => Some(layout::PUSH_HOOK),
        };
        self.launch_with(call.globals.clone(), &call.command, hooks)
    }

    pub fn launch_with(&self, mut args: Vec<OsString>, command: &[OsString], hooks: Option<&str>) -> Launch {
        let prints_a_path = args.iter().any(|arg| arg == "--exec-path");
        for arg in &mut args {
            let chosen = arg.as_bytes().strip_prefix(b"--exec-path=").map(OsStr::from_bytes);
            if let Some(private) = chosen.and_then(|chosen| self.private_exec_path(Some(chosen))) {
                *arg = [OsStr::new("--exec-path"), private.as_os_str()].join(OsStr::new("="));
            }
        }
        args.extend_from_slice(command);
        let launch = self.real.launch(&args).vars(self.guard_dir.as_deref().map(|dir| hooks_var(dir, hooks)));
        let launch = launch.vars(self.guard_dir.iter().flat_map(|dir| ssh::wrapping_again(dir)));
        match self.exec_path() {
            Some(dir) if !prints_a_path => launch.var(EXEC_PATH_VAR, dir),
            _ => launch,
        }
    }

    /// For a hook of a git that was called by its path: what the shim would have given it.
    pub fn cover_children(&self, launch: Launch) -> Launch {
        let inherited = std::env::var_os(EXEC_PATH_VAR);
        let Some(dir) = self.exec_path().filter(|dir| Some(dir.as_os_str()) != inherited.as_deref()) else {
            return launch;
        };
        let path = [dir.as_os_str(), &crate::doors::real::search_path()].join(OsStr::new(":"));
        launch.var(EXEC_PATH_VAR, dir).var("PATH", path)
    }

    /// Finds or makes the private exec-path that stands for `chosen`, or else for this git's own.
    fn private_exec_path(&self, chosen: Option<&OsStr>) -> Option<PathBuf> {
        let chosen = chosen.filter(|dir| !dir.is_empty()).map(Path::new);
        if let Some(private) = chosen.filter(|dir| is_private(dir)) {
            return Some(private.into());
        }
        let guard_dir = self.guard_dir.as_deref()?;
        let name = format!("{:016x}", hash((guard_dir, &self.real.path, self.real.identity, chosen)));
        let in_guard = guard_dir.join(layout::EXEC).join(&name);
        if is_private(&in_guard) {
            return Some(in_guard);
        }
        // An installed guard is read-only, and has one only for the git that it was installed beside.
        let in_cache =
            std::env::home_dir().map(|home| home.join(".cache/ceiling").join(layout::EXEC).join(&name));
        if let Some(cached) = in_cache.as_ref().filter(|dir| is_private(dir)) {
            return Some(cached.clone());
        }
        let source = match chosen {
            Some(dir) => std::path::absolute(dir).ok()?,
            None => self.asking().text(&["--exec-path"]).ok()?.into(),
        };
        [in_guard]
            .into_iter()
            .chain(in_cache)
            .find(|dir| mirror(&source, dir, guard_dir).is_ok() || is_private(dir))
    }
}

/// Made aside and renamed into place, since several shims may start at once.
fn mirror(source: &Path, dir: &Path, guard_dir: &Path) -> io::Result<()> {
    let parent = dir.parent().filter(|_| source.join("git").exists()).ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(parent)?;
    let aside = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .tempdir_in(parent)?;
    for entry in fs::read_dir(source)? {
        let name = entry?.file_name();
        let shimmed = SHIMMED.iter().any(|&shimmed| name == shimmed);
        symlink(
            if shimmed { guard_dir.join(layout::BINARY) } else { source.join(&name) },
            aside.path().join(name),
        )?;
    }
    symlink(source, aside.path().join(SOURCE))?;
    fs::rename(aside.path(), dir)
}
