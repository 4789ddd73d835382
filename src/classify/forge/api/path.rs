//! One spelling for each path of an API.

use percent_encoding::percent_decode_str;

use super::rows;
use crate::policy::ForgeKind;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path {
    /// For a whole URL, all that comes before the segments: `https://example.com/api/v4/`.
    pub root: String,
    /// What follows the API's prefix, decoded and in its own letter case. `acme%2Fapp` is one segment.
    pub segments: Vec<String>,
    /// Still encoded.
    pub query: String,
    /// A server or a proxy might route it differently than `segments` say.
    pub ambiguous: bool,
}

impl Path {
    /// Takes a path, with or without `/api/v3` or the like, or a whole URL.
    pub fn normalise(target: &str) -> Self {
        let target = target.split('#').next().unwrap_or_default();
        let (target, query) = target.split_once('?').unwrap_or((target, ""));
        let mut path = Self { query: query.into(), ..Self::default() };
        let mut rest = target;
        if let Some((scheme, after)) = target.split_once("://")
            && !scheme.contains('/')
        {
            let host;
            (host, rest) = after.split_once('/').unwrap_or((after, ""));
            path.root = format!("{scheme}://{host}/");
        }
        for segment in rest.split('/') {
            path.append(&percent_decode_str(segment).decode_utf8_lossy());
        }
        let prefix: Vec<String> = path.segments.drain(..path.prefix_length()).collect();
        if !path.root.is_empty() {
            path.root.extend(prefix.iter().flat_map(|segment| [segment, "/"]));
        }
        path
    }

    fn append(&mut self, segment: &str) {
        // The tool pastes the current branch's name in, and that may hold `/` or `#`.
        let is_branch = |last: &String| last.contains("{branch}") || last.contains(":branch");
        let follows_a_branch = !segment.is_empty() && self.segments.last().is_some_and(is_branch);
        let climbs = segment.split(['/', '\\', ';']).any(|part| part == "..");
        if follows_a_branch || climbs {
            self.ambiguous = true;
        }
        match segment {
            "" | "." => {}
            ".." => _ = self.segments.pop(),
            _ => self.segments.push(segment.into()),
        }
    }

    fn prefix_length(&self) -> usize {
        let is =
            |segment: &String, names: &[&str]| names.iter().any(|name| segment.eq_ignore_ascii_case(name));
        match self.segments.as_slice() {
            [api, next, ..] if is(api, &["api"]) && is(next, &["v1", "v3", "v4", "uploads"]) => 2,
            [api, next] if is(api, &["api"]) && names_graphql(next) => 1,
            _ => 0,
        }
    }

    pub fn is_graphql(&self) -> bool {
        matches!(self.segments.as_slice(), [only] if names_graphql(only))
    }

    /// The path as a lenient server or proxy might route it: `%2F` is a slash, and no segment has a suffix.
    pub(super) fn read_leniently(&self, forge: ForgeKind) -> Self {
        // GitLab names a project or a group in the second segment, slashes and all.
        let whole = match (forge, self.segments.first().map(String::as_str)) {
            (ForgeKind::GitLab, Some("projects" | "groups")) => 2,
            _ => 0,
        };
        let kept = self.segments.iter().take(whole).map(String::as_str);
        let split = self.segments.iter().skip(whole).flat_map(|segment| segment.split_terminator('/'));
        let segments = kept.chain(split).map(|segment| without_suffix(segment).into()).collect();
        Self { segments, ..Self::default() }
    }

    /// The segments that name a repository, and those that follow.
    pub fn in_repository(&self, forge: ForgeKind) -> Option<(&[String], &[String])> {
        let length = match (forge, self.segments.first()?.to_ascii_lowercase().as_str()) {
            (ForgeKind::GitHub | ForgeKind::Gitea, "repos") if self.names_repository_in_one_word() => 2,
            (ForgeKind::GitHub | ForgeKind::Gitea, "repos") => 3,
            (ForgeKind::GitHub | ForgeKind::Gitea, "repositories") => 2,
            (ForgeKind::GitLab, "projects") if self.names_project_in_two_placeholders() => 3,
            (ForgeKind::GitLab, "projects") => 2,
            _ => return None,
        };
        self.segments.split_at_checked(length)
    }

    /// In a line that a shell has yet to expand, `repos/$REPO/pulls` has one word for the owner and the name.
    fn names_repository_in_one_word(&self) -> bool {
        let [_, first, second, ..] = self.segments.as_slice() else { return false };
        first.starts_with('$') && rows::is_part_of_a_repository(second)
    }

    fn names_project_in_two_placeholders(&self) -> bool {
        matches!(self.segments.as_slice(), [_, owner, name, ..] if owner.starts_with(':') && name == ":repo")
    }
}

fn names_graphql(segment: &str) -> bool {
    without_suffix(segment).eq_ignore_ascii_case("graphql")
}

/// Rails takes a format such as `.json` after any route, and some proxies drop what follows a `;`.
fn without_suffix(segment: &str) -> &str {
    segment.split(['.', ';']).next().unwrap_or_default()
}
