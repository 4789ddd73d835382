//! What a person reads of a claim about commits.

use super::local;
use crate::policy::{ActionType, Effect};
use crate::repo::{self, Git, Range};
use crate::wire::Evidence;

/// The commits that these effects would send, or else propose or merge.
pub(crate) fn evidence_of(git: &Git, effects: &[Effect]) -> Evidence {
    let pushes = effects
        .iter()
        .filter(|effect| effect.action_type == ActionType::GitPush)
        .filter_map(|effect| effect.push.as_ref());
    let updates =
        pushes.flat_map(|push| &push.updates).filter(|update| update.new.is_some() || update.old.is_some());
    let mut ranges: Vec<Range> = updates
        .map(|update| Range {
            old: update.old.clone(),
            new: update.new.clone(),
            drops: update.change.loses_commits(),
        })
        .collect();
    let mut known = "refs/remotes".to_owned();
    if let Some(effect) = effects.iter().find(|effect| effect.pull_request.is_some()) {
        // A pull request is read against its base, however much of it is pushed already.
        let head = effect.pull_request.as_ref().map(|pr| pr.head.clone());
        ranges = vec![Range { old: None, new: head, drops: false }];
        known = effect
            .pull_request
            .as_ref()
            .and_then(|pull_request| pull_request.base.as_ref())
            .map_or("refs/remotes/*/HEAD refs/remotes/*/main refs/remotes/*/master".into(), |base| {
                format!("refs/remotes/*/{base}")
            });
    }
    if ranges.is_empty() {
        return local::evidence(git, effects);
    }
    let args: Vec<&str> =
        ["for-each-ref", "--format=%(objectname)", "--"].into_iter().chain(known.split(' ')).collect();
    let known: Vec<String> = git.text(&args).unwrap_or_default().lines().map(String::from).collect();
    repo::evidence(git, ranges, &known)
}
