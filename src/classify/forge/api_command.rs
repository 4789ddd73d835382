//! `gh api` and `glab api`: turns their flags into the request that they would send.

use super::api::{self, Body, Fields, Path, Request};
use super::flags::Flags;
use super::{Call, Endpoint, Pin, Subject};
use crate::classify::Surroundings;
use crate::policy::{ActionType, Change, ForgeKind};

pub fn classify(call: &mut Call, flags: &Flags, around: &dyn Surroundings) {
    let Some(target) = flags.operand() else { return };
    let forge = call.cli.forge_kind();
    let request = request(call, target, flags, around);
    // Finding the triggers may mean reading a file, and a plain read shouldn't pay for that.
    if api::is_plain_read(&request) {
        return;
    }
    call.reading.effects.extend(api::classify(forge, &request, around.triggers()));
    if call.reading.effects.is_empty() {
        return;
    }
    find_subject(call, forge, &request, flags);
    if has_placeholder(target)
        && let Some(name) = around.var(call.cli.repository_variable())
        && changes_the_route(&name)
    {
        call.add(ActionType::ForgeAdmin, "write to a path that the repository's name changes");
    }
}

/// Pasted into the path, a name such as `app?` would cut it short.
fn changes_the_route(repository: &str) -> bool {
    let climbs = repository.split('/').any(|part| part == "..");
    climbs || repository.contains(['?', '#', '%'])
}

/// The tool replaces these in the path and in a `--field`, with names that the agent can choose.
fn has_placeholder(text: &str) -> bool {
    let names = ["owner", "repo", "branch", "fullpath", "group", "namespace"];
    names.iter().any(|name| text.contains(&format!("{{{name}}}")) || text.contains(&format!(":{name}")))
}

fn request(call: &mut Call, target: &str, flags: &Flags, around: &dyn Surroundings) -> Request {
    let mut request = Request { path_and_query: target.into(), ..Request::default() };
    for (flag, text) in flags.all() {
        let separator = if flag.long == "header" { ':' } else { '=' };
        let (name, value) = text.split_once(separator).unwrap_or((text, ""));
        match (flag.long, value.strip_prefix('@')) {
            ("header", _) => request.headers.push((name.into(), value.trim().into())),
            ("field" | "form", Some(file)) => {
                let content =
                    call.read(file, around).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                request.fields.push((name.into(), content));
            }
            ("field", None) if name == "query" && has_placeholder(value) => {
                request.fields.push((name.into(), None))
            }
            ("field" | "form" | "raw-field", _) => request.fields.push((name.into(), Some(value.into()))),
            _ => {}
        }
    }
    let input = flags.value("input");
    let implied = if input.is_none() && request.fields.is_empty() { "GET" } else { "POST" };
    request.method = flags.value("method").unwrap_or(implied).into();
    if let Some(file) = input {
        request.body = call.read(file, around).map_or(Body::Unread, Body::Bytes);
    }
    request
}

fn find_subject(call: &mut Call, forge: ForgeKind, request: &Request, flags: &Flags) {
    let path = Path::normalise(&request.path_and_query);
    let Some((repository, below)) = path.in_repository(forge) else { return };
    let name = repository.get(1..).unwrap_or_default().join("/");
    if !name.starts_with(['{', ':']) {
        call.repository = Some(name);
    }
    // A project's path is one segment to GitLab.
    let segments: Vec<String> = repository.iter().map(|segment| segment.replace('/', "%2F")).collect();
    call.endpoint = Some(Endpoint {
        repository: format!("{}{}", path.root, segments.join("/")),
        hostname: flags.value("hostname").map(String::from),
    });

    let fields = request.all_fields();
    let below: Vec<String> = below.iter().map(|segment| segment.to_ascii_lowercase()).collect();
    let below: Vec<&str> = below.iter().map(String::as_str).collect();
    call.subject = subject(forge, &below, &fields);
    match below.as_slice() {
        ["pulls", _, "update-branch"] => call.branch_change = Some(Change::Advance),
        ["merge_requests", _, "rebase"] => call.branch_change = Some(Change::Rewrite),
        ["pulls" | "merge_requests", _, "merge"] => {
            let may_wait = fields.is_on("auto_merge") || fields.is_on("merge_when_pipeline_succeeds");
            call.merges_at_once = !may_wait;
            if call.reading.effects.iter().any(|effect| effect.action_type == ActionType::GitMerge) {
                call.pin = pin(request, &fields, flags);
            }
        }
        _ => {}
    }
}

/// `below` is the path after the repository's name, in lower case.
fn subject(forge: ForgeKind, below: &[&str], fields: &Fields) -> Subject {
    let last = |name| fields.values(name).last().filter(|value| !value.is_empty()).map(String::from);
    match below {
        ["pulls" | "merge_requests"] => match last("head").or(last("source_branch")) {
            Some(head) => Subject::New(Some(head)),
            None => Subject::None,
        },
        // Only on GitHub is a pull request an issue too.
        ["issues", ..] if forge == ForgeKind::GitLab => Subject::None,
        ["pulls" | "merge_requests" | "issues", number, ..] | ["merge_trains", "merge_requests", number]
            if number.parse::<u64>().is_ok() =>
        {
            Subject::Existing(Some((*number).into()))
        }
        _ => Subject::None,
    }
}

/// `None` if the forge might not heed the pin.
fn pin(request: &Request, fields: &Fields, flags: &Flags) -> Option<Pin> {
    // Beside `--input` a field goes into the query, where the forge may not look for it.
    let can_take_a_field = request.body == Body::None && flags.value("form").is_none();
    let given = match fields.values("sha").count() {
        0 if can_take_a_field => None,
        1 => Some(fields.sent("sha")?.into()),
        // A second `sha` is an error, or may lose to the first.
        _ => return None,
    };
    Some(Pin { prefix: "--raw-field=sha=", at: flags.end, given })
}
