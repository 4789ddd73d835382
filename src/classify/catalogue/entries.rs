//! The entries that are built into the program.

use super::tool::Tool;
use crate::policy::ActionType;

// `ENTRIES` holds each file as JSON, without its examples. `NAMES` is sorted: name, entry, has a shim.
include!(concat!(env!("OUT_DIR"), "/tools.rs"));

/// The built-in entry for a program's name.
pub fn builtin(name: &str) -> Option<Tool> {
    let at = NAMES.binary_search_by_key(&name, |&(name, ..)| name).ok()?;
    ENTRIES.get(NAMES.get(at)?.1).copied().map(parse)
}

/// The programs that a guard puts a shim in front of, where they are installed.
pub fn shimmed_names() -> impl Iterator<Item = &'static str> {
    NAMES.iter().filter(|&&(.., shim)| shim).map(|&(name, ..)| name)
}

/// Every built-in entry, without its examples.
pub fn all() -> impl Iterator<Item = Tool> {
    ENTRIES.iter().copied().map(parse)
}

/// A test parses every entry. Should a broken one be built in anyway, its tool waits instead of passing.
fn parse(entry: &str) -> Tool {
    serde_json::from_str(entry).unwrap_or_else(|_| Tool { default: ActionType::Unknown, ..Tool::default() })
}
