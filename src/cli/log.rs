//! `ceiling log`

use std::io::Write;

use super::output::{BOLD, Cell, DIM, GREEN, PLAIN, RED, cell, print, table, when};
use super::{Output, people};
use crate::client::Client;
use crate::doors::Gated;
use crate::error::{Context, Result};
use crate::text::shorten;
use crate::wire::{AuditQuery, AuditRow, Event, MAX_PAGE};

/// Read the audit log, oldest row first
#[derive(clap::Args)]
pub struct Args {
    /// Only rows about this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this event, such as proposed_action.created
    #[arg(long)]
    event: Option<Event>,
    /// Only the newest N rows, up to 1000 [default: 50, or all of them with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u32>,
    /// Only rows whose seq is above this, to go on from an earlier export
    #[arg(long, value_name = "SEQ", conflicts_with = "limit", requires = "json")]
    after: Option<i64>,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let client = people()?;
        let query = AuditQuery {
            agent: self.agent,
            event: self.event,
            limit: self.limit.or(Some(50)),
            ..AuditQuery::default()
        };
        if out.json && self.limit.is_none() {
            export(&client, AuditQuery { after: self.after.or(Some(0)), limit: Some(MAX_PAGE), ..query })?;
            return Ok(0);
        }
        let mut rows: Vec<AuditRow> = client.list("/api/audit", &query)?;
        rows.reverse();
        out.show(&rows, |rows| match rows.as_slice() {
            [] => "The log has no such rows.".into(),
            rows => table(&["WHEN", "WHO", "EVENT", "ACTION", "WHAT"], rows.iter().map(row)),
        })
    }
}

/// Writes one array a page at a time, so a log of any length takes little memory.
fn export(client: &Client, mut query: AuditQuery) -> Result<()> {
    let mut before = "[";
    while query.after.is_some() {
        let page: Vec<AuditRow> = client.list("/api/audit", &query)?;
        query.after = page.last().map(|row| row.seq).filter(|_| page.len() == MAX_PAGE as usize);
        let mut text = Vec::new();
        for row in page {
            text.extend(std::mem::replace(&mut before, ",\n").as_bytes());
            serde_json::to_writer(&mut text, &row).context("can't write a row")?;
        }
        std::io::stdout().write_all(&text).context("can't write the log")?;
    }
    print(if before == "[" { "[]" } else { "]" });
    Ok(())
}

fn row(row: &AuditRow) -> Vec<Cell> {
    let style = match row.event {
        Event::Approved | Event::Executed => GREEN,
        Event::Denied | Event::Failed => RED,
        _ => PLAIN,
    };
    let what = row
        .prompt
        .as_ref()
        .map_or_else(|| row.reason.clone(), |prompt| format!("{}: {}", shorten(prompt, 70), row.reason));
    let id = row.action_id.clone().unwrap_or_default();
    vec![
        cell(DIM, when(row.at)),
        cell(PLAIN, &row.actor),
        cell(style, row.event),
        cell(BOLD, id),
        cell(PLAIN, what),
    ]
}
