//! What came of a write.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::wire::Outcome;

pub struct Done {
    pub outcome: Outcome,
    pub kept: Kept,
}

/// The forge's or the command's own answer, for whoever asked and for a repeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    /// There was none.
    Nothing,
    Reply {
        status: u16,
        headers: Vec<(String, String)>,
        #[serde(with = "hex")]
        body: Vec<u8>,
    },
    Report(Report),
    Streams {
        stdout: String,
        stderr: String,
    },
}

/// What the agent's git is told of a push.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// Printed as `remote: …`.
    pub said: String,
    /// Why each refused ref was refused.
    pub refused: BTreeMap<String, String>,
}

impl Done {
    pub(super) fn new(succeeded: bool, detail: String, kept: Kept) -> Self {
        let exit_status = Some(if succeeded { 0 } else { 1 });
        Self { outcome: Outcome { exit_status, changed_nothing: false, detail: Some(detail) }, kept }
    }

    /// It failed before the forge could act on it.
    pub fn not_sent(why: impl std::fmt::Display) -> Self {
        let mut done = Self::new(false, format!("nothing was sent: {why}"), Kept::Nothing);
        done.outcome.changed_nothing = true;
        done
    }

    pub(super) fn unanswered(why: impl std::fmt::Display) -> Self {
        Self::new(false, format!("it may have been sent: {why}"), Kept::Nothing)
    }
}

impl Kept {
    /// As standard output and standard error.
    pub fn streams(&self) -> (String, String) {
        match self {
            Self::Nothing => Default::default(),
            Self::Reply { body, .. } => (String::from_utf8_lossy(body).into_owned(), String::new()),
            Self::Streams { stdout, stderr } => (stdout.clone(), stderr.clone()),
            Self::Report(Report { said, refused }) => {
                let remarks = said.lines().map(|line| format!("remote: {line}\n"));
                let refusals = refused.iter().map(|(name, why)| format!("refused: {name} ({why})\n"));
                (String::new(), remarks.chain(refusals).collect())
            }
        }
    }
}
