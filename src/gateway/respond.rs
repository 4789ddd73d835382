//! Tells a tool what became of its write, in the tool's own protocol.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::api;
use super::done::{Kept, Report};
use super::git::{self, Commands};
use super::visit::Visit;
use crate::error::{Code, Error};
use crate::wire::{Outcome, ProposedAction, Status};

/// Says, for one, that a reply is the kept one of a request that an approval sent.
const NOTICE_HEADER: &str = "ceiling-notice";

/// Whoever waits for the result of a write.
pub enum Client {
    /// With a tag, a door is there to tell the agent why a push was stopped.
    Git {
        commands: Commands,
        is_tagged: bool,
    },
    Api(Box<Visit>),
}

pub enum WriteResult {
    /// There was nothing to do.
    Nothing,
    /// Held or denied.
    Stopped(Box<ProposedAction>),
    Ran {
        outcome: Outcome,
        kept: Kept,
        /// A line of Ceiling's own for the agent.
        notice: Option<String>,
    },
}

impl Client {
    pub fn answer(&self, result: WriteResult) -> Response {
        match self {
            Self::Git { commands, is_tagged } => self.answer_git(commands, *is_tagged, result),
            Self::Api(visit) => self.answer_api(visit, result),
        }
    }

    pub fn failure(&self, why: &Error) -> Response {
        match self {
            Self::Git { commands, .. } => {
                let said = format!("ceiling: {}\n", crate::text::one_line(&why.message));
                git::result(commands, &commands.refuse_all(said, "refused by the gateway"))
            }
            Self::Api(_) => api::refusal(why),
        }
    }

    fn answer_git(&self, commands: &Commands, is_tagged: bool, result: WriteResult) -> Response {
        let report = match result {
            WriteResult::Nothing => Report::default(),
            WriteResult::Stopped(action) => {
                let said = if is_tagged { String::new() } else { action.told() + "\n" };
                let why = if action.status == Status::Denied { "denied" } else { "held for approval" };
                commands.refuse_all(said, &format!("{why}: {}", action.id))
            }
            WriteResult::Ran { kept: Kept::Report(mut report), notice, .. } => {
                report.said.extend(notice.map(|notice| notice + "\n"));
                report
            }
            WriteResult::Ran { outcome, .. } => {
                return self.failure(&Code::Unavailable.because(outcome.summary()));
            }
        };
        git::result(commands, &report)
    }

    fn answer_api(&self, visit: &Visit, result: WriteResult) -> Response {
        match result {
            WriteResult::Nothing => self.failure(&Code::Failed.because("the gateway found nothing to send")),
            WriteResult::Stopped(action) => {
                // gh and glab print `message`.
                (StatusCode::FORBIDDEN, Json(json!({"message": action.told(), "id": action.id})))
                    .into_response()
            }
            WriteResult::Ran { kept: Kept::Reply { status, mut headers, body }, notice, .. } => {
                headers.extend(notice.map(|notice| (NOTICE_HEADER.into(), crate::text::one_line(&notice))));
                visit.reply(
                    StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY),
                    &headers,
                    body.into(),
                )
            }
            // Not a 5xx, which a client would try again by itself.
            WriteResult::Ran { outcome, .. } => self.failure(&Code::Failed.because(outcome.summary())),
        }
    }
}
