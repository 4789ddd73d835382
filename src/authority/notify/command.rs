//! Hands a message to a program of the owner's, with no shell.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;

use super::message::{Message, TIME_OUT};
use crate::authority::store::Destination;
use crate::config::Home;
use crate::error::{Code, Context, Result};

pub fn destination(argv: &[String]) -> Result<Destination> {
    match argv {
        [program, args @ ..] if !program.is_empty() => {
            Ok(Destination::Command { program: program.clone(), args: args.to_vec() })
        }
        _ => Err(Code::Invalid.because("command: name a program")),
    }
}

/// Killed when dropped: at the time-out, or when the authority stops.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.map(|group| kill_process_group(group, Signal::KILL));
    }
}

pub async fn run(home: &Home, program: &str, args: &[String], message: &Message) -> Result<()> {
    let mut child = tokio::process::Command::new(program)
        .args(args)
        .args([message.title, &message.text])
        .env("CEILING_NOTIFY_URL", &message.link)
        .env("PATH", crate::seal::TrustedPath::read(home).value())
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .context(format_args!("can't run {program}"))?;
    let mut running = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
    let finished = async {
        if let Some(mut stdin) = child.stdin.take() {
            // A program needn't read it.
            let _ = stdin.write_all(format!("{}\n", message.json()).as_bytes()).await;
        }
        child.wait().await
    };
    let Ok(status) = tokio::time::timeout(TIME_OUT, finished).await else {
        return Err(Code::Failed.because(format_args!("{program} was killed after {TIME_OUT:?}")));
    };
    running.0 = None;
    match status.context(format_args!("can't wait for {program}"))? {
        status if status.success() => Ok(()),
        status => Err(Code::Failed.because(format_args!("{program} ended with {status}"))),
    }
}
