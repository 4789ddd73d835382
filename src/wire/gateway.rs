//! What a door says to the gateway. The gateway takes none of it for a fact.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ProposedAction;
use crate::approval::Status;
use crate::policy::{Permissions, Time};

/// A request for `https://HOST/PATH` goes to `GATEWAY/HOST/PATH` on the agents' routes, with the agent's key.
pub const GATEWAY: &str = "/api/agent/gateway";
/// The URL by which the agent's tool knows `https://HOST`, if that is not the real one.
pub const BASE_HEADER: &str = "ceiling-base";
/// Holds a [`CallTag`].
pub const CALL_HEADER: &str = "ceiling-call";

/// Marks the requests of one command, so that its door can ask afterwards what became of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallTag {
    /// A step of a tagged line has the line's id, `_`, and its own.
    pub id: String,
    /// An `ask` pattern that the command matches. It can only get the requests held.
    pub asks: Option<String>,
}

impl CallTag {
    /// The id of the outermost command.
    pub fn line(&self) -> &str {
        self.id.split('_').next().unwrap_or_default()
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (id, asks) = match text.split_once('.') {
            Some((id, asks)) => (id, Some(String::from_utf8(hex::decode(asks).ok()?).ok()?)),
            None => (text, None),
        };
        Some(Self { id: id.into(), asks })
    }
}

impl fmt::Display for CallTag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.asks {
            Some(pattern) => {
                write!(f, "{}.{}", self.id, hex::encode(crate::text::shorten(pattern, 200).as_bytes()))
            }
            None => f.write_str(&self.id),
        }
    }
}

/// Asks the trusted side to run a built-in gh or glab command. It is one line of JSON, which the bytes of
/// each command's `inputs`, and then of its `push`, follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub commands: Vec<ForgeCommand>,
    /// The commands are the steps of a line that has yet to start. A person answers once for them all, and each
    /// is carried out when the line submits it again.
    pub ahead: bool,
    /// The `deny` and `ask` patterns that the door found to match. They can only tighten.
    pub restrictions: Permissions,
    /// The id of a [`CallTag`].
    pub call: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ForgeCommand {
    /// `gh` or `glab`, and its arguments, with any alias expanded.
    pub argv: Vec<String>,
    /// The forge's host, with its port.
    pub host: String,
    /// The repository that the tool would choose where the arguments name none, as `acme/app`.
    pub repository: Option<String>,
    /// The repository that the current branch is pushed to, if that is another.
    pub fork: Option<String>,
    /// The current branch, by its name on the forge.
    pub branch: Option<String>,
    pub cwd: String,
    pub inputs: Vec<Input>,
    /// Commits to push to a branch before the command runs.
    pub push: Option<PushFirst>,
}

/// A file that the arguments name, or `-` for standard input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub size: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PushFirst {
    pub branch: String,
    pub head: String,
    /// Of the pack that holds the commits.
    pub size: u64,
}

/// What came of something that a door submitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
pub enum Submitted {
    /// The door goes on by itself, and each request is judged at the gateway.
    GoOn,
    Held {
        action: Box<ProposedAction>,
    },
    Denied {
        action: Box<ProposedAction>,
    },
    /// `earlier` if an approval had carried it out already.
    Ran {
        action: Box<ProposedAction>,
        earlier: bool,
    },
}

impl Submitted {
    pub fn stopped(action: Box<ProposedAction>) -> Self {
        if action.status == Status::Denied { Self::Denied { action } } else { Self::Held { action } }
    }
}

/// Asks whether an approval has carried this push out already.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RepeatedPush {
    pub url: String,
    /// Each ref with its new id.
    pub refs: Vec<(String, Option<String>)>,
    pub options: Vec<String>,
    /// The id of a [`CallTag`].
    pub call: Option<String>,
}

/// Asks to send the LFS objects that `git lfs push` has just uploaded, and that no push will take along.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LfsPush {
    pub url: String,
    pub since: Time,
    pub restrictions: Permissions,
}
