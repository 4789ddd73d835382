//! Builds the walls round this process. Any step that fails stops the program from starting.

#![expect(unsafe_code, reason = "namespaces, fork and mount attributes have no safe interface")]

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::mount::{MountPropagationFlags, UnmountFlags, mount_bind_recursive, mount_change, unmount};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};

use super::{Mount, Walls};
use crate::error::{Code, Context, Result};

/// Not root, so that a program has no capability inside, whoever started it.
const ID_INSIDE: u32 = 1000;

/// Runs `inside` as the first process behind the walls, and returns its exit status. Whatever it started ends
/// with it, and it ends with this process, which must have only one thread.
pub fn within(walls: &Walls, inside: impl FnOnce() -> u8) -> Result<u8> {
    enter_namespaces().or_code(Code::BadConfig, "can't make the namespaces of a seal")?;
    change_root(walls).or_code(Code::BadConfig, "can't make the mounts of a seal")?;
    bring_loopback_up().or_code(Code::BadConfig, "can't make the network of a seal")?;
    drop_privileges().or_code(Code::BadConfig, "can't drop privileges in a seal")?;

    // SAFETY: `unshare` would have refused a process with more than one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()).context("can't start a process in the seal"),
        0 => {
            let status = match process::set_parent_process_death_signal(Some(Signal::KILL)) {
                Ok(()) => inside(),
                Err(_) => 1,
            };
            std::process::exit(status.into())
        }
        first => {
            let ended = process::waitpid(Pid::from_raw(first), WaitOptions::empty()).context("the seal")?;
            Ok(ended.and_then(|(_, status)| status.exit_status()?.try_into().ok()).unwrap_or(1))
        }
    }
}

fn enter_namespaces() -> io::Result<()> {
    let (uid, gid) = (process::geteuid().as_raw(), process::getegid().as_raw());
    let all = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWIPC;
    // SAFETY: the table of descriptors is not unshared.
    unsafe { thread::unshare_unsafe(all) }?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{ID_INSIDE} {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{ID_INSIDE} {gid} 1"))?;
    Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

fn change_root(walls: &Walls) -> io::Result<()> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    // Only a mount point can become the root.
    mount_bind_recursive(&walls.root, &walls.root)?;
    for Mount { from, to } in &walls.mounts {
        bind_read_only(from, &walls.outside(to))
            .map_err(|cause| io::Error::other(format!("{}: {cause}", from.display())))?;
    }
    // The old root lands on top of the new one, from where it is taken away.
    process::chdir(&walls.root)?;
    process::pivot_root(".", ".")?;
    unmount(".", UnmountFlags::DETACH)?;
    Ok(process::chdir(&walls.cwd)?)
}

fn bind_read_only(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        fs::create_dir_all(to)?;
    } else if !to.exists() {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        File::create(to)?;
    }
    mount_bind_recursive(from, to)?;

    let path = CString::new(to.as_os_str().as_bytes())?;
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID;
    let wanted = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: both pointers outlive the call, and the size is that of the structure.
    let result = unsafe {
        let (wanted, size) = (&raw const wanted, size_of_val(&wanted));
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            wanted,
            size,
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn bring_loopback_up() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: the request is plain data, names the interface, and outlives the call.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        [request.ifr_name[0], request.ifr_name[1]] = [b'l' as _, b'o' as _];
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS, &raw const request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn drop_privileges() -> io::Result<()> {
    let none = CapabilitySet::empty();
    thread::set_no_new_privs(true)?;
    Ok(thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?)
}
