//! What a person reads of a tool call.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::call::Fields;
use crate::text::{printable, redact_tokens};
use crate::wire::Evidence;

const MAX_DIFF: usize = 1 << 20;
/// After this the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

/// `None` unless it is a regular file that can be read.
pub fn content_of(file: &Path) -> Option<Vec<u8>> {
    file.is_file().then(|| std::fs::read(file).ok())?
}

pub fn evidence(diff: &str) -> Evidence {
    let mut diff = printable(&redact_tokens(diff).replace("\r\n", "\n")).into_owned();
    let diff_cut = diff.len() > MAX_DIFF;
    diff.truncate(diff.floor_char_boundary(MAX_DIFF));
    Evidence { diff, diff_cut, ..Evidence::default() }
}

pub fn of_arguments(args: &Fields) -> Evidence {
    evidence(&serde_json::to_string_pretty(args).unwrap_or_default())
}

/// The edit as a diff, or as its arguments if they don't say what the file becomes.
pub fn of_edit(files: &[PathBuf], edit: &Fields, deletes: bool) -> Evidence {
    let [file] = files else { return of_arguments(edit) };
    let before = String::from_utf8_lossy(&content_of(file).unwrap_or_default()).into_owned();
    let Some(after) = deletes.then(String::new).or_else(|| applied(&before, edit)) else {
        return of_arguments(edit);
    };
    let name = file.display().to_string();
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after);
    evidence(&diff.unified_diff().header(&name, &name).to_string())
}

fn applied(text: &str, edit: &Fields) -> Option<String> {
    let field = |names: &[&str]| names.iter().find_map(|name| edit.get(*name)?.as_str());
    let whole = field(&["content", "contents", "file_text"]);
    let part = field(&["old_string", "old_str", "oldText"]).zip(field(&["new_string", "new_str", "newText"]));
    match (whole, part, edit.get("edits").and_then(Value::as_array)) {
        (Some(whole), None, None) => Some(whole.into()),
        (None, Some(("", new)), None) => text.is_empty().then(|| new.into()),
        // A tool refuses text that occurs twice, unless it is told to replace all.
        (None, Some((old, new)), None) => text.contains(old).then(|| text.replace(old, new)),
        (None, None, Some(steps)) => {
            steps.iter().try_fold(text.to_owned(), |text, step| applied(&text, step.as_object()?))
        }
        _ => None,
    }
}
