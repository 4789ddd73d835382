//! Tries the route to the gateway.

use std::path::Path;

use super::{Finding, fails, holds, warns};
use crate::doors::Guard;
use crate::doors::real::Real;
use crate::error::Result;
use crate::repo::Git;
use crate::route::{self, Environment, GATEWAY_VAR, PROBE, PROBE_ANSWER};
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

fn is_routed(url: &str, forge: &Forge) -> bool {
    std::env::var(GATEWAY_VAR).is_ok_and(|relay| route::is_routed(url, forge, &relay))
}

/// Git asks for a path that the relay answers itself, so the forge gets no request.
pub(super) fn routes(guard: &Guard, _: &Path) -> Result<Finding> {
    let (forges, git, environment) = (forges(guard), git(), Environment::with(Vec::new()));
    for forge in &forges {
        let probe = format!("{}/{PROBE}", forge.url);
        let arrives = is_routed(&git.text(&["ls-remote", "--get-url", &probe])?, forge)
            && String::from_utf8_lossy(&git.start(&["ls-remote", &probe]).output()?.stderr)
                .contains(PROBE_ANSWER);
        if !arrives {
            return fails(
                format_args!("git does not reach {} through the gateway", forge.host()),
                ENTER_AGAIN,
            );
        }
        if let Some(tool) = route::unrouted_cli(forge, &environment) {
            return fails(format_args!("{tool} does not have the guard's config"), ENTER_AGAIN);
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
    let mut direct = remote_urls();
    direct.retain(|(name, url)| {
        let has_own_proxy = git().text(&["config", &format!("remote.{name}.proxy")]).is_ok();
        crate::repo::local_path(url, Path::new(".")).is_none()
            && (has_own_proxy || !forges.iter().any(|forge| is_routed(url, forge)))
    });
    let on_a_forge =
        direct.iter().find(|(_, url)| forges.iter().any(|forge| url.contains(route::host_name(forge))));
    match (on_a_forge, direct.first()) {
        (Some((name, _)), _) => fails(
            format_args!("{name} goes round the gateway"),
            "Give it a plain https://HOST/ or git@HOST: URL, with no credential and no proxy of its own.",
        ),
        (None, Some((name, _))) => warns(
            format_args!("{name} is on a host that the gateway doesn't serve"),
            "A person adds it with `ceiling forge add`.",
        ),
        (None, None) => holds("none goes round the gateway"),
    }
}
