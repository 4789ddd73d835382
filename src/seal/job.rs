//! Makes a sealed command one job with its caller: signals go in, and stops and the exit status come out.

use std::io::{BufRead, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::termios;

use super::enter::Sealed;
use crate::process::{Launch, Signals, could_not_start, raise};

/// As a seal's first process: runs the command, and reports each of its stops and its end, as a wait status.
/// With `waits_for_all`, the seal lasts until whatever the command left behind has ended too.
pub fn be_first(mut launch: Launch, signals: &Signals, mut channel: UnixStream, waits_for_all: bool) -> u8 {
    signals.restore_in(launch.command());
    let command = match launch.command().spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(why) => return could_not_start(launch.command().get_program().as_ref(), &why),
    };
    // What is sent to the job's whole group must not be passed on to it once more.
    let _ = process::setsid();
    let mut has_ended = false;
    loop {
        match signals.next_to_pass_on() {
            Some(Signal::INT | Signal::TERM | Signal::HUP) if has_ended => return 0,
            Some(signal) if !has_ended => _ = process::kill_process(command, signal),
            _ => {}
        }
        loop {
            match process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some((pid, status))) if pid == command => {
                    let _ = writeln!(channel, "{}", status.as_raw());
                    has_ended = !status.stopped();
                }
                Ok(Some(_)) => {}
                Ok(None) if waits_for_all || !has_ended => break,
                Ok(None) | Err(_) => return 0,
            }
        }
    }
}

impl Sealed {
    /// Outside: passes signals on until nothing is left in the seal, and returns the command's status.
    pub fn attend(self, signals: &Signals) -> ExitStatus {
        let Self { first, channel } = self;
        let was_in_front = is_in_front();
        let reports = std::thread::spawn(move || {
            let statuses =
                channel.lines().map_while(|line| Some(ExitStatus::from_raw(line.ok()?.parse().ok()?)));
            statuses.inspect(|status| status.stopped_signal().into_iter().for_each(stop_too)).last()
        });
        let own_status = loop {
            match process::waitpid(Some(first), WaitOptions::NOHANG) {
                Ok(None) => {}
                ended => break ended.ok().flatten().map_or(1 << 8, |(_, status)| status.as_raw()),
            }
            if let Some(signal) = signals.next_to_pass_on() {
                let _ = process::kill_process(first, signal);
            }
        };
        // A shell in the seal can't give the terminal back to a group that it can't see.
        if was_in_front {
            let _ = termios::tcsetpgrp(std::io::stdin(), process::getpgrp());
        }
        let reported = reports.join().ok().flatten().filter(|status| status.stopped_signal().is_none());
        reported.unwrap_or(ExitStatus::from_raw(own_status))
    }
}

fn is_in_front() -> bool {
    termios::tcgetpgrp(std::io::stdin()).is_ok_and(|group| group == process::getpgrp())
}

/// The person's shell sees only this process. A program that suspends itself means its whole job.
fn stop_too(signal: i32) {
    if signal == libc::SIGTSTP && is_in_front() {
        let _ = process::kill_current_process_group(Signal::TSTP);
    }
    raise(signal);
}
