//! Proposed actions, people's answers to them, and the audit log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ActionId, AgentId, Credential, ElevationInput, Evidence, Granted, Outcome, Output};
use crate::approval::{Basis, Status};
use crate::policy::{Action, ActionType, Elevated, Mode, ReasonCode, Time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProposedAction {
    pub id: ActionId,
    /// Its place in the order of filing: the cursor for paging.
    pub seq: i64,
    /// The agent's name.
    pub agent: String,
    pub agent_id: AgentId,
    /// The type of the strictest effect.
    pub action_type: ActionType,
    /// What is asked, in a phrase.
    pub prompt: String,
    #[serde(flatten)]
    pub action: Action,
    /// Whether all of this is the agent's word, or what the trusted side worked out and will carry out.
    #[serde(default)]
    pub basis: Basis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<Credential>,
    pub status: Status,
    pub reason_code: ReasonCode,
    pub reason: String,
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elevation: Option<Elevated>,
    pub created_at: Time,
    pub expires_at: Time,
    pub decided_by: Option<String>,
    pub decided_at: Option<Time>,
    /// What the person said when denying it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denial_reason: Option<String>,
    /// The newer request that made this one expire.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<ActionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// On a request for elevation: what was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<ElevationInput>,
    /// On a request for elevation: what was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Granted>,
    /// Once the trusted side has carried it out. Lists leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Output>,
    /// What whoever asked can do next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ActionDetail {
    #[serde(flatten)]
    pub action: ProposedAction,
    #[serde(flatten)]
    pub evidence: Evidence,
    /// It is pending, and this authority can carry it out.
    #[serde(default)]
    pub sendable: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Approve {
    /// On a request for elevation: grant fewer minutes than were asked for.
    #[schemars(range(min = 5, max = 1440))]
    pub minutes: Option<u32>,
    /// Also write a rule that releases this type, where the table permits one.
    pub always: bool,
    /// On a push: also approve one pull request from that branch at that commit.
    pub with_pr: bool,
    /// Fail, and approve nothing, if it can't be carried out now.
    pub send: bool,
    /// Only approve. It is carried out when the agent repeats it.
    pub no_send: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Deny {
    /// The agent is told this.
    pub reason: Option<String>,
}

/// Lists run from the newest to the oldest.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalsQuery {
    /// `pending` if left out.
    pub status: Option<Status>,
    /// An agent's name or id.
    pub agent: Option<String>,
    pub action_type: Option<ActionType>,
    /// Only rows whose `seq` is below this.
    pub before: Option<i64>,
    /// 100 if left out.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AuditQuery {
    /// An agent's name or id.
    pub agent: Option<String>,
    pub event: Option<Event>,
    /// Only rows whose `seq` is below this.
    pub before: Option<i64>,
    /// Only rows whose `seq` is above this. The list then runs from the oldest to the newest.
    pub after: Option<i64>,
    /// 100 if left out.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
}

macro_rules! events {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
        pub enum Event {
            $(#[serde(rename = $name)] #[strum(serialize = $name)] $variant,)*
        }
    };
}
events! {
    Created = "proposed_action.created",
    Approved = "proposed_action.approved",
    Denied = "proposed_action.denied",
    Consumed = "proposed_action.consumed",
    Executed = "proposed_action.executed",
    Failed = "proposed_action.failed",
    Replaced = "proposed_action.replaced",
    Outdated = "proposed_action.outdated",
    Written = "gateway.write",
    Signed = "gateway.sign",
    AgentAdded = "agent-key.create",
    AgentRotated = "agent-key.rotate",
    AgentRemoved = "agent-key.remove",
    ModeSet = "agent-key.mode",
    RuleSet = "agent-key.rule",
    Elevated = "agent-key.elevate",
    ElevationEnded = "agent-key.elevation-end",
    AgentHandedOver = "agent-key.owner",
    PersonAdded = "person.create",
    PersonRotated = "person.rotate",
    PersonRemoved = "person.remove",
    ForgeAdded = "forge.create",
    ForgeRemoved = "forge.remove",
    TargetAdded = "notification-target.create",
    TargetRemoved = "notification-target.remove",
}

impl std::str::FromStr for Event {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        crate::policy::variant_named("event", text)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditRow {
    /// The cursor for paging.
    pub seq: i64,
    pub at: Time,
    pub event: Event,
    /// The name of the person or agent that did it.
    pub actor: String,
    pub reason: String,
    pub agent: Option<String>,
    /// The agent's mode in force.
    pub mode: Option<Mode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elevation: Option<Elevated>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action_id: Option<ActionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}
