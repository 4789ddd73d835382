//! The relay of an installed guard: one for each user, key, set of forges and choice of proxies and certificates.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::config::{create_private_dir, read_text};
use crate::doors::real::hash;
use crate::doors::{Guard, layout};
use crate::environment::{Environment, Variables};
use crate::error::{Code, Context, Result};
use crate::files::replace;
use crate::route::{self, Gateway, Keeper, LONGEST_SOCKET, Routing, forges_if_quick};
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
const LOOK_AGAIN: Duration = Duration::from_millis(500);

/// The shell lines that route the agent's tools, in place of any routes that the shell has.
pub fn enter(guard: &Guard) -> Result<String> {
    let shell = Environment::of_this_process();
    let unrouting = route::unrouting(&shell);
    let forges = guard.client().map(forges_if_quick).unwrap_or_default();
    if !forges.is_empty() {
        let person = shell.clone().with(unrouting.clone());
        match relays_lines(guard, &forges, &person) {
            Ok(routes) => return Ok(lines(&unrouting) + &routes),
            Err(why) if !route::is_stale(&shell) => return Err(why),
            Err(_) => {}
        }
    }
    // A proxy that has gone would cut the shell off from every host.
    Ok(if route::is_stale(&shell) { lines(&unrouting) } else { String::new() })
}

/// Starts the relay, if it is not running.
fn relays_lines(guard: &Guard, forges: &[Forge], person: &Environment) -> Result<String> {
    let dir = private_dir(guard, forges, person)?;
    let entering = open(&dir, ENTERING)?;
    entering.lock().context(dir.display())?;
    if open(&dir, SERVING)?.try_lock().is_ok() {
        start(person).context("can't start the relay")?;
    }
    read_text(&dir.join(FILES).join(LINES))?.ok_or_else(|| Code::Failed.because("the relay did not start"))
}

/// Returns when the relay closes its output: it is ready, or has failed.
fn start(person: &Environment) -> std::io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["relay", "--serve"]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    command.env_clear().envs(person.iter());
    // The agent could read them in /proc.
    route::token_variables(None).for_each(|name| _ = command.env_remove(name));
    command.spawn()?.stdout.map_or(Ok(()), |mut output| output.read_to_end(&mut Vec::new()).map(drop))
}

/// Is the relay, until the guard or the relay's files are removed.
pub fn serve(guard: &Guard) -> Result<()> {
    // It serves this user's other shells too, so it must not end with this one's terminal.
    let _ = rustix::process::setsid();
    let forges = route::forges(guard.client()?)?;
    let person = Environment::of_this_process();
    let dir = private_dir(guard, &forges, &person)?;
    let (files, serving) = (dir.join(FILES), open(&dir, SERVING)?);
    serving.try_lock().or_code(Code::Conflict, "a relay is running")?;
    let _ = fs::remove_dir_all(&files);
    create_private_dir(&files)?;

    let _keeper = Keeper::start(&files, Some(serving))?;
    let gateway = Gateway::at(&guard.manifest.server, &guard.manifest.key()?)?;
    let routing = Routing::fill(&files, gateway, &forges, &person, guard.dir())?;
    let include = quoted(&[routing.git_parameter.to_string_lossy()]);
    let routes = format!("{}_ceiling_include={include}\n", lines(&routing.variables));
    replace(&files.join(LINES), routes.as_bytes(), 0o600)?;
    let serving = std::thread::spawn(move || routing.relay.serve());

    std::env::set_current_dir("/").context("/")?;
    let null = File::options().write(true).open("/dev/null").context("/dev/null")?;
    rustix::stdio::dup2_stdout(null).context("/dev/null")?;
    let needed = [files.join(LINES), guard.dir().unwrap_or(&dir).join(layout::MANIFEST)];
    while needed.iter().all(|file| file.exists()) && !serving.is_finished() {
        std::thread::sleep(LOOK_AGAIN);
    }
    Ok(())
}

fn lines(variables: &Variables) -> String {
    let lines = variables.iter().map(|(name, value)| match value {
        Some(value) => format!("export {}={}\n", name.display(), quoted(&[value.to_string_lossy()])),
        None => format!("unset {}\n", name.display()),
    });
    lines.collect()
}

fn open(dir: &Path, lock: &str) -> Result<File> {
    File::options().create(true).append(true).open(dir.join(lock)).context(dir.display())
}

/// In the user's cache, or in /tmp for a user with no home that will do. Containers can share a home, but not their loopback.
fn private_dir(guard: &Guard, forges: &[Forge], person: &Environment) -> Result<PathBuf> {
    let me = rustix::process::geteuid().as_raw();
    let network = fs::read_link("/proc/self/ns/net").ok();
    let forges = serde_json::to_string(forges).context("the forges")?;
    let settings: Vec<_> = route::persons_settings()?.iter().map(|name| person.get(name)).collect();
    let key = guard.manifest.key()?.hash();
    let name = format!("{:016x}", hash((me, guard.dir(), key, forges, network, settings)));
    let in_cache = std::env::home_dir().map(|home| home.join(".cache/ceiling/relay").join(&name));
    // gh opens the socket by its whole path.
    let in_cache =
        in_cache.filter(|dir| dir.join(FILES).join(route::SOCKET).as_os_str().len() <= LONGEST_SOCKET);
    let is_private = |dir: &PathBuf| {
        create_private_dir(dir).is_ok()
            && dir.symlink_metadata().is_ok_and(|found| found.uid() == me && found.mode() & 0o077 == 0)
    };
    let mut choices = in_cache.into_iter().chain([format!("/tmp/ceiling-relay-{name}").into()]);
    choices.find(is_private).ok_or_else(|| Code::Failed.because("the relay has no private directory"))
}
