//! The variables that put the stand-in in front of the person's ssh.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::environment::{Variables, set};
use crate::route::names::AUTH_VAR;
use crate::route::names::SSH_COMMAND_VAR;

/// The directory of a guard that has the stand-in. It is not on PATH.
pub const DIR: &str = "route";
/// By this name, git and git-lfs know that it takes OpenSSH's options.
pub const NAME: &str = "ssh";
/// Beside it: the stand-in for a push to a path.
pub const RECEIVE_PACK: &str = "receive-pack";
/// Holds the `GIT_SSH_COMMAND` that the stand-in replaced.
pub const PERSONS_COMMAND_VAR: &str = "CEILING_SSH_COMMAND";

pub fn stand_in_command(guard_dir: &Path) -> String {
    crate::text::quoted(&[guard_dir.join(DIR).join(NAME).to_string_lossy()])
}

pub fn receive_pack_command(guard_dir: &Path) -> String {
    crate::text::quoted(&[guard_dir.join(DIR).join(RECEIVE_PACK).to_string_lossy()])
}

/// No change if `theirs` is the stand-in already, even with options added.
pub fn wrapping(ours: &str, theirs: Option<&OsStr>) -> Variables {
    if theirs.is_some_and(|theirs| theirs.as_bytes().starts_with(ours.as_bytes())) {
        return Vec::new();
    }
    vec![set(SSH_COMMAND_VAR, ours), (PERSONS_COMMAND_VAR.into(), theirs.map(Into::into))]
}

/// For a git whose caller has set an ssh command of its own in a routed guard. It makes no system call.
pub fn wrapping_again(guard_dir: &Path) -> Variables {
    if std::env::var_os(AUTH_VAR).is_none() {
        return Vec::new();
    }
    wrapping(&stand_in_command(guard_dir), std::env::var_os(SSH_COMMAND_VAR).as_deref())
}
