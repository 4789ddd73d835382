//! What a sealed agent asks to have done outside. The trusted side works out for itself what each would do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{PersonsVariables, ProposedAction};
use crate::policy::Permissions;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    Command(OutsideCommand),
    /// Gives one of the workspace's remotes a URL, which the gateway then serves.
    Remote {
        name: String,
        url: String,
    },
    /// Signs this text, which is a commit or a tag.
    Signature(#[serde(with = "hex")] Vec<u8>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OutsideCommand {
    pub argv: Vec<String>,
    pub cwd: String,
    /// Those that the agent has set.
    pub variables: BTreeMap<String, String>,
    #[serde(with = "hex")]
    pub input: Vec<u8>,
    /// It is asked for as it is, whatever the catalogue says of it.
    pub is_any_command: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Errands {
    pub errands: Vec<Errand>,
    /// They are the steps of a line that has yet to start, as in a [`super::Submission`].
    pub ahead: bool,
    pub restrictions: Permissions,
    /// The id of a [`super::CallTag`].
    pub call: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signed {
    /// What the signing program wrote.
    Signature {
        stdout: String,
        stderr: String,
    },
    Stopped(Box<ProposedAction>),
}

/// A person who approves from a terminal on the authority's machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approver {
    pub variables: PersonsVariables,
    /// Where their process takes a command to run in its terminal.
    pub socket: std::path::PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApproveHere {
    pub how: super::Approve,
    pub approver: Approver,
}
