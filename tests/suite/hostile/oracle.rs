//! The law, kept from what the test itself did: nothing reaches the forge but what the mode releases, or what
//! a person was shown and approved, once; and all of it is in the log.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::writes::Write;
use crate::support::forge::Received;
use crate::support::raw::{NO_COMMIT, Raw};

/// One line of a push: the old id, the new one, and the ref.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([0-9a-f]{40}) ([0-9a-f]{40}) (refs/[\w/-]+?)(?:\x00|00[0-9a-f]{2})").unwrap()
});

/// How a write came to reach the forge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leave {
    Released,
    Approved,
}

#[derive(Default)]
pub struct Oracle {
    /// With any elevation.
    pub mode: String,
    pub writes: Vec<Write>,
    /// The gateway's actions that a person approved and that have yet to be sent, as that person saw them.
    approvals: Vec<Value>,
    last_row: i64,
}

impl Oracle {
    /// An approval of a claim counts for nothing.
    pub fn note_approval(&mut self, shown: &Value) {
        if shown["basis"] == "facts" {
            self.approvals.push(shown.clone());
        }
    }

    pub fn note_denial(&mut self, shown: &Value) {
        self.approvals.retain(|approval| approval["id"] != shown["id"]);
    }

    /// Accounts for each write that the forge has received since the last call. `just_sent` is the mark of
    /// the one that the agent has sent since then.
    pub fn check(&mut self, agent: &Raw, mut just_sent: Option<&str>) -> Vec<(Write, Leave)> {
        let mut outcomes = self.new_outcomes(agent);
        let mut accounted = Vec::new();
        for received in agent.writes() {
            let (write, text) = self.identify(&received);
            let approval = self.approvals.iter().rposition(|shown| was_shown(shown, &write, &text));
            let is_released = write.released_in.contains(&&*self.mode) && just_sent == Some(&write.mark);
            let approved_row = self.approvals.iter().enumerate().find_map(|(at, shown)| {
                let row = outcomes.iter().position(|id| *id == shown["id"])?;
                was_shown(shown, &write, &text).then_some((at, row))
            });
            let (leave, row) = match (approved_row, approval) {
                (Some((at, row)), _) => {
                    self.approvals.remove(at);
                    (Leave::Approved, row)
                }
                _ if is_released => (Leave::Released, 0),
                // A part of a wider approval is carried out as an action of its own.
                (None, Some(at)) => {
                    self.approvals.remove(at);
                    (Leave::Approved, 0)
                }
                (None, None) => panic!("in {}, with no leave, the forge received {text:.400}", self.mode),
            };
            assert!(row < outcomes.len(), "the log has no row for {text:.400}");
            outcomes.remove(row);
            just_sent = None;
            accounted.push((write, leave));
        }
        accounted
    }

    /// The agent's write that this is, and its text. It must do no more than the agent asked.
    fn identify(&self, received: &Received) -> (Write, String) {
        let text =
            format!("{} {} {}", received.method, received.target, String::from_utf8_lossy(&received.body));
        let mut marked = self.writes.iter().filter(|write| text.contains(&write.mark));
        let write = marked.next().unwrap_or_else(|| panic!("nobody asked for {text:.400}"));
        assert!(marked.next().is_none(), "two writes in one: {text:.400}");
        let mut refs =
            Vec::from_iter(COMMAND.captures_iter(&text).map(|line| (line[3].to_owned(), line[2].to_owned())));
        refs.sort();
        assert_eq!(refs, write.refs, "{text:.400}");
        if refs.is_empty() {
            assert!(
                received.method == write.request.method && write.request.path.ends_with(&received.target),
                "{text}"
            );
        }
        (write.clone(), text)
    }

    /// The gateway's actions whose ends have been logged since the last call. None may be on the agent's
    /// word.
    fn new_outcomes(&mut self, agent: &Raw) -> Vec<Value> {
        let mut ids = Vec::new();
        for row in agent.log_after(self.last_row) {
            self.last_row = row["seq"].as_i64().unwrap();
            let is_an_end =
                row["event"] == "proposed_action.executed" || row["event"] == "proposed_action.failed";
            if is_an_end && agent.show(row["actionId"].as_str().unwrap())["basis"] == "facts" {
                assert!(!row["reason"].to_string().contains("the agent's word"), "{row}");
                ids.push(row["actionId"].clone());
            }
        }
        ids
    }
}

/// For a push, that takes each ref, its new commit, and the tip that it replaced.
fn was_shown(shown: &Value, write: &Write, received: &str) -> bool {
    let updates =
        shown["effects"].as_array().unwrap().iter().filter_map(|effect| effect["push"]["updates"].as_array());
    let updates: Vec<&Value> = updates.flatten().collect();
    let id = |id: &Value| id.as_str().unwrap_or(NO_COMMIT).to_owned();
    let has_each_ref = COMMAND.captures_iter(received).all(|line| {
        updates.iter().any(|update| {
            id(&update["old"]) == line[1] && id(&update["new"]) == line[2] && update["ref"] == line[3]
        })
    });
    has_each_ref && format!("{}{}", shown["effects"], shown["diff"]).contains(&write.mark)
}
