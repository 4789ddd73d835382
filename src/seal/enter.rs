//! Starts the first process of a seal. Any step that fails stops the program from starting.

#![expect(unsafe_code, reason = "clone and an interface's flags have no safe interface")]

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::fs::FileType;
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};

use super::walls::Walls;
use super::{confine, mounts, refusal};
use crate::error::{Code, Context, Error, Result, log};

/// A seal whose walls stand. All in it ends with its first process, and that ends with this one.
pub struct Sealed {
    pub first: Pid,
    /// To the first process, which goes on once it is sent a byte. Nothing that it starts has the other end.
    pub channel: BufReader<UnixStream>,
}

/// This process must have only one thread. `furnish` may write to the walls' empty directories, and must start no
/// program, since it still has privileges. `inside` has none.
pub fn enter<T>(
    walls: &Walls,
    furnish: impl FnOnce() -> Result<T>,
    inside: impl FnOnce(T, UnixStream) -> u8,
) -> Result<Sealed> {
    let (ours, theirs) = UnixStream::pair().context("can't make a seal")?;
    let ids = (process::geteuid().as_raw(), process::getegid().as_raw());
    let network = if walls.has_the_network { 0 } else { libc::CLONE_NEWNET };
    let flags = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | network;

    // SAFETY: with no stack given this is a fork, and there is no other thread whose locks could be held.
    let first = unsafe { libc::syscall(libc::SYS_clone, flags | libc::SIGCHLD, 0, 0, 0, 0) };
    if first < 0 {
        return Err(refusal::of_namespaces(&io::Error::last_os_error()));
    }
    let Some(first) = Pid::from_raw(first as i32) else {
        drop(ours);
        let built = build(walls, ids, furnish, theirs.as_raw_fd());
        // Both fail if the parent has gone, too early for its death to be signalled.
        let report = serde_json::to_string(&built.as_ref().map(drop)).unwrap_or_default() + "\n";
        let may_go_on = (&theirs)
            .write_all(report.as_bytes())
            .and_then(|()| io::Read::read_exact(&mut &theirs, &mut [0]));
        let status = match (built, may_go_on) {
            (Ok(furnished), Ok(())) => inside(furnished, theirs),
            _ => 1,
        };
        let _ = io::stdout().flush();
        // SAFETY: nothing of the parent's, such as a temporary directory, may be dropped here.
        unsafe { libc::_exit(status.into()) }
    };
    Ok(Sealed { first, channel: BufReader::new(ours) })
}

impl Sealed {
    /// Waits for the walls, and lets the first process go on.
    pub fn release(&mut self) -> Result<()> {
        let mut report = String::new();
        self.channel.read_line(&mut report).context("can't make a seal")?;
        serde_json::from_str::<Result<(), Error>>(&report)
            .or_code(Code::BadConfig, "can't make a seal")??;
        self.channel.get_ref().write_all(&[0]).context("can't start in the seal")
    }
}

/// Runs `inside` as the first process behind the walls, and returns its exit status.
pub fn within(walls: &Walls, inside: impl FnOnce() -> Result<u8>) -> Result<u8> {
    let told = |why: Error| {
        log(&why);
        why.code.exit_status()
    };
    let mut sealed = enter(walls, || Ok(()), |(), _| inside().unwrap_or_else(told))?;
    sealed.release()?;
    let ended = process::waitpid(Some(sealed.first), WaitOptions::empty()).context("the seal")?;
    Ok(ended.and_then(|(_, status)| status.exit_status()?.try_into().ok()).unwrap_or(1))
}

fn build<T>(
    walls: &Walls,
    ids: (u32, u32),
    furnish: impl FnOnce() -> Result<T>,
    channel: RawFd,
) -> Result<T> {
    process::set_parent_process_death_signal(Some(Signal::KILL)).context("can't make a seal")?;
    keep_ids(ids).map_err(|why| refusal::of_namespaces(&why))?;
    close_ways_out(channel).or_code(Code::BadConfig, "can't close descriptors in a seal")?;
    let unfinished = make_mounts(walls).map_err(|why| refusal::of_mounts(&why))?;
    let furnished = furnish()?;
    unfinished.lock().map_err(|why| refusal::of_mounts(&why))?;
    if !walls.has_the_network {
        bring_loopback_up().or_code(Code::BadConfig, "can't make the network of a seal")?;
    }
    confine::confine().or_code(Code::BadConfig, "can't drop privileges in a seal")?;
    process::chdir(&walls.cwd).or_code(Code::BadConfig, walls.cwd.display())?;
    Ok(furnished)
}

fn make_mounts(walls: &Walls) -> io::Result<mounts::Unfinished> {
    if walls.lets_sandboxes_nest {
        return mounts::change_root(walls);
    }
    // The limit is this user namespace's own, and takes a privilege to raise. Making the mounts counts against it.
    let mut limit = fs::File::options().write(true).open("/proc/sys/user/max_mnt_namespaces")?;
    let unfinished = mounts::change_root(walls)?;
    limit.write_all(b"0").map(|()| unfinished)
}

fn keep_ids((uid, gid): (u32, u32)) -> io::Result<()> {
    process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))?;
    // This process has the person's environment in its memory.
    Ok(process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// An open directory leads back to the old root, and a socket to whatever is outside. A file or a pipe that the
/// caller handed down stays, as for `<(…)`. So does any standard stream that is no directory.
fn close_ways_out(channel: RawFd) -> io::Result<()> {
    let names = fs::read_dir("/proc/self/fd")?.map(|entry| Ok(entry?.file_name()));
    for name in names.collect::<io::Result<Vec<_>>>()? {
        let Some(number) = name.to_str().and_then(|name| name.parse::<RawFd>().ok()) else { continue };
        // SAFETY: it is only looked at. The one that listed the directory has been closed, and fails.
        let descriptor = unsafe { std::os::fd::BorrowedFd::borrow_raw(number) };
        let (Ok(about), Ok(flags)) = (rustix::fs::fstat(descriptor), rustix::io::fcntl_getfd(descriptor))
        else {
            continue;
        };
        let stays = match FileType::from_raw_mode(about.st_mode) {
            FileType::Directory => false,
            _ if number <= 2 || number == channel => true,
            FileType::RegularFile | FileType::Fifo => !flags.contains(rustix::io::FdFlags::CLOEXEC),
            _ => false,
        };
        if !stays {
            // SAFETY: whatever owns it belongs to the parent, and is never dropped in this process.
            unsafe { libc::close(number) };
        } else if let Some(file) = mounts::only_to_read(descriptor)? {
            // SAFETY: it reads as the same file.
            unsafe { libc::dup2(file.as_raw_fd(), number) };
        }
    }
    Ok(())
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
