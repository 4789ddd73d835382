//! Git notes what it has pushed in remote-tracking branches. This does so for a push that the gateway sent.

use super::Scene;
use crate::policy::{Change, RepoId};
use crate::repo::Destination;
use crate::route::Routes;
use crate::wire::{ProposedAction, Status};

/// Only in the repository here, and only where git has learnt nothing newer. A failure leaves it to the next fetch.
pub fn catch_up(scene: &Scene, sent: &ProposedAction) {
    if sent.status != Status::Executed {
        return;
    }
    let (git, routes) = (scene.git(&[]), Routes::of_this_process());
    let top = scene.location(&[]).map(|location| location.top).unwrap_or_default();
    for push in sent.action.pushes() {
        let config = scene.config(&[]);
        let shown = |url: &str| {
            let url = routes.as_ref().map_or(url.into(), |routes| routes.unaliased(url));
            RepoId::of_url(&Destination { remote: String::new(), url }.shown(&top))
        };
        let remotes = config.each("remote", "url").filter(|(_, url)| shown(url) == RepoId::of_url(&push.url));
        for (remote, _) in remotes {
            for update in &push.updates {
                let Some(branch) = update.branch() else { continue };
                let (name, old) =
                    (format!("refs/remotes/{remote}/{branch}"), update.old.as_deref().unwrap_or_default());
                let _ = match &update.new {
                    Some(new) => git.bytes(&["update-ref", "--", &name, new, old]),
                    None if update.change == Change::Delete => {
                        git.bytes(&["update-ref", "-d", "--", &name, old])
                    }
                    None => continue,
                };
            }
        }
    }
}
