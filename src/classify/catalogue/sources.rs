//! Looks up an entry's sources: the flags, variables and files that say what a command reads and aims at.

use super::{Invocation, kubeconfig};
use crate::classify::Surroundings;

/// The value of the first source that is set.
pub fn first_set(sources: &str, invocation: &Invocation, around: &dyn Surroundings) -> Option<String> {
    for source in sources.split_ascii_whitespace() {
        let found = if let Some(field) = source.strip_prefix("kube:") {
            let chosen_by = invocation.tool.target.get("kube context").map_or("", String::as_str);
            kubeconfig::current(field, chosen_by, |sources| first_set(sources, invocation, around), around)
        } else if let Some((file, key)) = source.split_once('#') {
            let Some(path) = expand(file, invocation, around).pop() else { continue };
            let found = around.read(&path).and_then(|bytes| setting(&String::from_utf8_lossy(&bytes), key));
            // A tool that is pointed at a file doesn't fall back on its usual one.
            if file.starts_with(['-', '$']) {
                return found;
            }
            found
        } else {
            expand(source, invocation, around).pop()
        };
        if found.is_some() {
            return found;
        }
    }
    None
}

/// The files that the sources name. Flags of Go tools take several, with commas between them.
pub fn inputs(sources: &str, invocation: &Invocation, around: &dyn Surroundings) -> Vec<String> {
    let lists = sources.split_ascii_whitespace().flat_map(|source| expand(source, invocation, around));
    let mut paths = Vec::new();
    for list in lists {
        let stdin = |path| matches!(path, "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0");
        paths.extend(list.split(',').map(|path| if stdin(path) { "-".into() } else { path.to_owned() }));
    }
    paths.sort();
    paths.dedup();
    paths
}

/// A source with its leading flag, variable or `~` replaced by each value that it has.
fn expand(source: &str, invocation: &Invocation, around: &dyn Surroundings) -> Vec<String> {
    let (start, rest) = source.split_at(source.find('/').unwrap_or(source.len()));
    let values: Vec<String> = match start.strip_prefix('$') {
        Some(name) => around.var(name).into_iter().collect(),
        None if start == "~" => around.var("HOME").into_iter().collect(),
        None if start.starts_with('-') && start != "-" => {
            invocation.values(start).map(String::from).collect()
        }
        None => return vec![source.into()],
    };
    values.into_iter().filter(|value| !value.is_empty()).map(|value| value + rest).collect()
}

/// A key of a JSON object, or the values of a file's `key = value` and `key: value` lines. The key may hold
/// `*`; with none at all, the whole text.
fn setting(text: &str, key: &str) -> Option<String> {
    if key.is_empty() {
        return Some(text.trim().into());
    }
    if let Ok(json) = serde_json::from_str::<serde_json::Value>(text) {
        return key.split('.').try_fold(&json, |value, key| value.get(key))?.as_str().map(String::from);
    }
    let values = text.lines().filter_map(|line| {
        let (name, value) = line.split_once('=').or_else(|| line.split_once([':', ' ']))?;
        super::pattern::is_one_of(key, name.trim()).then(|| value.trim().trim_matches(['"', '\'']))
    });
    Some(values.collect::<Vec<_>>().join(", ")).filter(|values| !values.is_empty())
}
