//! Shows a held push's commits to the gateway, so that a person reads them from the authority's own copy.

use std::ffi::OsString;

use crate::doors::{Guard, Scene};
use crate::policy::{Action, ActionType, RepoId};
use crate::route::GATEWAY_VAR;
use crate::wire::STAGE;

/// `urls` are the gateway's names for the repositories. If this fails, the request says that the commits are unseen.
pub fn stage(guard: &Guard, action: &Action, urls: &[String]) {
    let Some(relay) = std::env::var(GATEWAY_VAR).ok().filter(|_| !urls.is_empty()) else { return };
    let place: Vec<OsString> = action.repo.iter().flat_map(|repo| ["-C".into(), repo.into()]).collect();
    let git = Scene::here(guard).git(&place).without_prompts();
    let pushes = action
        .effects
        .iter()
        .filter(|effect| effect.action_type == ActionType::GitPush)
        .filter_map(|effect| effect.push.as_ref());
    for push in pushes {
        let Some(url) =
            urls.iter().find(|url| RepoId::of_url(url).to_string() == RepoId::of_url(&push.url).to_string())
        else {
            continue;
        };
        // By the relay's own address, since the forge's would make this a real push if it weren't routed.
        let url = &format!("{relay}/-/{}", url.split_once("://").map_or(&**url, |(_, place)| place));
        let ids: std::collections::BTreeSet<&String> =
            push.updates.iter().filter_map(|update| update.new.as_ref()).collect();
        let refspecs: Vec<String> = ids.into_iter().map(|id| format!("{id}:{STAGE}{id}")).collect();
        let start = [
            "-c",
            "push.pushOption=",
            "push",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
            "--",
            url,
        ];
        if !refspecs.is_empty() {
            let _ = git.bytes(&start.map(String::from).into_iter().chain(refspecs).collect::<Vec<_>>());
        }
    }
}
