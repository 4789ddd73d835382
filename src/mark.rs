//! The mark that tells a guard's processes from a person's.
//!
//! It is a finite hard limit on `RLIMIT_LOCKS`, which Linux otherwise ignores. Children inherit it through
//! `env -i`, `setsid` and orphaning, and only `CAP_SYS_RESOURCE` can raise it again.

use std::{fs, io, ptr};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{self, CapabilitySet};

use crate::error::{Code, Error, Result};

/// One guard's value of the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(pub u32);

impl Mark {
    /// No process outlives a seal, so its mark needn't tell it from another.
    pub const OF_A_SEAL: Self = Self((1 << 30) - 2);

    /// Marks this process for good. Makes only system calls, so it is safe between `fork` and `exec`.
    pub fn apply(self) -> io::Result<()> {
        let limit = Some(self.0.into());
        setrlimit(Resource::Locks, Rlimit { current: limit, maximum: limit })?;
        let mut sets = thread::capabilities(None)?;
        let privileged =
            rustix::process::geteuid().is_root() || sets.permitted.contains(CapabilitySet::SYS_RESOURCE);
        let can_drop = sets.effective.contains(CapabilitySet::SETPCAP) || !thread::no_new_privs()?;
        if privileged && can_drop && thread::capability_is_in_bounding_set(CapabilitySet::SYS_RESOURCE)? {
            thread::remove_capability_from_bounding_set(CapabilitySet::SYS_RESOURCE)?;
        }
        for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
            set.remove(CapabilitySet::SYS_RESOURCE);
        }
        Ok(thread::set_capabilities(None, sets)?)
    }

    /// Whether any process still carries this mark. True when that can't be told.
    pub fn is_carried(self) -> bool {
        let Ok(processes) = fs::read_dir("/proc") else { return true };
        let mut pids = processes.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.any(|pid| limit_of(pid).is_ok_and(|limit| limit == u64::from(self.0)))
    }
}

pub fn is_on_this_process() -> bool {
    getrlimit(Resource::Locks).maximum.is_some()
}

/// False for a process whose limit can't be read, such as one in another PID namespace.
pub fn is_absent_from(pid: i32) -> bool {
    pid > 0 && limit_of(pid).is_ok_and(|limit| limit == libc::RLIM64_INFINITY)
}

#[expect(unsafe_code, reason = "rustix can't read another process's limit without setting it")]
fn limit_of(pid: i32) -> io::Result<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: a null new limit sets nothing, and `limit` is valid to write.
    match unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, ptr::null(), &raw mut limit) } {
        0 => Ok(limit.rlim_max),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn not_a_person() -> Error {
    Code::Forbidden
        .because("only a person can do this, and nothing inside a guard counts as one")
        .hint("A person runs it in a terminal of their own, where `ulimit -Hx` says unlimited.")
}

pub fn require_a_person() -> Result<()> {
    if is_on_this_process() { Err(not_a_person()) } else { Ok(()) }
}
