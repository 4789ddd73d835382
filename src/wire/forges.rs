//! The forges whose tokens the authority keeps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{ForgeKind, RepoId};
use crate::secret::Secret;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Forge {
    /// The scheme, host and port, as in `https://github.com`.
    pub url: String,
    /// If it isn't known, each request's path says which API it is for.
    pub kind: Option<ForgeKind>,
    /// Patterns such as `acme/*`, in lower case. If there are any, the gateway serves no other repository.
    pub repositories: Vec<String>,
}

/// A forge with its token, as people see it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ForgeSummary {
    #[serde(flatten)]
    pub forge: Forge,
    /// The name of the person who added the token.
    pub person: String,
    /// It also serves the agents of people who have no token of their own for this forge.
    pub shared: bool,
}

/// Which credential an action would use. Never its value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Credential {
    /// Where it comes from. A token that is replaced gets another.
    pub source: String,
    /// Whose it is: a person's name, or an account's on the forge.
    pub account: String,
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
    /// Offer the token to everyone's agents.
    #[serde(default)]
    pub shared: bool,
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

    /// GitHub's own services have their API and uploads on hosts of their own.
    pub fn is_hosted_by_github(&self) -> bool {
        self.host() == "github.com" || self.host().ends_with(".ghe.com")
    }

    /// Every host that the token is for.
    pub fn hosts(&self) -> Vec<String> {
        let prefixes: &[&str] = if self.is_hosted_by_github() { &["", "api.", "uploads."] } else { &[""] };
        prefixes.iter().map(|prefix| format!("{prefix}{}", self.host())).collect()
    }

    /// The one spelling by which the gateway knows a repository. `repository` is a path such as `acme/app`.
    pub fn url_of(&self, repository: &str) -> String {
        format!("{}/{}.git", self.url, repository.to_lowercase())
    }

    pub fn is_limited(&self) -> bool {
        !self.repositories.is_empty()
    }

    pub fn serves(&self, repository: &str) -> bool {
        let repository = repository.to_lowercase();
        let matches = |pattern: &String| wildmatch::WildMatch::new(pattern).matches(&repository);
        !self.is_limited() || self.repositories.iter().any(matches)
    }
}
