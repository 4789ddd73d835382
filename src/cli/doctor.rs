//! `ceiling doctor`

use super::Output;
use super::output::{BOLD, GREEN, PLAIN, RED, YELLOW, cell, table};
use crate::doors::Gated;
use crate::setup::doctor::{self, Health, Report, Setup};

/// Prove that the guard is live in this shell and this worktree
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let report = doctor::examine();
        out.show(&report, describe).map(|_| (!report.ok).into())
    }
}

fn describe(report: &Report) -> String {
    let rows = report.checks.iter().flat_map(|check| {
        let status = match check.status {
            Health::Ok => cell(GREEN, "ok"),
            Health::Warning => cell(YELLOW, "warning"),
            Health::Failed => cell(RED, "failed"),
        };
        let fix = check.fix.iter().map(|fix| vec![cell(PLAIN, ""), cell(PLAIN, ""), cell(PLAIN, fix)]);
        [vec![status, cell(BOLD, check.name), cell(PLAIN, &check.detail)]].into_iter().chain(fix)
    });
    let setup = match report.setup {
        Setup::Unguarded => "",
        Setup::OneUser => {
            "Set-up: one user. It stops mistakes and retries, not an agent that works round it."
        }
        Setup::Sealed => "Set-up: sealed. The agent has no credential of the person's, but for what is lent.",
        Setup::SeparateUser => {
            "Set-up: separate user. The agent can't reach the store, the policy or the people's routes."
        }
        Setup::Gateway => {
            "Set-up: separate user, with the gateway. The agent has no forge credential, so no route round the shims can write."
        }
    };
    format!("{}\n{setup}", table(&[], rows))
}
