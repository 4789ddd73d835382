//! What a guard was told when it was set up.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::classify::catalogue::Tool;
use crate::client::Address;
use crate::config::{self, Home};
use crate::error::{Code, Result};
use crate::policy::Time;
use crate::secret::Secret;

/// The agent's key, where there is no key file.
const KEY_VAR: &str = "CEILING_KEY";

/// Every shimmed call reads it, so it is small.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub server: Address,
    pub key_file: PathBuf,
    /// Holds the owner's `permissions.json`.
    pub config_dir: PathBuf,
    /// The top of each repository whose `permissions.json` counts. With none, the one that a command runs in.
    #[serde(with = "crate::files::any_paths")]
    pub workspaces: Vec<PathBuf>,
    /// With links resolved. Outside a guard they are worked out when they are needed.
    pub scratch: Option<Vec<PathBuf>>,
    pub started_at: Time,
    /// The names of the owner's tools, whose entries are in the settings.
    pub own_tools: Vec<String>,
    /// The owner's config and state, if the agent is meant to be another user.
    pub owner: Option<Home>,
    #[serde(default)]
    pub is_sealed: bool,
}

impl Manifest {
    /// A manifest for the local authority. Its key file and its scratch are still to be named.
    pub fn local(home: &Home, own_tools: &[Tool], workspaces: Vec<PathBuf>) -> Self {
        Self {
            server: Address::Socket(home.agents_socket()),
            key_file: PathBuf::new(),
            config_dir: home.config.clone(),
            scratch: None,
            owner: None,
            is_sealed: false,
            workspaces,
            started_at: chrono::Utc::now(),
            own_tools: own_tools.iter().flat_map(|tool| tool.names.clone()).collect(),
        }
    }

    pub fn key(&self) -> Result<Secret> {
        let file = &self.key_file;
        let given = std::env::var(KEY_VAR).ok().filter(|key| !key.trim().is_empty());
        match given.filter(|_| !file.exists()) {
            Some(key) => Ok(Secret::new(key.trim())),
            None if file.as_os_str().is_empty() => Err(Code::BadConfig
                .because("this guard has no key")
                .hint(format_args!("Start the agent with its key in {KEY_VAR}."))),
            None => config::read_secret(file).map_err(|why| {
                why.hint(format_args!(
                    "The agent's user (uid {}) must be able to read its key there, or else have {KEY_VAR} and no file.",
                    rustix::process::geteuid().as_raw()
                ))
            }),
        }
    }
}

/// The top of the repository that the current directory is in.
pub(crate) fn workspace_by_files() -> Option<PathBuf> {
    let cwd = std::env::current_dir().ok()?;
    Some(cwd.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&cwd).into())
}
