//! `ceiling notifications`

use super::output::{BOLD, PLAIN, YELLOW, cell, table};
use super::{Output, people};
use crate::doors::Gated;
use crate::wire::Notification;

/// List requests that wait for you, and elevations that are about to end
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        out.show(&people()?.get("/api/notifications")?, |all: &Vec<Notification>| {
            let row = |one: &Notification| {
                vec![
                    cell(YELLOW, one.kind),
                    cell(BOLD, one.approval_id.clone().unwrap_or_default()),
                    cell(PLAIN, &one.message),
                ]
            };
            if all.is_empty() {
                "Nothing needs you.".into()
            } else {
                table(&["KIND", "ACTION", "WHAT"], all.iter().map(row))
            }
        })
    }
}
