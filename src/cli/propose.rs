//! `ceiling propose`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::Checked;
use super::{As, Output};
use crate::doors::{Gated, Guard, gate, typed};
use crate::error::{Code, Context, DENIED, HELD};
use crate::policy::{ActionType, Verdict};
use crate::process::code_of;
use crate::text::{Span, printable};
use crate::wire::{ProposedAction, Status, Stop};

/// Propose a typed action; commits, pushes, merges and pull requests are also carried out
#[derive(clap::Args)]
pub struct Args {
    /// An action type, such as pr_open
    #[arg(value_name = "TYPE")]
    kind: ActionType,
    /// A JSON object, or - to read one from standard input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    payload: String,
    /// Block for a person's answer, at most this long
    #[arg(long, value_name = "D")]
    wait: Option<Span>,
    #[command(flatten)]
    who: As,
}

/// What came of a proposal.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proposed {
    /// `auto_approve` if it may go ahead now, by the mode or by a person's approval.
    policy: Verdict,
    /// Absent if there was nothing to decide: an ordinary command, scratch, or nothing to send.
    #[serde(flatten)]
    action: Option<ProposedAction>,
    /// For a type that is carried out: the status of its commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_status: Option<u8>,
    /// What they printed, such as the URL of a pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let Some(guard) = Guard::find()? else { return self.who.again_in_a_guard() };
        let payload = match &*self.payload {
            "-" => std::io::read_to_string(std::io::stdin()).or_code(Code::Invalid, "payload")?,
            _ => self.payload,
        };
        match self.kind {
            ActionType::Terminal => return decide_line(&guard, &payload, out),
            ActionType::RequestElevation => {
                return Err(Code::Invalid
                    .because("TYPE: an elevation is not proposed")
                    .hint("Use `ceiling request-elevation`.")
                    .into());
            }
            _ => {}
        }
        let patience = self.wait.map_or_else(gate::patience, |wait| Ok(wait.0))?;
        let (proposed, status) = match typed::propose(&guard, self.kind, &payload, patience) {
            Ok(done) => {
                let action = done.id.map(|id| guard.client()?.get(&format!("/api/agent/actions/{id}")));
                // `output` below has it.
                let action = action.transpose()?.map(|action| ProposedAction { output: None, ..action });
                let (exit_status, output) =
                    done.ran.map(|(status, output)| (code_of(status), output)).unzip();
                (
                    Proposed { policy: Verdict::AutoApprove, action, exit_status, output },
                    exit_status.unwrap_or(0),
                )
            }
            Err(stop) => {
                let status = stop.exit_status();
                let (policy, action) = match stop {
                    Stop::Held(action) if out.json => (Verdict::RequireApproval, action),
                    Stop::Denied(action) if out.json => (Verdict::Deny, action),
                    stop => return Err(stop),
                };
                (Proposed { policy, action: Some(*action), exit_status: None, output: None }, status)
            }
        };
        out.show(&proposed, describe).map(|_| status)
    }
}

/// A line's effects are filed by the doors that they meet when it runs, so here it is only checked.
fn decide_line(guard: &Guard, payload: &str, out: Output) -> Gated<u8> {
    #[derive(Deserialize)]
    struct Line {
        command: String,
    }
    let line: Line = crate::wire::parse(payload.as_bytes()).or_code(Code::Invalid, "payload")?;
    let checked = Checked::of(guard, &line.command)?;
    out.show(&checked, super::check::describe)?;
    Ok(match checked.decision.policy {
        Verdict::AutoApprove => 0,
        Verdict::RequireApproval => HELD,
        Verdict::Deny => DENIED,
    })
}

fn describe(proposed: &Proposed) -> String {
    let output = printable(proposed.output.as_deref().unwrap_or_default());
    match &proposed.action {
        Some(action) if matches!(action.status, Status::Consumed | Status::AutoApproved) => {
            format!(
                "{}Go ahead, then run `ceiling report {} executed` or `… failed`.",
                super::approve::describe(action),
                action.id
            )
        }
        Some(action) => format!("{output}{}", super::approve::describe(action)),
        None => format!("{output}There was nothing to decide."),
    }
}
