//! The forges whose APIs Ceiling knows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum ForgeKind {
    GitHub,
    GitLab,
    Gitea,
}

impl ForgeKind {
    pub const ALL: [Self; 3] = [Self::GitHub, Self::GitLab, Self::Gitea];

    /// The kind that a host's name suggests.
    pub fn hinted_by(host: &str) -> Option<Self> {
        let hints = [
            ("github", Self::GitHub),
            (".ghe.com", Self::GitHub),
            ("gitlab", Self::GitLab),
            ("gitea", Self::Gitea),
            ("codeberg", Self::Gitea),
        ];
        hints.into_iter().find(|(hint, _)| host.contains(hint)).map(|(_, kind)| kind)
    }
}
