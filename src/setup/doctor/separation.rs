//! Tries what an agent that is another user must not be able to do.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::finding::{Finding, Health, fails, holds, warns};
use crate::config::{Home, PERMISSIONS_FILE, POLICY_FILE};
use crate::doors::Guard;
use crate::doors::real::Real;
use crate::error::Result;

const SEPARATE: &str = "Seal the agent in, as plain `ceiling run` does, or run it as another user.";

fn may(path: &Path, access: Access) -> bool {
    rustix::fs::access(path, access).is_ok()
}

/// In a sticky directory, only its owner can replace an entry.
fn may_change(path: &Path) -> bool {
    let is_sticky = path.metadata().is_ok_and(|found| found.mode() & 0o1000 != 0);
    may(path, Access::WRITE_OK) && !is_sticky
}

/// Then nothing was meant to be kept from this user, and its reach is only worth a warning.
fn is_this_users(guard: &Guard, dir: &Path) -> bool {
    let me = rustix::process::geteuid();
    guard.manifest.owner.is_none() || me.is_root() || dir.metadata().is_ok_and(|dir| dir.uid() == me.as_raw())
}

pub(super) fn is_whole(guard: &Guard, dir: &Path) -> bool {
    [guards_files, owners_files]
        .iter()
        .all(|check| check(guard, dir).is_ok_and(|found| found.status == Health::Ok))
}

pub(super) fn guards_files(guard: &Guard, dir: &Path) -> Result<Finding> {
    let inside = walkdir::WalkDir::new(dir).into_iter().flatten().map(|entry| entry.path().to_owned());
    let mut paths = inside
        .filter(|path| !path.is_symlink() && (path.is_file() || path.is_dir()))
        .chain(dir.ancestors().map(PathBuf::from));
    match paths.find(|path| may_change(path)) {
        None => holds("this user can't change them"),
        Some(_) if is_this_users(guard, dir) => warns("they are this user's own", SEPARATE),
        // A directory above it lets the guard be moved away, but not edited.
        Some(path) if !path.starts_with(dir) => warns(
            format_args!("this user can rename what is in {}", path.display()),
            "Keep the guard under directories of root's.",
        ),
        Some(path) => fails(
            format_args!("this user can change {}", path.display()),
            "Install the guard as root, and run the agent as another user.",
        ),
    }
}

pub(super) fn owners_files(guard: &Guard, dir: &Path) -> Result<Finding> {
    let Some(owner) = guard.manifest.owner.as_ref().filter(|_| !is_this_users(guard, dir)) else {
        return warns("this user can reach the store and the policy, if they are on this machine", SEPARATE);
    };
    let homes = [owner.clone()].into_iter().chain(Home::locate().ok().filter(|home| home.lock().exists()));
    for home in homes {
        let private = [home.private().join("store.db"), home.people_socket()];
        let policy = [POLICY_FILE, PERMISSIONS_FILE, ""].map(|name| home.config.join(name));
        let reached = private.iter().find(|path| may(path, Access::READ_OK) || may(path, Access::WRITE_OK));
        if let Some(path) = reached.or_else(|| policy.iter().find(|path| may_change(path))) {
            return fails(
                format_args!("this user can reach {}", path.display()),
                "Keep it another user's, and out of the container.",
            );
        }
    }
    let policy = owner.config.join(POLICY_FILE);
    if may(&policy, Access::READ_OK) {
        return warns(format_args!("this user can read {}", policy.display()), "Give it mode 600.");
    }
    holds("this user can't open the store, the policy or the people's socket")
}

/// Nothing is run or connected to: a failed `sudo` is logged, and mailed to root.
pub(super) fn ways_to_root(_: &Guard, _: &Path) -> Result<Finding> {
    let sockets = ["/var/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock"];
    if rustix::process::geteuid().is_root() {
        warns("this user is root", SEPARATE)
    } else if let Some(socket) = sockets.iter().find(|socket| may(socket.as_ref(), Access::WRITE_OK)) {
        warns(
            format_args!("this user can open {socket}"),
            "Don't mount it: whoever has it is root on the host.",
        )
    } else if Real::first("sudo").is_some() {
        warns(
            "sudo is installed, and undoes the guard if it asks this user for no password",
            "Check with `sudo -l`, or remove sudo.",
        )
    } else {
        holds("no sudo and no container engine's socket")
    }
}
