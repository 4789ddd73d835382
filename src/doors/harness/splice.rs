//! Merges JSON into JSON as text, so that all that was there keeps its order, its spelling and its spacing.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Result, from_str};

type Members<'a> = BTreeMap<String, &'a RawValue>;

pub struct Splice<'a> {
    /// An array that has this text in it has our items already, perhaps as the user changed them.
    pub marker: &'a str,
    pub newline: &'a str,
}

impl Splice<'_> {
    /// `theirs`, with what it lacks of `ours`. Both are one value with no space round it, `depth` levels down.
    pub fn merge(&self, theirs: &str, ours: &str, depth: usize) -> Result<String> {
        let mut text = theirs.to_owned();
        if ours.starts_with('{') {
            for (key, value) in from_str::<Members>(ours)? {
                text = match from_str::<Members>(&text)?.get(&key).map(|old| old.get()) {
                    Some(old) => replaced(&text, old, &self.merge(old, value.get(), depth + 1)?),
                    None => self.appended(&text, &format!("\"{key}\": {value}"), depth),
                };
            }
        } else if ours.starts_with('[') {
            let present =
                from_str::<Vec<&RawValue>>(theirs)?.iter().any(|item| item.get().contains(self.marker));
            for item in from_str::<Vec<&RawValue>>(ours)?.into_iter().filter(|_| !present) {
                text = self.appended(&text, item.get(), depth);
            }
        }
        Ok(text)
    }

    /// An object or an array, with one more entry.
    fn appended(&self, container: &str, entry: &str, depth: usize) -> String {
        let (open, close) = container.split_at(container.len().saturating_sub(1));
        let open = open.trim_end();
        let comma = if open.len() > 1 { "," } else { "" };
        let indent = "  ".repeat(depth);
        let added = format!("{comma}\n{indent}  {entry}\n{indent}").replace('\n', self.newline);
        format!("{open}{added}{close}")
    }
}

/// `part` is a slice of `whole`.
pub fn replaced(whole: &str, part: &str, with: &str) -> String {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    let mut text = whole.to_owned();
    text.replace_range(start..start + part.len(), with);
    text
}
