//! Tries the route to the gateway.

use std::path::Path;

use super::finding::{Finding, fails, holds, warns};
use crate::doors::Guard;
use crate::doors::real::Real;
use crate::error::Result;
use crate::repo::{Git, GitConfig};
use crate::route::{self, PROBE, PROBE_ANSWER, Routes};
use crate::wire::Forge;

const ENTER_AGAIN: &str = "Start or enter the guard again: it routes the forges that there are at that time.";

/// None if the authority is away, which is another check's failure.
pub(super) fn forges(guard: &Guard) -> Vec<Forge> {
    guard.client().map(route::forges_if_quick).unwrap_or_default()
}

pub(super) fn git() -> Git {
    let program = Real::first("git").map_or("git".into(), |real| real.path);
    Git { vars: vec![Real::without_shims("git")], ..Git::new(program) }.without_prompts()
}

/// Git asks for a path that the relay answers itself, so the forge gets no request.
pub(super) fn arrives(git: &Git, probe: &str) -> Result<bool> {
    let said = git.start(&["ls-remote", probe]).output()?.stderr;
    Ok(String::from_utf8_lossy(&said).contains(PROBE_ANSWER))
}

/// The first client that would miss the gateway on its way to `forge`.
fn unrouted_client(routes: &Routes, forge: &Forge) -> Result<Option<&'static str>> {
    let git = git();
    let config = GitConfig::read(&git)?;
    let over_http = format!("{}/{PROBE}", forge.url);
    let over_ssh = format!("ssh://git@{}/{PROBE}", forge.host());
    for (client, probe) in [("git", &over_http), ("git over SSH", &over_ssh)] {
        let rewritten = git.text(&["ls-remote", "--get-url", probe])?;
        if !routes.carries_push(&rewritten, probe, &config) || !arrives(&git, probe)? {
            return Ok(Some(client));
        }
    }
    let mut tools = route::tools_for(forge).map(|cli| cli.program);
    Ok(tools.find(|tool| !routes.carries_cli(tool, forge.host())))
}

pub(super) fn routes(guard: &Guard, _: &Path) -> Result<Finding> {
    let (forges, routes) = (forges(guard), Routes::of_this_process());
    for forge in &forges {
        let unrouted = routes.as_ref().map_or(Ok(Some("git")), |routes| unrouted_client(routes, forge))?;
        if let Some(client) = unrouted {
            return fails(
                format_args!("{client} does not reach {} through the gateway", forge.host()),
                ENTER_AGAIN,
            );
        }
    }
    match &*Vec::from_iter(forges.iter().map(Forge::host)).join(", ") {
        "" => holds("not in use: no forge is known"),
        hosts => holds(format_args!("git, gh and glab go through it to {hosts}")),
    }
}

/// Each remote's name with its URLs, after every rewriting.
pub(super) fn remote_urls() -> Vec<(String, String)> {
    let listed = git().text(&["remote", "-v"]).unwrap_or_default();
    let remote = |line: &str| {
        let (name, rest) = line.split_once('\t')?;
        Some((name.into(), rest.split(' ').next()?.into()))
    };
    listed.lines().filter_map(remote).collect()
}

pub(super) fn remotes(guard: &Guard, _: &Path) -> Result<Finding> {
    let forges = forges(guard);
    if forges.is_empty() {
        return holds("no forge to route them to");
    }
    let (routes, config) = (Routes::of_this_process(), GitConfig::read(&git())?);
    let mut direct = remote_urls();
    direct.retain(|(name, url)| {
        let is_routed = routes.as_ref().is_some_and(|routes| routes.carries_push(url, name, &config));
        !is_routed && crate::repo::local_path(url, Path::new(".")).is_none()
    });
    let on_a_forge =
        direct.iter().find(|(_, url)| forges.iter().any(|forge| url.contains(forge.host_name())));
    match (on_a_forge, direct.first()) {
        (Some((name, _)), _) => fails(
            format_args!("{name} goes round the gateway"),
            "Give it an https://HOST/ or git@HOST: URL, with no proxy of its own.",
        ),
        (None, Some((name, _))) => warns(
            format_args!("{name} is on a host that the gateway doesn't serve"),
            "A person adds it with `ceiling forge add`.",
        ),
        (None, None) => holds("none goes round the gateway"),
    }
}
