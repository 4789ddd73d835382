//! Starts the real tool so that nobody can tell it from a direct start: streams, terminal, signals and status.
#![expect(unsafe_code, reason = "the standard library has no signal masks or dispositions")]

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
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
        let signals = Signals::block(&[]);
        signals.restore_in(&mut self.0);
        let ended = self.0.spawn().and_then(|mut child| {
            started();
            signals.wait_for(&mut child)
        });
        ended.unwrap_or_else(|error| exited(could_not_start(Path::new(self.0.get_program()), &error)))
    }
}

/// The signals that a parent has blocked, to wait for them.
pub struct Signals {
    watched: libc::sigset_t,
    before: libc::sigset_t,
    on_child: libc::sighandler_t,
}

impl Signals {
    /// For a parent that stops only when its child does.
    pub const STOPPING: [i32; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

    /// In this thread, and in those that it starts from now on.
    pub fn block(more: &[i32]) -> Self {
        let watched = signal_set(PASSED_ON.iter().chain(more).copied().chain([libc::SIGCHLD]));
        let mut before = signal_set([]);
        // SAFETY: the sets are initialised, and no handler is installed.
        let on_child = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const watched, &raw mut before);
            libc::signal(libc::SIGCHLD, libc::SIG_DFL)
        };
        Self { watched, before, on_child }
    }

    /// Starts the child as it would have started without us, but for ending when this process is killed outright.
    pub fn restore_in(&self, command: &mut Command) {
        let Self { before, on_child, .. } = *self;
        // SAFETY: the closure makes only system calls.
        unsafe {
            command.pre_exec(move || {
                libc::signal(libc::SIGCHLD, on_child);
                libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
                Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
            });
        }
    }

    pub fn unblock(self) {
        // SAFETY: the set is initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.before, ptr::null_mut()) };
    }

    /// Passes signals on to the child until it ends.
    pub fn wait_for(&self, child: &mut Child) -> io::Result<ExitStatus> {
        loop {
            let signal = self.next_to_pass_on();
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            if let Some(signal) = signal {
                let _ = rustix::process::kill_process(Pid::from_child(child), signal);
            }
        }
    }

    /// Waits for a signal. `None` for one that is about the child, or that the child has had too.
    pub fn next_to_pass_on(&self) -> Option<Signal> {
        // SAFETY: `info` is plain data, and valid to write.
        let (signal, info) = unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            (libc::sigwaitinfo(&raw const self.watched, &raw mut info), info)
        };
        // When a terminal hangs up, it tells only the leader of its session.
        let only_to_us = info.si_code <= 0 || signal == libc::SIGHUP;
        // SAFETY: the kernel sets the sender for a signal that a process sent.
        let is_our_own = info.si_code <= 0 && unsafe { info.si_pid() }.cast_unsigned() == std::process::id();
        if only_to_us && !is_our_own && signal != libc::SIGCHLD {
            Signal::from_named_raw(signal)
        } else {
            None
        }
    }
}

/// Has a signal take its usual effect on this process, even if it is blocked or ignored.
pub fn raise(signal: i32) {
    let (only, mut before) = (signal_set([signal]), signal_set([]));
    // SAFETY: plain system calls on initialised sets.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        // It is sent while blocked, so that it takes effect once, whether or not another is pending.
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, &raw mut before);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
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
        raise(signal);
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
