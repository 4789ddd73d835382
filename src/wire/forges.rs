//! The forges whose tokens the authority keeps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{ForgeKind, RepoId};
use crate::secret::Secret;

/// A request for `https://HOST/PATH` goes to `GATEWAY/HOST/PATH` on the agents' routes, with the agent's key.
pub const GATEWAY: &str = "/api/agent/gateway";
/// The URL by which the agent's tool knows `https://HOST`, for the links in a reply.
pub const BASE_HEADER: &str = "ceiling-base";
/// A push to refs under this only shows its commits to the authority. Nothing reaches the forge.
pub const STAGE: &str = "refs/ceiling/stage/";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Forge {
    /// The scheme, host and port, as in `https://github.com`.
    pub url: String,
    /// If it isn't known, each request's path says which API it is for.
    pub kind: Option<ForgeKind>,
    /// Patterns such as `acme/*`, in lower case. If there are any, the gateway serves no other repository.
    pub repositories: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewForge {
    pub url: String,
    pub token: Secret,
    /// Left out, the host's name is taken as a hint.
    #[serde(default)]
    pub kind: Option<ForgeKind>,
    #[serde(default)]
    pub repositories: Vec<String>,
}

impl Forge {
    /// With its port, if the URL has one.
    pub fn host(&self) -> &str {
        self.url.split_once("://").map_or(&self.url, |(_, host)| host)
    }

    /// Without its port.
    pub fn host_name(&self) -> &str {
        let with_port = self.host().rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        with_port.map_or(self.host(), |(name, _)| name)
    }

    /// The repository that a remote's URL names here. HTTP names a forge by host and port, SSH by its host alone.
    pub fn repository_at(&self, url: &str) -> Option<RepoId> {
        let repository = RepoId::of_url(url);
        let is_here = match url::Url::parse(url) {
            Ok(web) if matches!(web.scheme(), "http" | "https") => {
                web.origin().ascii_serialization() == self.url
            }
            _ => repository.host() == self.host_name(),
        };
        is_here.then_some(repository)
    }

    /// Every host that the token is for. GitHub's own service has its API and uploads on hosts of their own.
    pub fn hosts(&self) -> Vec<String> {
        let is_hosted = self.host() == "github.com" || self.host().ends_with(".ghe.com");
        ["", "api.", "uploads."]
            .iter()
            .take(if is_hosted { 3 } else { 1 })
            .map(|prefix| format!("{prefix}{}", self.host()))
            .collect()
    }

    /// `repository` is a path such as `acme/app`.
    pub fn serves(&self, repository: &str) -> bool {
        let repository = repository.to_lowercase();
        self.repositories.is_empty()
            || self.repositories.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(&repository))
    }
}
