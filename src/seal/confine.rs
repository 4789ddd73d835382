//! Takes from a sealed process what mounts can't: its privileges, and what the kernel shares with the outside.

use std::collections::BTreeMap;
use std::io;

use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// On x86-64, a call with this bit is one of the x32 ABI, which has an `ioctl` of its own.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = X32 | 514;

/// For good, and for all that this process starts.
pub fn confine() -> io::Result<()> {
    // From now on no program gains a capability by being started, even as root.
    thread::set_no_new_privs(true)?;
    let (kept, none) = (kept_capabilities(), CapabilitySet::empty());
    thread::set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable: none })?;

    // A Landlock domain that handles file rights can't mount, which a harness's own sandbox has to. Scopes don't.
    let scoped =
        Ruleset::default().scope(Scope::AbstractUnixSocket | Scope::Signal).and_then(Ruleset::create);
    scoped.and_then(landlock::RulesetCreated::restrict_self).map_err(io::Error::other)?;

    seccompiler::apply_filter(&refused_calls().map_err(io::Error::other)?).map_err(io::Error::other)
}

/// Root needs this one to be root in a harness's own sandbox. It marks files as setuid does, which an owner can anyway.
pub fn kept_capabilities() -> CapabilitySet {
    if rustix::process::geteuid().is_root() { CapabilitySet::SETFCAP } else { CapabilitySet::empty() }
}

/// Whether the kernel keeps abstract sockets and signals from crossing the walls. It takes Linux 6.12.
pub fn has_scopes() -> bool {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .scope(Scope::AbstractUnixSocket)
        .is_ok()
}

/// The filter also ends a program of another architecture, whose calls have other numbers.
fn refused_calls() -> Result<BpfProgram, seccompiler::BackendError> {
    let with = |pairs: &[(u8, u64)]| {
        let is = |&(at, value): &(u8, u64)| {
            SeccompCondition::new(at, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value)
        };
        SeccompRule::new(pairs.iter().map(is).collect::<Result<_, _>>()?)
    };
    // Either would type into the person's shell.
    let typing = vec![with(&[(1, libc::TIOCSTI)])?, with(&[(1, libc::TIOCLINUX)])?];
    let mut calls = BTreeMap::from([(libc::SYS_ioctl, typing.clone())]);
    // The kernel's keyrings go by the uid.
    calls.extend([libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key].map(|call| (call, Vec::new())));
    if cfg!(target_arch = "x86_64") {
        calls.extend(calls.clone().into_iter().map(|(call, rules)| (X32 | call, rules)));
        calls.insert(X32_IOCTL, typing);
    }
    let refusal = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    SeccompFilter::new(calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
