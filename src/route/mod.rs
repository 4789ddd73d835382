//! Routes the agent's unchanged tools through the gateway, for each forge whose token the authority keeps.

mod clis;
mod git;
mod relay;
mod routes;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub(crate) use clis::{GH, GLAB, token_variables, unrouted_cli};
pub(crate) use git::git_parameter;
pub(crate) use git::{HELPER, host_name, is_routed};
pub(crate) use relay::{PROBE, PROBE_ANSWER, Relay};
pub use routes::{CALL_HEADER, Routes};

use crate::client::Client;
use crate::config::SocketPath;
use crate::error::{Context, Result};
use crate::secret::Secret;
use crate::setup::replace;
use crate::wire::Forge;

/// The relay's URL. `https://HOST/PATH` is `$CEILING_GATEWAY/-/HOST/PATH`.
pub(crate) const GATEWAY_VAR: &str = "CEILING_GATEWAY";
/// Names the file with the key for it. Harnesses drop a variable that has `KEY` in its name.
const AUTH_VAR: &str = "CEILING_GATEWAY_AUTH";
const KEY_FILE: &str = "key";
pub(crate) const SOCKET: &str = "gh.sock";

/// `None` removes a variable.
pub type Variables = Vec<(OsString, Option<OsString>)>;

pub(crate) fn forges(client: &Client) -> Result<Vec<Forge>> {
    client.get("/api/agent/forges")
}

/// For a guard's start, which an authority that is away must not hold up.
pub(crate) fn forges_if_quick(client: &Client) -> Vec<Forge> {
    forges(&client.with_patience(Duration::from_secs(1))).unwrap_or_default()
}

/// The agent's environment before it is routed, which says where its user's own settings are.
pub(crate) struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn with(changes: Variables) -> Self {
        let mut all: BTreeMap<_, _> = std::env::vars_os().collect();
        for (name, value) in changes {
            all.insert(name, value.unwrap_or_default());
        }
        all.retain(|_, value| !value.is_empty());
        Self(all)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(std::ffi::OsStr::new(name)).map(PathBuf::from)
    }

    pub fn config_home(&self) -> PathBuf {
        self.path("XDG_CONFIG_HOME").unwrap_or_else(|| self.path("HOME").unwrap_or_default().join(".config"))
    }
}

/// What the tools are told.
struct Route<'a> {
    dir: &'a Path,
    relay: SocketAddr,
    key: &'a Secret,
    forges: &'a [Forge],
    environment: &'a Environment,
}

/// The relay's two ends, and the files that lead to them.
pub(crate) struct Routing {
    pub listeners: Listeners,
    pub variables: Variables,
    /// To go ahead of the rest of `GIT_CONFIG_PARAMETERS`.
    pub git_parameter: OsString,
    pub keeper: Keeper,
}

pub(crate) struct Listeners {
    port: TcpListener,
    socket: UnixListener,
}

impl Routing {
    /// Fills `dir`, which is private to the agent's user. `lock` is held until `dir` has been removed.
    pub fn open(
        dir: &Path,
        key: &Secret,
        forges: &[Forge],
        environment: &Environment,
        lock: Option<File>,
    ) -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("can't listen on loopback")?;
        let keeper = Keeper::start(dir, &port, lock).context("can't start /bin/sh")?;
        let socket = SocketPath::new(&dir.join(SOCKET)).and_then(|path| UnixListener::bind(&path.short));
        let socket = socket.context(dir.display())?;
        let route = Route { dir, relay: port.local_addr().context("the relay")?, key, forges, environment };

        let mut variables = clis::configure(&route)?;
        variables.push((GATEWAY_VAR.into(), Some(format!("http://{}", route.relay).into())));
        variables.push((AUTH_VAR.into(), Some(route.write(KEY_FILE, key.expose())?.into())));
        let git_parameter = git::configure(&route)?;
        Ok(Self { listeners: Listeners { port, socket }, variables, git_parameter, keeper })
    }
}

impl Route<'_> {
    fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.dir)).context(path.display())?;
        replace(&path, content.as_ref(), 0o600).map(|()| path)
    }
}

/// A process that outlives the relay, however that ends, and holds its port until the files that name the port
/// are gone. Otherwise another user could take the port, and be sent the key.
pub(crate) struct Keeper(Child);

impl Keeper {
    fn start(dir: &Path, port: &TcpListener, lock: Option<File>) -> std::io::Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", r#"trap '' HUP INT TERM PIPE; read -r _; command -p rm -rf -- "$0""#])
            .arg(dir)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(OwnedFd::from(port.try_clone()?))
            .stderr(lock.map_or_else(Stdio::null, Stdio::from))
            .spawn()
            .map(Self)
    }
}

impl Drop for Keeper {
    /// Waiting closes its input first.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// Runs `command` with its tools routed to `server`, through a relay on threads of this process.
pub fn run_routed(
    _dir: &Path,
    _server: &crate::client::Address,
    _key: &Secret,
    _forges: &[Forge],
    _command: &mut Command,
) -> Result<std::process::ExitStatus> {
    Err(crate::error::Code::Failed.because("a command can't be routed by itself yet"))
}
