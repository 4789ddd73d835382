//! Where a person's notifications are sent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TargetId;
use crate::secret::Secret;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Json,
    Slack,
    Ntfy,
}

/// Either a `url` or a `command`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewTarget {
    pub url: Option<Secret>,
    /// Guessed from the URL's host if left out.
    pub format: Option<Format>,
    /// A program and its arguments. Taken only over the people's socket.
    pub command: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub id: TargetId,
    /// `json`, `slack`, `ntfy` or `command`.
    pub kind: String,
    /// Why the latest delivery failed, if it did.
    pub last_error: Option<String>,
    /// What a webhook is signed with. Only the answer that adds it has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<Secret>,
}
