//! `ceiling pending`

use super::output::{BOLD, DIM, PLAIN, YELLOW, cell, paint, table, when};
use super::queue::all;
use super::{Output, people};
use crate::doors::Gated;
use crate::text::shorten;
use crate::wire::ProposedAction;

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
