//! The process that stays outside a seal to sweep its repositories and keep its sign-ins in step.
//!
//! It is in a session of its own, so it goes on when the guard is suspended, and sweeps once more if that is killed.

#![expect(unsafe_code, reason = "fork has no safe interface")]

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{self, Pid, PidfdFlags, WaitOptions};

use super::dir::{Entry, listing};
use super::git::{Depth, Filed, Ledgers, Sweep};
use super::home::Shared;
use super::person::Person;
use crate::error::{Context, Result, log};
use crate::files::entries;
use crate::text::one_line;

/// The least time between two sweeps of the known repositories, and between two of every directory.
const OFTEN: Duration = Duration::from_millis(100);
const SELDOM: Duration = Duration::from_secs(2);
/// A sweep is followed by a rest that is this many times as long, but no longer than this.
const REST: u32 = 100;
const LONGEST_REST: Duration = Duration::from_secs(10);
/// What is left in the agent's `/tmp` for this long goes.
const STALE: Duration = Duration::from_hours(7 * 24);

pub struct Warden(Pid);

pub struct Watch<'a> {
    pub person: &'a Person,
    pub filed: Filed,
    pub shared: Shared,
}

impl Watch<'_> {
    /// This process must have only one thread.
    pub fn start(self, first: Pid) -> Result<Warden> {
        let seal = process::pidfd_open(first, PidfdFlags::empty()).context("can't watch the seal")?;
        // SAFETY: there is no other thread.
        match unsafe { libc::fork() } {
            -1 => Err(std::io::Error::last_os_error()).context("can't watch the seal"),
            0 => {
                let _ = (process::setsid(), process::chdir("/"));
                // SAFETY: no handler is installed. Nobody may be left to read a note.
                unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
                let has_ended = |patience| crate::deadline::ready(&seal, patience).is_ok();
                let status = self.keep(has_ended).inspect_err(|why| log(one_line(&why.message))).is_err();
                // SAFETY: nothing of the parent's may be dropped here.
                unsafe { libc::_exit(status.into()) }
            }
            pid => Pid::from_raw(pid)
                .map(Warden)
                .ok_or(std::io::ErrorKind::InvalidData)
                .context("can't watch the seal"),
        }
    }

    fn keep(mut self, has_ended: impl Fn(Duration) -> bool) -> Result<()> {
        let (ledger, home) = (&self.filed.ledger, self.filed.ledger.site.home());
        let (mut sweep, in_the_home) = (Sweep::new(self.person, ledger), plain_names(&home));
        let (mut pause, mut next_in_full) = (OFTEN, Instant::now() + SELDOM);
        while !has_ended(pause) {
            let started = Instant::now();
            // What fails now is tried again, and told if it fails at the end.
            let _ = (self.shared.reconcile(), sweep.run(Depth::Known), self.shared.clean_histories());
            pause = (started.elapsed() * REST).clamp(OFTEN, SELDOM / 4);
            if started >= next_in_full {
                let _ = sweep.run(Depth::All);
                next_in_full = Instant::now() + (started.elapsed() * REST).clamp(SELDOM, LONGEST_REST);
            }
        }

        let shared = self
            .shared
            .reconcile()
            .and(self.shared.clean_histories())
            .context("can't share a harness's files");
        finish(&Ledgers::lock(self.person)?, &self.filed, sweep)?;
        for name in plain_names(&home).difference(&in_the_home).filter(|name| is_the_agents(&home.join(name)))
        {
            let (name, path) = (name.to_string_lossy(), home.join(name));
            log(one_line(&format!("the agent's ~/{name} is in its own home, at {}", path.display())));
        }
        remove_stale(&ledger.site.slot.join("tmp"));
        shared
    }
}

/// The last sweep of a ledger. If that fails, the ledger stays for the next guard to try.
pub fn finish(ledgers: &Ledgers, filed: &Filed, mut sweep: Sweep) -> Result<()> {
    let swept = sweep.run(Depth::Last);
    for (dir, what) in sweep.taken_out.iter().take(10) {
        let what = Vec::from_iter(what.iter().map(String::as_str)).join(", ");
        log(one_line(&format!(
            "kept from your git, since it changed while the agent ran: {what}, in {}",
            dir.display()
        )));
    }
    if !sweep.taken_out.is_empty() {
        let kept = filed.ledger.site.dir.join("taken-out");
        log(format_args!(
            "if a change was yours, make it again while no agent runs there; {} has each file",
            kept.display()
        ));
    }
    swept.and_then(|()| ledgers.close(filed))
}

impl Warden {
    /// False if the last sweep failed.
    pub fn wait(self) -> bool {
        process::waitpid(Some(self.0), WaitOptions::empty())
            .ok()
            .flatten()
            .is_some_and(|(_, status)| status.exit_status() == Some(0))
    }
}

fn plain_names(home: &Path) -> BTreeSet<OsString> {
    let names = listing(home).into_iter().map(|(name, _)| name);
    names.filter(|name| !name.as_encoded_bytes().starts_with(b".") && name != "go").collect()
}

/// A mount leaves only empty directories and files.
fn is_the_agents(path: &Path) -> bool {
    let mut all = walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    all.any(|entry| entry.metadata().is_ok_and(|about| about.is_file() && about.len() > 0))
}

fn remove_stale(tmp: &Path) {
    let is_stale = |path: &Path| {
        let changed = path.symlink_metadata().and_then(|about| about.modified());
        changed.is_ok_and(|changed| changed + STALE < SystemTime::now())
    };
    entries(tmp).filter(|path| is_stale(path)).for_each(|path| _ = Entry::remove(&path));
}
