//! A write as the agent sent it, which the gateway has yet to examine.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::access::Access;
use super::api::ReceivedRequest;
use super::command::ReceivedCommand;
use super::git::ReceivedPush;
use super::holding::Holding;
use crate::error::{Context, Result};
use crate::secret::sha256;
use crate::wire::Errand;

const WORK_FILE: &str = "work.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Push(ReceivedPush),
    Request(ReceivedRequest),
    Command(ReceivedCommand),
    /// Commands of a line that has yet to start. They are only ever described.
    Steps(Vec<ReceivedCommand>),
    Errand(Errand),
    /// As `Steps`.
    Errands(Vec<Errand>),
}

#[derive(Clone)]
pub struct Job {
    pub access: Access,
    pub(super) work: Work,
    pub(super) holding: Arc<Holding>,
}

impl Job {
    /// Keeps the job for a person's answer, and returns the name by which it is found again.
    /// `None` for one that an approval doesn't carry out.
    pub fn keep(&self) -> Result<Option<String>> {
        // A tag has the time in it, so only the text that git makes next can be signed.
        if self.is_only_described() || matches!(self.work, Work::Errand(Errand::Signature(_))) {
            return Ok(None);
        }
        self.holding.keep(WORK_FILE, &serde_json::to_vec(&self.work).context("can't write the request")?)?;
        Ok(Some(self.holding.name()))
    }

    /// `None` if this authority doesn't have it.
    pub fn reopen(access: Access, name: &str) -> Option<Self> {
        let holding =
            access.gateway.holdings.reopen(&access.agent, name, access.config.settings.max_held_mib << 20)?;
        let work = serde_json::from_slice(&std::fs::read(holding.path(WORK_FILE)).ok()?).ok()?;
        Some(Self { access, work, holding })
    }

    /// The same when the agent does the same again, whatever has happened on the forge since.
    pub fn repeat_key(&self) -> Option<String> {
        match &self.work {
            Work::Push(push) => push.repeat_key(&self.access.upstream),
            Work::Request(request) => Some(request.repeat_key()),
            Work::Command(command) => Some(command.repeat_key()),
            Work::Steps(_) | Work::Errands(_) | Work::Errand(Errand::Signature(_)) => None,
            Work::Errand(errand) => {
                Some(sha256(format!("errand {:?} {errand:?}", self.access.origin()?.site.workspace)))
            }
        }
    }

    /// Whether the forge itself shows if the job is done already, as it does for a ref that is pushed to.
    pub fn leaves_a_trace(&self) -> bool {
        matches!(&self.work, Work::Push(push) if push.leaves_a_trace())
    }

    pub fn is_only_described(&self) -> bool {
        matches!(self.work, Work::Steps(_) | Work::Errands(_))
    }
}
