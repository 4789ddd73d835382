//! The authority on this machine: people's commands start it when none runs.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::{Address, Client, PATIENCE, unix};
use crate::config::{Home, create_private_dir};
use crate::error::{Code, Context, Error, Result};
use crate::mark;

/// The exit status of an on-demand authority that found another one running.
pub const LOCK_IS_HELD: u8 = 3;
const POLL: Duration = Duration::from_millis(2);

/// A client on the people's socket, with the authority running.
pub fn people(home: &Home) -> Result<Client> {
    start(home)?;
    Ok(Client::new(Address::Socket(home.people_socket()), None))
}

/// One that hangs until its queue of connections is full runs too.
pub fn is_running(home: &Home) -> bool {
    unix::connect(&home.people_socket(), Some(PATIENCE))
        .err()
        .is_none_or(|why| why.kind() == ErrorKind::WouldBlock)
}

pub fn start(home: &Home) -> Result<()> {
    mark::require_a_person()?;
    let deadline = Instant::now() + PATIENCE;
    let mut starting: Option<Child> = None;
    while !is_running(home) {
        let ended = match &mut starting {
            Some(child) => child.try_wait().context("can't watch the authority")?.map(|status| status.code()),
            None => Some(Some(LOCK_IS_HELD.into())),
        };
        match ended {
            // Whoever holds the lock is about to listen, or about to leave.
            Some(status) if status == Some(LOCK_IS_HELD.into()) && Instant::now() < deadline => {
                starting = Some(spawn(home)?);
            }
            None if Instant::now() < deadline => {}
            Some(status) if status != Some(LOCK_IS_HELD.into()) => return Err(did_not_start(home, starting)),
            _ => return Err(with_pid(home, Code::Unavailable.because("the authority hangs while starting"))),
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

#[expect(unsafe_code, reason = "the standard library can't start a session or close inherited descriptors")]
fn spawn(home: &Home) -> Result<Child> {
    create_private_dir(&home.private())?;
    let log = File::options().create(true).append(true).open(home.private().join("log"));
    let mut command = Command::new("/proc/self/exe");
    command.arg0("ceiling").args(["serve", "--on-demand"]).current_dir("/");
    if std::env::var_os("CEILING_HOME").is_some_and(|home| !home.is_empty()) {
        command.env("CEILING_HOME", &home.state);
    }
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log.map_or_else(|_| Stdio::null(), Stdio::from));
    // SAFETY: these are plain system calls. Whoever waits for the end of one of our caller's pipes
    // would otherwise wait for the authority.
    unsafe {
        command.pre_exec(|| {
            let mut none = std::mem::zeroed();
            libc::sigemptyset(&raw mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &raw const none, std::ptr::null_mut());
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
            Ok(rustix::process::setsid().map(drop)?)
        });
    }
    command.spawn().or_code(Code::Unavailable, "can't start the authority")
}

/// An authority that fails to start writes its error to its output.
fn did_not_start(home: &Home, ended: Option<Child>) -> Error {
    let said = ended.and_then(|child| serde_json::from_reader::<_, Error>(child.stdout?).ok());
    let (cause, hint) = said.map_or(("it gave no reason".into(), None), |why| (why.message, why.hint));
    Code::Unavailable
        .because(format_args!("the authority did not start: {cause}"))
        .hint(hint.unwrap_or_else(|| format!("Its log is {}.", home.private().join("log").display())))
}

/// Stops the authority and waits until it has let go of the store. False if none was running.
pub fn stop(home: &Home, only_on_demand: bool) -> Result<bool> {
    mark::require_a_person()?;
    if !is_running(home) {
        return Ok(false);
    }
    let client = Client::new(Address::Socket(home.people_socket()), None);
    client.post::<()>("/local/stop", &only_on_demand).map_err(|why| match why.code {
        Code::Unavailable => with_pid(home, why),
        _ => why,
    })?;
    let lock = File::open(home.lock()).context("can't open the authority's lock")?;
    let deadline = Instant::now() + PATIENCE;
    while lock.try_lock_shared().is_err() {
        if Instant::now() > deadline {
            return Err(with_pid(
                home,
                Code::Unavailable.because("the authority was told to stop, but still runs"),
            ));
        }
        std::thread::sleep(POLL);
    }
    Ok(true)
}

/// Tells a person how to end an authority that hangs.
fn with_pid(home: &Home, why: Error) -> Error {
    match std::fs::read_to_string(home.lock()).ok().and_then(|pid| pid.trim().parse::<u32>().ok()) {
        Some(pid) => {
            why.hint(format_args!("`kill -9 {pid}` ends it, and loses nothing that it has answered."))
        }
        None => why,
    }
}
