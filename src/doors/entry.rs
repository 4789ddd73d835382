//! Which door this process is, going by the path that it was started from.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Gated, Guard, Scene, git, layout, real, shim, sign};
use crate::classify::{catalogue, forge};
use crate::error::Code;
use crate::route::ssh;

/// A shim, a hook or the stand-in for ssh. Called by any other path, this program is the command line.
pub struct Entry {
    path: PathBuf,
    guard: crate::error::Result<Guard>,
}

/// The path that `execve` was given. Unlike `argv[0]`, the caller can't make it up.
#[expect(unsafe_code, reason = "reads the auxiliary vector")]
fn started_as() -> PathBuf {
    // SAFETY: the kernel always sets AT_EXECFN to a string that lives as long as the process.
    let path = unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const libc::c_char) };
    OsStr::from_bytes(path.to_bytes()).into()
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

impl Entry {
    pub fn of_this_process() -> Option<Self> {
        // Someone's own link to a shim stands for that shim, whatever it is called.
        let path =
            real::links_from(started_as()).take_while(|path| name_of(path) != layout::BINARY).last()?;
        let name = name_of(&path);
        let is_a_tool =
            || name == "git" || forge::Cli::named(name).is_some() || catalogue::builtin(name).is_some();
        let in_a_guard = |guard: &Guard| {
            guard.dir().zip(path.canonicalize().ok()).is_some_and(|(dir, real)| real.starts_with(dir))
        };
        let guard = match Guard::find() {
            Ok(Some(guard))
                if guard.dir().is_some_and(|dir| path.starts_with(dir))
                    || is_a_tool()
                    || in_a_guard(&guard) =>
            {
                Ok(guard)
            }
            Ok(None) if is_a_tool() => {
                Err(Code::BadConfig.because(format_args!("{} is a shim, but of no guard", path.display())))
            }
            Ok(_) => return None,
            Err(broken) => Err(broken),
        };
        Some(Self { path, guard })
    }

    /// Returns only if the real tool didn't take this process over.
    pub fn enter(self, args: &[OsString]) -> u8 {
        self.open(args).unwrap_or_else(super::tell)
    }

    fn open(self, args: &[OsString]) -> Gated<u8> {
        let guard = self.guard?;
        let (name, dir) = (name_of(&self.path), self.path.parent().unwrap_or(Path::new("")));
        match (name_of(dir), dir.parent().map(name_of)) {
            (layout::HOOKS | layout::PUSH_HOOK, _) => {
                let scene = Scene::with_programs(&guard, git::Programs::of_parent(&guard));
                if name == "pre-push" {
                    git::pre_push::as_hook(&scene, args)
                } else {
                    Ok(git::pass_on(&scene, name, args))
                }
            }
            (ssh::DIR, _) if name == ssh::NAME => {
                Ok(ssh::stand_in(|| git::Programs::of_parent(&guard).asking(), || guard.client(), args))
            }
            (ssh::DIR, _) if name == ssh::RECEIVE_PACK => Ok(ssh::receive_pack(args)),
            (sign::DIR, _) => sign::stand_in(&guard, name, args),
            (_, Some(layout::EXEC)) => git::nested(&guard, dir, name, args),
            _ => shim::shim(&guard, name, args),
        }
    }
}
