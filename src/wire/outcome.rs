//! How an action came out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::approval::Ending;
use crate::policy::Time;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Outcome {
    /// Absent when nobody saw the command end, or it never started.
    pub exit_status: Option<i32>,
    /// It failed, and the remote is known to be as it was.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub changed_nothing: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Outcome {
    /// For an action that has no exit status.
    pub fn saying(detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..Self::default() }
    }

    pub fn ending(&self) -> Ending {
        match self.exit_status {
            Some(0) => Ending::Succeeded,
            _ if self.changed_nothing => Ending::ChangedNothing,
            _ => Ending::Failed,
        }
    }

    /// A phrase for the log.
    pub fn summary(&self) -> String {
        match (&self.detail, self.exit_status) {
            (Some(detail), _) => detail.clone(),
            (None, Some(status)) => format!("exit status {status}"),
            (None, None) => "the result is unknown".into(),
        }
    }
}

/// What came of an action that the trusted side carried out: a command's streams, the forge's reply to a
/// request, or its remarks on a push.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    pub ran_at: Time,
    pub stdout: String,
    pub stderr: String,
}
