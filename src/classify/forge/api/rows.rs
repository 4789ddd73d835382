//! The lines of the route tables in `policy/forge`, and how their patterns match.

use crate::classify::forge::table;
use crate::policy::{ActionType, ForgeKind};

/// The methods that `*` stands for.
const WRITES: [&str; 4] = ["POST", "PUT", "PATCH", "DELETE"];

/// The head of `github.txt` describes the columns.
#[derive(Clone, Copy)]
pub struct Row {
    pub pattern: &'static str,
    action: &'static str,
    pub rule: &'static str,
}

impl Row {
    fn of(line: &'static str) -> Self {
        let [_, pattern, action, rule] = table::columns(line);
        Self { pattern, action, rule }
    }

    pub fn action_type(&self) -> ActionType {
        table::action_type(self.action)
    }

    /// The mutations or fields of a GraphQL row.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.pattern.split('|')
    }
}

fn lines(forge: ForgeKind) -> impl Iterator<Item = &'static str> {
    table::lines(match forge {
        ForgeKind::GitHub => include_str!("../../../../policy/forge/github.txt"),
        ForgeKind::GitLab => include_str!("../../../../policy/forge/gitlab.txt"),
        ForgeKind::Gitea => include_str!("../../../../policy/forge/gitea.txt"),
    })
}

/// The rows for a method in upper case, or for `mutation` or `field`.
pub fn for_method(forge: ForgeKind, method: &str) -> impl Iterator<Item = Row> {
    lines(forge).filter(move |line| takes(line, method)).map(Row::of)
}

fn takes(line: &str, method: &str) -> bool {
    match line.split(' ').next().unwrap_or_default() {
        "*" => WRITES.contains(&method),
        methods => methods.split(',').any(|listed| listed == method),
    }
}

/// Whether some GitHub route has this segment just after the repository's name.
pub fn is_part_of_a_repository(segment: &str) -> bool {
    let patterns = lines(ForgeKind::GitHub).filter_map(|line| Row::of(line).pattern.strip_prefix("~/"));
    let mut first_segments = patterns.filter_map(|pattern| pattern.split('/').next());
    first_segments.any(|choices| is_one_of(choices, segment))
}

/// `None` if the segments don't match. Otherwise what `**` matched, which may be nothing.
pub fn matches(pattern: &str, mut segments: &[String]) -> Option<String> {
    for choices in pattern.split('/') {
        if choices == "**" {
            return Some(segments.join("/"));
        }
        let (segment, rest) = segments.split_first()?;
        if !is_one_of(choices, segment) {
            return None;
        }
        segments = rest;
    }
    segments.is_empty().then(String::new)
}

fn is_one_of(choices: &str, segment: &str) -> bool {
    // GitLab takes a format after any route.
    let segment = segment.strip_suffix(".json").unwrap_or(segment);
    choices == "*" || choices.split('|').any(|choice| choice.eq_ignore_ascii_case(segment))
}
