//! What a person reads before answering.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::{Action, Effect};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Evidence {
    pub commits: Vec<Commit>,
    /// How many commits there are in all; `commits` has the newest of them.
    pub commit_count: usize,
    /// Commits that the remote would lose.
    pub dropped: Vec<Commit>,
    pub files: Vec<FileChange>,
    pub file_count: usize,
    pub diff: String,
    /// The diff was longer than 1 MiB, and this is its start.
    pub diff_cut: bool,
}

impl Evidence {
    /// A body or a file, in place of a diff.
    pub fn of_text(text: &str) -> Self {
        const MOST_SHOWN: usize = 1 << 20;
        let diff = text.get(..text.floor_char_boundary(MOST_SHOWN)).unwrap_or_default().into();
        Self { diff, diff_cut: text.len() > MOST_SHOWN, ..Self::default() }
    }

    /// Lets a push's summary say how many commits it sends, now that they have been counted.
    pub fn counted_in(self, action: &mut Action) -> Self {
        if self.commit_count > 0
            && let Some(Effect { summary, .. }) = action.effects.first_mut()
            && let Some(rest) = summary.strip_prefix("push to ")
        {
            *summary = format!("push {} to {rest}", crate::text::count(self.commit_count, "commit"));
        }
        self
    }

    pub fn extend(&mut self, more: Self) {
        self.commits.extend(more.commits);
        self.commit_count += more.commit_count;
        self.dropped.extend(more.dropped);
        self.files.extend(more.files);
        self.file_count += more.file_count;
        self.diff += &more.diff;
        self.diff_cut |= more.diff_cut;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub subject: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    pub path: String,
    /// Absent for a binary file.
    pub added: Option<u64>,
    pub removed: Option<u64>,
}
