//! Starts the real tool so that nobody can tell it from a direct start: streams, terminal, signals and status.
#![expect(unsafe_code, reason = "the standard library has no signal masks or dispositions")]

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::{mem, ptr};

use rustix::process::{Pid, Signal};

use crate::text::one_line;

/// Passed on to the child when a process sends them. The terminal sends its own to the whole group.
const PASSED_ON: [i32; 9] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGWINCH,
    libc::SIGCONT,
];

pub struct Launch(Command);

impl Launch {
    pub fn new(program: impl AsRef<OsStr>, args: &[OsString]) -> Self {
        let mut command = Command::new(program);
        command.args(args);
        // The standard library resets SIGPIPE, which the caller may have ignored.
        let inherited = disposition(libc::SIGPIPE);
        // SAFETY: `signal` is safe between `fork` and `exec`.
        unsafe {
            command.pre_exec(move || {
                libc::signal(libc::SIGPIPE, inherited);
                Ok(())
            });
        }
        Self(command)
    }

    /// Sets `argv[0]`.
    pub fn called(mut self, name: &OsStr) -> Self {
        self.0.arg0(name);
        self
    }

    pub fn var(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn vars(mut self, vars: impl IntoIterator<Item = (OsString, Option<OsString>)>) -> Self {
        change_vars(&mut self.0, vars);
        self
    }

    pub fn command(&mut self) -> &mut Command {
        &mut self.0
    }

    /// Becomes the program. Returns, with a shell's status for the failure, only if it can't be started.
    pub fn exec(mut self) -> u8 {
        let error = self.0.exec();
        could_not_start(Path::new(self.0.get_program()), &error)
    }

    /// Runs the program as a child, and passes signals on to it.
    pub fn run(self) -> ExitStatus {
        self.run_with(|| {})
    }

    /// `started` is called with the signals blocked, so a thread that it starts never receives one.
    pub fn run_with(mut self, started: impl FnOnce()) -> ExitStatus {
        let watched = signal_set(PASSED_ON.into_iter().chain([libc::SIGCHLD]));
        let mut before = signal_set([]);
        // SAFETY: the sets are initialised, and the closure makes only system calls.
        unsafe {
            let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const watched, &raw mut before);
            self.0.pre_exec(move || {
                libc::signal(libc::SIGCHLD, on_child);
                libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
                // Whoever kills us outright means to kill the command.
                Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
            });
        }
        let ended = self.0.spawn().and_then(|mut child| {
            started();
            loop {
                // SAFETY: `info` is plain data, and valid to write.
                let (signal, info) = unsafe {
                    let mut info: libc::siginfo_t = mem::zeroed();
                    (libc::sigwaitinfo(&raw const watched, &raw mut info), info)
                };
                if let Some(status) = child.try_wait()? {
                    return Ok(status);
                }
                // When a terminal hangs up, it tells only the leader of its session.
                let only_to_us = info.si_code <= 0 || signal == libc::SIGHUP;
                if let Some(signal) =
                    Signal::from_named_raw(signal).filter(|_| only_to_us && signal != libc::SIGCHLD)
                {
                    let _ = rustix::process::kill_process(Pid::from_child(&child), signal);
                }
            }
        });
        ended.unwrap_or_else(|error| exited(could_not_start(Path::new(self.0.get_program()), &error)))
    }
}

pub fn exited(code: u8) -> ExitStatus {
    ExitStatus::from_raw(i32::from(code) << 8)
}

/// The status as a shell reports it.
pub fn code_of(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .and_then(|code| code.try_into().ok())
        .unwrap_or(1)
}

/// Ends as the child did: by the same signal, or else returns its exit status.
pub fn end_like(status: ExitStatus) -> u8 {
    if let Some(signal) = status.signal() {
        let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
        let only = signal_set([signal]);
        // SAFETY: plain system calls on an initialised set.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, ptr::null_mut());
            libc::raise(signal);
        }
    }
    code_of(status)
}

pub fn could_not_start(program: &Path, error: &io::Error) -> u8 {
    eprintln!("ceiling: can't run {}: {error}", one_line(&program.to_string_lossy()));
    if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
}

fn disposition(signal: i32) -> libc::sighandler_t {
    // SAFETY: a null new action sets nothing, and `action` is plain data.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction
    }
}

fn signal_set(signals: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&raw mut set);
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&raw mut set, signal));
        set
    }
}

/// Another process, as `/proc` shows it.
pub struct Process {
    pub pid: i32,
    pub args: Vec<OsString>,
}

impl Process {
    /// This process's parent, its parent, and so on.
    pub fn ancestors() -> impl Iterator<Item = Self> {
        let parent_of = |pid: &i32| {
            let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
            String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
        };
        let mut next = rustix::process::getppid().map(Pid::as_raw_pid);
        let mut last = None;
        std::iter::from_fn(move || {
            let pid = next.take().or_else(|| parent_of(last.as_ref()?))?;
            last = Some(pid);
            let line = std::fs::read(format!("/proc/{pid}/cmdline")).ok()?;
            let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
            Some(Self {
                pid,
                args: words.map(|word| std::os::unix::ffi::OsStringExt::from_vec(word.to_vec())).collect(),
            })
        })
    }

    pub fn runs_this_program(&self) -> bool {
        let theirs = std::fs::read_link(format!("/proc/{}/exe", self.pid));
        theirs.is_ok_and(|theirs| std::env::current_exe().is_ok_and(|ours| ours == theirs))
    }

    /// The file name of the program that it runs, whatever it calls itself.
    pub fn program(&self) -> Option<String> {
        let exe = std::fs::read_link(format!("/proc/{}/exe", self.pid)).ok()?;
        Some(exe.file_name()?.to_str()?.trim_end_matches(" (deleted)").into())
    }
}

/// `None` removes a variable.
pub fn change_vars(command: &mut Command, vars: impl IntoIterator<Item = (OsString, Option<OsString>)>) {
    for (name, value) in vars {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}
