//! The relay of an installed guard: one for each user, key and set of forges, started on entering the guard.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::config::create_private_dir;
use crate::doors::real::hash;
use crate::doors::{Guard, layout};
use crate::error::{Code, Context, Result};
use crate::route::{self, Environment, Relay, Routing, forges_if_quick};
use crate::text::quoted;
use crate::wire::Forge;

/// Goes when the relay does. The locks lie beside it.
const FILES: &str = "files";
/// In [`FILES`]: the shell lines that route.
const LINES: &str = "env";
/// Held by a shell while it looks for the relay or starts it.
const ENTERING: &str = "entering";
/// Held by the relay and its keeper.
const SERVING: &str = "serving";
/// gh opens the socket by its whole path, and the kernel takes no longer one.
const LONGEST_SOCKET: usize = 107;
const LOOK_AGAIN: Duration = Duration::from_millis(500);

/// The shell lines that route the agent's tools: none if there is no forge.
pub fn enter(guard: &Guard) -> Result<String> {
    let forges = forges_if_quick(guard.client()?);
    if forges.is_empty() {
        return Ok(String::new());
    }
    let dir = private_dir(guard, &forges)?;
    let entering = open(&dir, ENTERING)?;
    entering.lock().context(dir.display())?;
    if open(&dir, SERVING)?.try_lock().is_ok() {
        start().context("can't start the relay")?;
    }
    fs::read_to_string(dir.join(FILES).join(LINES)).context("the relay did not start")
}

/// Returns when the relay closes its output: it is ready, or has failed.
fn start() -> std::io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["relay", "--serve"]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    // The agent could read them in /proc.
    route::token_variables(None).for_each(|name| _ = command.env_remove(name));
    command.spawn()?.stdout.map_or(Ok(()), |mut output| output.read_to_end(&mut Vec::new()).map(drop))
}

/// Is the relay, until the guard or the relay's files are removed.
pub fn serve(guard: &Guard) -> Result<()> {
    // It serves this user's other shells too, so it must not end with this one's terminal.
    let _ = rustix::process::setsid();
    let forges = route::forges(guard.client()?)?;
    let dir = private_dir(guard, &forges)?;
    let (files, serving) = (dir.join(FILES), open(&dir, SERVING)?);
    serving.try_lock().or_code(Code::Conflict, "a relay is running")?;
    let _ = fs::remove_dir_all(&files);
    create_private_dir(&files)?;

    let relay = Relay::to(&guard.manifest.server, &forges)?;
    let environment = Environment::with(Vec::new());
    let routing = Routing::open(&files, &guard.manifest.key()?, &forges, &environment, Some(serving))?;
    crate::setup::replace(&files.join(LINES), lines(&routing).as_bytes(), 0o600)?;
    let Routing { listeners, keeper: _keeper, .. } = routing;
    let serving = std::thread::spawn(move || relay.serve(listeners));

    std::env::set_current_dir("/").context("/")?;
    let null = File::options().write(true).open("/dev/null").context("/dev/null")?;
    rustix::stdio::dup2_stdout(null).context("/dev/null")?;
    let needed = [files.join(LINES), guard.dir().unwrap_or(&dir).join(layout::MANIFEST)];
    while needed.iter().all(|file| file.exists()) && !serving.is_finished() {
        std::thread::sleep(LOOK_AGAIN);
    }
    Ok(())
}

fn lines(routing: &Routing) -> String {
    let variables = routing.variables.iter().map(|(name, value)| match value {
        Some(value) => format!("export {}={}\n", name.display(), quoted(&[value.to_string_lossy()])),
        None => format!("unset {}\n", name.display()),
    });
    let include = quoted(&[routing.git_parameter.to_string_lossy()]);
    variables.chain([format!("_ceiling_include={include}\n")]).collect()
}

fn open(dir: &Path, lock: &str) -> Result<File> {
    File::options().create(true).append(true).open(dir.join(lock)).context(dir.display())
}

/// In the user's cache, or in /tmp for a user with no home that will do. Containers can share a home, but not their loopback.
fn private_dir(guard: &Guard, forges: &[Forge]) -> Result<PathBuf> {
    let me = rustix::process::geteuid().as_raw();
    let network = fs::read_link("/proc/self/ns/net").ok();
    let forges = serde_json::to_string(forges).context("the forges")?;
    let name = format!("{:016x}", hash((me, guard.dir(), guard.manifest.key()?.hash(), forges, network)));
    let in_cache = std::env::home_dir().map(|home| home.join(".cache/ceiling/relay").join(&name));
    let in_cache =
        in_cache.filter(|dir| dir.join(FILES).join(route::SOCKET).as_os_str().len() <= LONGEST_SOCKET);
    let is_private = |dir: &PathBuf| {
        create_private_dir(dir).is_ok()
            && dir.symlink_metadata().is_ok_and(|found| found.uid() == me && found.mode() & 0o077 == 0)
    };
    let mut choices = in_cache.into_iter().chain([format!("/tmp/ceiling-relay-{name}").into()]);
    choices.find(is_private).ok_or_else(|| Code::Failed.because("the relay has no private directory"))
}
