//! The walls that every sealed agent has: the system to read, and devices, processes and terminals of its own.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::rules::RULES;
use super::walls::{Walls, What};

/// In every seal: Ceiling's programs, and the ways to the gateway.
pub const OWN_DIR: &str = "/.ceiling";

const LINKS: [(&str, &str); 6] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/var/run", "/run"),
];

pub fn walls(cwd: PathBuf) -> Walls {
    let (rules, mut walls) = (&RULES.system, Walls::new(What::Empty, cwd));
    walls.has_the_network = true;
    for path in rules.shown.iter().chain(&rules.name_service).chain(&rules.devices).map(Path::new) {
        match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                walls.add(path, What::Link(path.read_link().unwrap_or_default()))
            }
            Ok(_) => path.canonicalize().into_iter().for_each(|real| walls.show(real, path)),
            Err(_) => {}
        }
    }
    if let Some(resolver) =
        Path::new("/etc/resolv.conf").canonicalize().ok().filter(|file| !walls.shows(file))
    {
        walls.show(&resolver, &resolver);
    }
    walls.add("/proc", What::Processes);
    walls.add("/dev/pts", What::Terminals);
    walls.add("/dev/shm", What::Scratch);
    LINKS.into_iter().for_each(|(at, target)| walls.add(at, What::Link(target.into())));
    // `ttyname` looks for the terminal all over /dev.
    let terminal = (0..3).filter_map(|stream| fs::read_link(format!("/proc/self/fd/{stream}")).ok());
    if let Some(terminal) = terminal.into_iter().find(|path| path.starts_with("/dev/pts") && path.exists()) {
        walls.show(terminal, "/dev/console");
    }
    walls
}

/// Root, and a member of a group such as `ssl-cert`, could read keys in `/etc` that are kept from everyone else.
pub fn private_files(dir: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
        let Ok(about) = entry.metadata() else { continue };
        let (path, for_others) = (entry.path(), about.permissions().mode() & 0o007);
        if about.is_dir() && for_others & 0o001 != 0 {
            found.extend(private_files(&path));
        } else if for_others & 0o004 == 0 && rustix::fs::access(&path, rustix::fs::Access::READ_OK).is_ok() {
            found.push(path);
        }
    }
    found
}

/// Covers each socket that listens now, and that the walls would show, but for those in `left`.
pub fn hide_sockets(walls: &mut Walls, left: &[PathBuf]) {
    let listed = fs::read("/proc/net/unix").unwrap_or_default();
    let named =
        listed.split(|&byte| byte == b'\n').filter_map(|line| line.get(memchr::memchr(b'/', line)?..));
    for path in named
        .map(|name| Path::new(std::ffi::OsStr::from_bytes(name)))
        .collect::<std::collections::BTreeSet<_>>()
    {
        let Ok(path) = path.canonicalize() else { continue };
        let is_left =
            RULES.system.name_service.iter().map(Path::new).chain(left.iter().map(PathBuf::as_path));
        if !is_left.into_iter().any(|dir| path.starts_with(dir))
            && path.metadata().is_ok_and(|found| found.file_type().is_socket())
        {
            walls.hide(&path);
        }
    }
}
