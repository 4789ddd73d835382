//! Runs a program that must end in time.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

/// The most that is read of each stream: its end.
pub const MOST_OUTPUT: u64 = 1 << 20;

/// Runs `command`, whose standard input the caller has set. Past `patience` it is killed, with all that it
/// started, and the error is `TimedOut`.
pub fn run_within(command: &mut Command, patience: Duration) -> io::Result<Output> {
    // A file, unlike a pipe, neither fills up nor stays open in a child that outlives the program.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child =
        command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0).spawn()?;
    let ended = wait_for(Pid::from_child(&child), patience);
    if ended.is_err() {
        kill_process_group(Pid::from_child(&child), Signal::KILL)?;
    }
    let status = child.wait()?;
    ended?;
    Ok(Output { status, stdout: end_of(stdout)?, stderr: end_of(stderr)? })
}

fn wait_for(pid: Pid, patience: Duration) -> io::Result<()> {
    let process = pidfd_open(pid, PidfdFlags::empty())?;
    let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
    loop {
        match poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&patience)) {
            Ok(0) => return Err(io::ErrorKind::TimedOut.into()),
            Ok(_) => return Ok(()),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn end_of(mut file: File) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    file.seek(io::SeekFrom::Start(length.saturating_sub(MOST_OUTPUT)))?;
    let mut bytes = Vec::new();
    file.take(MOST_OUTPUT).read_to_end(&mut bytes)?;
    Ok(bytes)
}
