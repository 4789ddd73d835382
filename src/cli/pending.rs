//! `ceiling pending`

use super::output::{BOLD, DIM, PLAIN, YELLOW, cell, paint, table, when};
use super::{Output, people};
use crate::client::Client;
use crate::doors::Gated;
use crate::error::Result;
use crate::text::shorten;
use crate::wire::{ApprovalsQuery, MAX_PAGE, ProposedAction};

/// List what waits for you
#[derive(clap::Args)]
pub struct Args {
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Keep following the queue, and in a terminal take answers
    #[arg(long)]
    watch: bool,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        if self.watch {
            super::watch::run(people()?, self.agent, out)?;
            return Ok(0);
        }
        out.show(&all(&people()?, self.agent)?, |actions| {
            if actions.is_empty() {
                return "Nothing waits.".into();
            }
            let row = |action: &ProposedAction| {
                let (id, what) = (cell(BOLD, &action.id), cell(PLAIN, shorten(&action.prompt, 100)));
                vec![
                    id,
                    cell(PLAIN, &action.agent),
                    cell(DIM, when(action.created_at)),
                    cell(YELLOW, action.action_type),
                    what,
                ]
            };
            table(&["ID", "AGENT", "ASKED", "TYPE", "WHAT"], actions.iter().map(row))
                + &paint(
                    DIM,
                    "Read one with `ceiling show ID`, then `ceiling approve ID` or `ceiling deny ID`.",
                )
        })
    }
}

/// From the oldest to the newest.
pub fn all(client: &Client, agent: Option<String>) -> Result<Vec<ProposedAction>> {
    let mut query = ApprovalsQuery { agent, limit: Some(MAX_PAGE), ..ApprovalsQuery::default() };
    let mut actions = Vec::new();
    loop {
        let page: Vec<ProposedAction> = client.list("/api/approvals", &query)?;
        query.before = page.last().map(|action| action.seq).filter(|_| page.len() == MAX_PAGE as usize);
        actions.extend(page);
        if query.before.is_none() {
            actions.reverse();
            return Ok(actions);
        }
    }
}
