//! What a sealed guard's doors are told of the seal. It only shapes what they ask and say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::{any_path, any_paths};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sealed {
    #[serde(flatten)]
    pub sight: Sight,
    /// The workspace's git directory.
    #[serde(with = "any_paths")]
    pub common_dir: Vec<PathBuf>,
    /// The tools whose logins are hidden.
    pub hidden_tools: Vec<String>,
    /// The authority is on this machine, and so can run a command for the agent.
    pub takes_errands: bool,
    /// What the agent started with.
    pub variables: BTreeMap<String, String>,
    /// Must not be there.
    #[serde(with = "any_paths")]
    pub closed: Vec<PathBuf>,
}

/// What the agent can see, as `status` tells it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sight {
    #[serde(with = "any_path")]
    pub workspace: PathBuf,
    #[serde(with = "any_paths")]
    pub writable: Vec<PathBuf>,
    #[serde(with = "any_paths")]
    pub readable: Vec<PathBuf>,
    pub lent: Vec<String>,
    pub hidden_logins: Vec<String>,
    /// The hosts and paths that the gateway reaches with the person's credentials.
    pub served: Vec<String>,
}

impl Sight {
    /// Whether the person has the same file at `path`.
    pub fn is_shared(&self, path: &Path) -> bool {
        self.writable.iter().chain(&self.readable).any(|dir| path.starts_with(dir))
    }
}
