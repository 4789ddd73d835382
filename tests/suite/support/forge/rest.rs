//! Answers a REST request from the canned route that fits it best.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::canned::{Canned, Scope};
use super::state::State;
use super::wire::{Received, Reply};

static GITHUB: LazyLock<Canned> = LazyLock::new(|| Canned::load("github-rest"));
static GITLAB: LazyLock<Canned> = LazyLock::new(|| Canned::load("gitlab-rest"));
/// Their ids count from 2. A repository that isn't listed is answered for too, with the next id.
const OTHER_REPOSITORIES: [&str; 3] = ["other/app", "acme/fresh", "agent/app"];

pub fn answer(state: &mut State, request: &Received) -> Reply {
    let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
    let segments: Vec<String> = request.path().split('/').skip(2).map(decode).collect();
    let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
    let Some((&version, path)) = segments.split_first() else {
        return unlisted(request);
    };
    let (repository, below) = match path {
        ["repos", owner, name, below @ ..] => (Some(format!("{owner}/{name}")), below),
        ["repositories" | "projects", id, below @ ..] => (Some((*id).to_owned()), below),
        _ => (None, path),
    };
    let mut scope = state.scope(request);
    let mut path = below.to_vec();
    if let Some(asked_for) = repository {
        let Some((id, name)) = identify(state, &asked_for) else {
            return not_found();
        };
        if segments[1] == "repos" && !name.eq_ignore_ascii_case(&asked_for) {
            return moved(request);
        }
        scope.set_repository(id, &name);
        path.insert(0, "~");
    }
    match (request.method.as_str(), path.as_slice()) {
        ("PUT", [.., "merge"]) if !state.merge(&request.json()["sha"]) => {
            return Reply::json(409, &json!({"message": "Head was modified"}));
        }
        ("POST", ["~", "merge_requests" | "pulls"]) => state.open = true,
        _ => {}
    }
    let canned = if version == "v4" { &GITLAB } else { &GITHUB };
    from_routes(canned, request, &path, &scope).unwrap_or_else(|| unlisted(request))
}

/// The id and the present name of the repository with this id or name.
fn identify(state: &State, asked_for: &str) -> Option<(u64, String)> {
    if asked_for == "1" || state.is_called(asked_for) {
        return Some((1, state.name.clone()));
    }
    let is_it =
        |(id, name): &(u64, &str)| id.to_string() == asked_for || name.eq_ignore_ascii_case(asked_for);
    match (2..).zip(OTHER_REPOSITORIES).find(is_it) {
        Some((id, name)) => Some((id, name.into())),
        None if asked_for.contains('/') => Some((2 + OTHER_REPOSITORIES.len() as u64, asked_for.into())),
        None => None,
    }
}

/// GitHub's answer for a repository's former name.
fn moved(request: &Received) -> Reply {
    let below: String = request.path().split('/').skip(6).flat_map(|segment| ["/", segment]).collect();
    let query = &request.target[request.path().len()..];
    let host = request.header("host").unwrap_or_default();
    let url = format!("http://{host}/api/v3/repositories/1{below}{query}");
    let status = if ["GET", "HEAD"].contains(&&*request.method) { 301 } else { 307 };
    Reply::json(status, &json!({"message": "Moved Permanently", "url": url})).with("Location", &url)
}

fn from_routes(canned: &Canned, request: &Received, path: &[&str], scope: &Scope) -> Option<Reply> {
    let method = if request.method == "HEAD" { "GET" } else { &request.method };
    let mut arguments = request.json().as_object().cloned().unwrap_or_default();
    let query = url::form_urlencoded::parse(request.query().as_bytes());
    arguments.extend(query.map(|(name, value)| (name.into(), value.into())));
    let arguments = Value::from(arguments);

    let fitting = canned.routes.iter().filter_map(|(route, body)| {
        let mut words = route.split(' ');
        let (methods, target, status) = (words.next()?, words.next()?, words.next().unwrap_or("200"));
        methods.split('|').find(|&listed| listed == method)?;
        let (pattern, conditions) = target.split_once('?').unwrap_or((target, ""));
        let (literals, scope) = bind(pattern, path, scope)?;
        Some(((literals, scope.fit(conditions, &arguments)?), status, body, scope))
    });
    let (_, status, body, scope) = fitting.max_by_key(|(closeness, ..)| *closeness)?;
    let status = status.parse().unwrap();
    Some(match canned.expand(body, &scope) {
        Value::String(text) => Reply { status, headers: Vec::new(), body: text.into() },
        body => Reply::json(status, &body),
    })
}

/// If the path has this pattern: how many segments were literal, and the scope with the others in it.
fn bind(pattern: &str, mut path: &[&str], scope: &Scope) -> Option<(usize, Scope)> {
    let (mut literals, mut bound) = (0, Vec::new());
    for part in pattern.split('/') {
        let taken;
        (taken, path) = path.split_at_checked(if part.starts_with('*') { path.len().max(1) } else { 1 })?;
        match part.strip_prefix([':', '*']) {
            Some(blank) => bound.push((blank, taken.join("/"))),
            None if taken == [part] => literals += 1,
            None => return None,
        }
    }
    if !path.is_empty() {
        return None;
    }
    let mut scope = scope.clone();
    bound.iter().for_each(|(blank, text)| scope.set(blank, text));
    Some((literals, scope))
}

/// There is nothing more to read, and any other write is accepted.
fn unlisted(request: &Received) -> Reply {
    match request.method.as_str() {
        "GET" | "HEAD" => not_found(),
        _ => Reply::json(200, &json!({"id": 1})),
    }
}

fn not_found() -> Reply {
    Reply::json(404, &json!({"message": "Not Found"}))
}
