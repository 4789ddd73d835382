//! Everything that waits for a person.

use crate::client::Client;
use crate::error::Result;
use crate::wire::{ApprovalsQuery, MAX_PAGE, ProposedAction};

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
