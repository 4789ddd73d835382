//! Elevations: granting one, asking for one, and what an agent and its owner are told.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ActionId, AgentId};
use crate::approval::Status;
use crate::policy::{Mode, RuleTarget, Time, Verdict};

/// A person elevates an agent.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Elevate {
    /// Above the agent's own mode.
    pub mode: Mode,
    #[schemars(range(min = 5, max = 1440))]
    pub minutes: u32,
    #[serde(default)]
    pub reason: Option<String>,
}

/// An agent asks to be elevated.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestElevation {
    /// One of the agent's `requestableModes`.
    pub mode: Mode,
    /// The person may grant fewer.
    #[schemars(range(min = 5, max = 1440))]
    pub minutes: u32,
    /// Why, in a sentence that the person will read.
    pub reason: String,
}

/// The `input` of an action of type `request_elevation`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ElevationInput {
    pub mode: Mode,
    pub minutes: u32,
    pub reason: String,
    pub key_id: AgentId,
    pub own_mode: Mode,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Granted {
    pub from: Mode,
    pub mode: Mode,
    pub minutes: u32,
    pub until: Time,
}

/// Where an agent stands.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub agent: String,
    /// The mode in force.
    pub mode: Mode,
    pub own_mode: Mode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elevation: Option<ElevationLeft>,
    pub requestable_modes: Vec<Mode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latest_request: Option<LatestRequest>,
    pub rules: BTreeMap<RuleTarget, Verdict>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ElevationLeft {
    pub from: Mode,
    pub until: Time,
    /// Rounded up.
    pub minutes_left: u32,
    /// The last 10 minutes.
    pub ending_soon: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LatestRequest {
    pub id: ActionId,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub granted: Option<Granted>,
}

/// Derived on each request. The same thing always has the same id, so a client can show it once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    pub id: String,
    pub kind: NotificationKind,
    pub agent: String,
    pub key_id: AgentId,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<ActionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minutes_left: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum NotificationKind {
    ElevationEnding,
    ElevationRequest,
    ApprovalRequest,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub version: String,
    /// The name of the person who asked.
    pub person: String,
    /// The authority's clock, which is the only one that counts.
    pub now: Time,
    pub agent_modes: AgentModes,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentModes {
    pub modes: Vec<Mode>,
    pub elevation: ElevationBounds,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ElevationBounds {
    pub min_minutes: u32,
    pub max_minutes: u32,
    pub notice_minutes: u32,
}
