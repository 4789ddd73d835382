//! Runs an approved command: in the terminal of the person who approved it, or else with none.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Home, SocketPath};
use crate::deadline::{MOST_OUTPUT, ready, run_within};
use crate::error::{Context, Result};
use crate::process::{Signals, code_of};

/// With nobody there to end it.
const PATIENCE: Duration = Duration::from_mins(55);

#[derive(Serialize, Deserialize)]
pub struct Invocation {
    pub program: PathBuf,
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// All of them.
    pub variables: Vec<(OsString, OsString)>,
    #[serde(with = "hex")]
    pub input: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Ended {
    pub status: u8,
    pub stdout: String,
    pub stderr: String,
}

impl Invocation {
    fn command(&self) -> Result<Command> {
        let mut command = Command::new(&self.program);
        command.arg0(self.argv.first().map_or("", String::as_str)).args(self.argv.iter().skip(1));
        command.current_dir(&self.cwd).env_clear().envs(self.variables.iter().cloned());
        command.stdin(crate::memory_file::holding(&self.input)?);
        Ok(command)
    }

    /// The outer error means that it never started, and the inner one that nobody saw it end.
    pub(super) fn run(&self, terminal: Option<&Path>) -> Result<io::Result<Ended>> {
        let connected =
            terminal.and_then(|socket| UnixStream::connect(SocketPath::new(socket).ok()?.short).ok());
        let Some(mut terminal) = connected else {
            let ended = run_within(&mut self.command()?, PATIENCE);
            return Ok(ended.map(|ended| Ended::new(ended.status, &ended.stdout, &ended.stderr)));
        };
        terminal
            .write_all(&serde_json::to_vec(self).context("the command")?)
            .context("can't reach the approver")?;
        let answer = terminal
            .shutdown(std::net::Shutdown::Write)
            .and_then(|()| Ok(serde_json::from_reader::<_, Result<Ended>>(terminal)?));
        match answer {
            Ok(ended) => ended.map(Ok),
            Err(_) => Ok(Err(io::Error::other("the approver's process ended before it did"))),
        }
    }

    fn run_here(&self, is_quiet: bool) -> Result<Ended> {
        let mut command = self.command()?;
        if self.input.is_empty() {
            command.stdin(Stdio::inherit());
        }
        // Ctrl-C is for the command, whose end is then still recorded.
        let signals = Signals::block(&[]);
        signals.restore_in(command.stdout(Stdio::piped()).stderr(Stdio::piped()));
        let mut child = command.spawn().context(format_args!("can't run {}", self.program.display()))?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let has_ended = std::sync::atomic::AtomicBool::new(false);
        let ended = std::thread::scope(|threads| {
            // Standard output is the JSON's, if that was asked for.
            let to: Box<dyn Write + Send> =
                if is_quiet { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
            let copies = [
                threads.spawn(|| pass_on(stdout, to, &has_ended)),
                threads.spawn(|| pass_on(stderr, io::stderr(), &has_ended)),
            ];
            let status = signals.wait_for(&mut child);
            has_ended.store(true, std::sync::atomic::Ordering::Relaxed);
            let [stdout, stderr] = copies.map(|copy| copy.join().unwrap_or_default());
            status.map(|status| Ended::new(status, &stdout, &stderr))
        });
        signals.unblock();
        ended.context(self.program.display())
    }
}

impl Ended {
    fn new(status: std::process::ExitStatus, stdout: &[u8], stderr: &[u8]) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: code_of(status), stdout: text(stdout), stderr: text(stderr) }
    }
}

/// Shows a stream as it comes, and returns its end. The agent may have written it, so a terminal obeys none of it.
fn pass_on(
    from: Option<impl Read + std::os::fd::AsFd>,
    mut to: impl Write,
    has_ended: &std::sync::atomic::AtomicBool,
) -> Vec<u8> {
    let (Some(mut from), mut kept, mut chunk) = (from, Vec::new(), [0; 16 << 10]) else { return Vec::new() };
    let mut plain = anstream::adapter::StripBytes::new();
    loop {
        // A process that the command left behind may keep the stream open.
        let was_over = has_ended.load(std::sync::atomic::Ordering::Relaxed);
        if ready(&from, Duration::from_millis(50)).is_err() {
            if was_over { return kept } else { continue }
        }
        let Ok(count @ 1..) = from.read(&mut chunk) else { return kept };
        let bytes = chunk.get(..count).unwrap_or_default();
        let _ = plain.strip_next(bytes).try_for_each(|text| to.write_all(text)).and_then(|()| to.flush());
        kept.extend(bytes);
        kept.drain(..kept.len().saturating_sub(MOST_OUTPUT as usize));
    }
}

/// The approver's side: takes commands from the authority, for as long as an approval is on its way.
pub struct Terminal {
    listener: UnixListener,
    pub socket: PathBuf,
}

impl Terminal {
    /// Only a person and the authority can reach its directory.
    pub fn open(home: &Home) -> Result<Self> {
        let socket = home.private().join(format!("terminal-{}.sock", crate::secret::random(10)?));
        let listener = SocketPath::new(&socket)
            .and_then(|path| UnixListener::bind(&path.short))
            .context(socket.display())?;
        Ok(Self { listener, socket })
    }

    /// Runs what comes until `approving` returns, and also says whether anything ran.
    pub fn during<T: Send>(&self, is_quiet: bool, approving: impl FnOnce() -> T + Send) -> Result<(T, bool)> {
        let (over, is_over) = UnixStream::pair().context("can't wait for the authority")?;
        let mut has_run = false;
        std::thread::scope(|threads| {
            let signals = Signals::block(&[]);
            let approving = threads.spawn(move || (approving(), drop(over)).0);
            signals.unblock();
            while let Ok(is_a_command) = crate::deadline::either(&self.listener, &is_over) {
                let Some((stream, _)) = is_a_command.then(|| self.listener.accept().ok()).flatten() else {
                    break;
                };
                let invocation = serde_json::from_reader::<_, Invocation>(io::BufReader::new(&stream))
                    .context("the command");
                let _ = serde_json::to_writer(
                    &stream,
                    &invocation.and_then(|invocation| invocation.run_here(is_quiet)),
                );
                has_run = true;
            }
            approving
                .join()
                .map(|answer| (answer, has_run))
                .map_err(|_| crate::error::Code::Failed.because("the approval failed"))
        })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.socket);
    }
}
