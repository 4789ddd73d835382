//! Starts the trusted side's own gh or glab in a seal. It has a fresh home, and no network but the gateway.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::classify::forge::Cli;
use crate::client::Address;
use crate::config::create_private_dir;
use crate::deadline::run_within;
use crate::error::{Code, Context, Result, log};
use crate::gateway::access::Access;
use crate::gateway::holding::Holding;
use crate::gateway::mirrors::isolated_git;
use crate::seal::{self, OWN_DIR, Walls, What};
use crate::secret::Secret;
use crate::threads::lock;
use crate::wire::Forge;

const PATIENCE: Duration = Duration::from_mins(30);
const CANT_MAKE: &str = "can't make a seal for the command";
/// Nothing prompts, pages or calls home.
const QUIET: [(&str, &str); 8] = [
    ("GH_PROMPT_DISABLED", "1"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GH_TELEMETRY", "false"),
    ("GLAB_CHECK_UPDATE", "false"),
    ("GLAB_SEND_TELEMETRY", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("LANG", "C.UTF-8"),
];

fn own(name: &str) -> PathBuf {
    Path::new(OWN_DIR).join(name)
}

/// Where a path in a command's seal lies outside.
pub fn outside(walls: &Walls, inside: impl AsRef<Path>) -> Result<PathBuf> {
    walls.outside(inside.as_ref()).ok_or_else(|| Code::Failed.because(CANT_MAKE))
}

/// gh or glab, and the git that it calls.
pub struct Program {
    cli: Cli,
    path: PathBuf,
    git: PathBuf,
}

impl Program {
    pub fn find(cli: Cli, access: &Access) -> Option<Self> {
        let search = seal::TrustedPath::read(&access.gateway.home);
        let find = |name| search.program(name)?.canonicalize().ok();
        Some(Self { cli, path: find(cli.name())?, git: find("git")? })
    }

    /// The root goes when the first value is dropped.
    pub fn walls(&self, access: &Access, holding: &Holding, cwd: PathBuf) -> Result<(TempDir, Walls)> {
        create_private_dir(&holding.path(""))?;
        let real = |path: &Path| path.canonicalize().context(CANT_MAKE);
        let root = tempfile::tempdir_in(real(&holding.path(""))?).context(CANT_MAKE)?;
        let mut walls = Walls::bare(What::Writable(root.path().into()), cwd.clone());
        for dir in [own("home"), own("route"), own("tmp"), cwd] {
            fs::create_dir_all(outside(&walls, dir)?).context(CANT_MAKE)?;
        }
        walls.show(&self.path, own("bin").join(self.cli.name()));
        walls.show(&self.git, own("bin/git"));
        walls.show(
            real(isolated_git(&access.gateway.home).text(&["--exec-path"])?.as_ref())?,
            own("git-core"),
        );
        walls.show(real(&access.gateway.socket)?, own("agents.sock"));
        Ok((root, walls))
    }

    /// False where no seal can be made, or the program needs more of the machine than a seal shows.
    pub fn starts_in_a_seal(&self, access: &Access, holding: &Holding) -> bool {
        static KNOWN_TO_START: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        if lock(&KNOWN_TO_START).contains(&self.path) {
            return true;
        }
        match self.try_to_start(access, holding) {
            Ok(()) => _ = lock(&KNOWN_TO_START).insert(self.path.clone()),
            Err(why) => log(format_args!(
                "{} can't run in a seal, so its requests are judged one by one: {why}",
                self.path.display()
            )),
        }
        lock(&KNOWN_TO_START).contains(&self.path)
    }

    fn try_to_start(&self, access: &Access, holding: &Holding) -> Result<()> {
        let (_root, walls) = self.walls(access, holding, "/work".into())?;
        let (forge, key) = (access.upstream.forge.clone(), Secret::generate('l')?);
        let (program, args) = (self.cli.name().into(), vec!["--version".into()]);
        let output =
            Run { walls, forge, key, program, args, repository: None, has_input: false }.to_its_end()?;
        if output.status.success() {
            Ok(())
        } else {
            Err(Code::Failed.because(String::from_utf8_lossy(&output.stderr).trim()))
        }
    }
}

/// One run of a program in a seal.
#[derive(Serialize, Deserialize)]
pub struct Run {
    pub walls: Walls,
    pub forge: Forge,
    /// The key of its leave.
    pub key: Secret,
    pub program: String,
    pub args: Vec<String>,
    pub repository: Option<String>,
    pub has_input: bool,
}

impl Run {
    /// Only a process with one thread can make a seal, so this program starts itself again, as [`run_sealed`].
    pub fn to_its_end(&self) -> Result<Output> {
        let described = crate::memory_file::holding(&serde_json::to_vec(self).context(CANT_MAKE)?)?;
        let mut command = Command::new(crate::gateway::task::PROGRAM);
        command.arg0("ceiling").arg("sealed").env_clear().stdin(described);
        run_within(&mut command, PATIENCE).context(&self.program)
    }

    fn inside(&self) -> Result<u8> {
        let mut command = Command::new(own("bin").join(&self.program));
        let input = if self.has_input {
            File::open("/dev/stdin").context("standard input")?.into()
        } else {
            Stdio::null()
        };
        command.args(&self.args).stdin(input).env_clear().envs(QUIET);
        command
            .env("PATH", format!("{OWN_DIR}/bin:/usr/bin:/bin"))
            .env("HOME", own("home"))
            .env("TMPDIR", own("tmp"));
        command.env("GIT_EXEC_PATH", own("git-core"));
        command.env("GH_HOST", self.forge.host()).env("GITLAB_HOST", self.forge.host());
        if let Some(repository) = &self.repository {
            // gh finds no remote on a host with a port.
            command.env("GH_REPO", format!("{}/{repository}", self.forge.host()));
        }
        let (gateway, forges) = (Address::Socket(own("agents.sock")), std::slice::from_ref(&self.forge));
        crate::route::run_routed(&own("route"), &gateway, &self.key, forges, &mut command)
            .map(crate::process::code_of)
    }
}

/// Reads a [`Run`] from standard input, and makes it. Returns the program's exit status.
pub fn run_sealed() -> Result<u8> {
    let run: Run = serde_json::from_reader(std::io::stdin()).or_code(Code::Invalid, "standard input")?;
    seal::within(&run.walls, || run.inside())
}
