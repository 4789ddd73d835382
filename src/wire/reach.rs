//! What the gateway reaches with the person's own credentials, and how a door names a repository that has no web URL.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Forge;
use crate::endpoint::{SshHost, SshUrl};
use crate::policy::ForgeKind;

/// Stands for every repository that is reached over SSH or by its path.
pub const DIRECT_HOST: &str = "direct.invalid";
/// A fetch from such a repository upgrades a request for this path and [`direct_name`] to git's own protocol.
pub const FETCHES: &str = "/api/agent/fetches";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reach {
    pub forges: Vec<Forge>,
    pub ssh: Vec<SshHost>,
    /// Git directories, with their links resolved.
    pub paths: Vec<String>,
    /// Those that are not served, since an earlier agent could write them.
    pub distrusted: Vec<String>,
    /// The real name of each host in `ssh` that is an alias.
    pub aliases: BTreeMap<String, String>,
}

impl Reach {
    pub fn serves_ssh(&self, url: &SshUrl) -> bool {
        self.ssh.contains(&url.host())
    }

    pub fn has_direct_remotes(&self) -> bool {
        !self.ssh.is_empty() || !self.paths.is_empty()
    }
}

pub fn direct_forge() -> Forge {
    Forge { url: format!("https://{DIRECT_HOST}"), kind: Some(ForgeKind::Gitea), repositories: Vec::new() }
}

/// The repository on [`DIRECT_HOST`] that stands for the one at `url`.
pub fn direct_name(url: &str) -> String {
    format!("url/{}", hex::encode(url))
}

/// The URL that a path on [`DIRECT_HOST`] starts with.
pub fn direct_url(path: &str) -> Option<String> {
    let encoded = path.strip_prefix("url/")?.split(['.', '/', '?']).next()?;
    String::from_utf8(hex::decode(encoded).ok()?).ok()
}
