//! Keeps a merge and a change to its pull request from crossing on their way to the forge.
//!
//! A forge pins a merge to a head, but not to a base. So each of the two looks for the other once it is itself
//! recorded as running, which means that at least one sees the other. Then it looks for one that has just ended.

use super::Authority;
use crate::error::{Code, Result};
use crate::gateway::{Facts, Job};
use crate::policy::{Action, ActionType, Effect, fact};
use crate::wire::ActionId;

/// Only an opening knows its branch and its head.
fn changes(action: &Action) -> impl Iterator<Item = &Effect> {
    let may_be_one =
        |effect: &&Effect| effect.action_type == ActionType::PrOpen && effect.pull_request.is_none();
    action.effects.iter().filter(may_be_one)
}

fn may_be_about(change: &Effect, merge: &Effect) -> bool {
    let Some(merged) = merge.pull_request.as_ref().filter(|merged| merged.id.is_some()) else { return false };
    match (&change.push, change.binds.get(fact::PULL_REQUEST)) {
        // A push option retargets the merge request of the branch that is pushed.
        (Some(push), _) => push.updates.iter().any(|update| update.branch() == Some(&merged.branch)),
        (None, Some(changed)) => merge.binds.get(fact::PULL_REQUEST) == Some(changed),
        (None, None) => true,
    }
}

fn would_cross(merging: &Action, changing: &Action) -> bool {
    let mut merges = merging.effects.iter().filter(|effect| effect.action_type == ActionType::GitMerge);
    merges.any(|merge| changes(changing).any(|change| may_be_about(change, merge)))
}

impl Authority {
    /// The last look before the running action `id` is sent.
    pub(super) async fn require_no_crossing(
        &self,
        id: &ActionId,
        facts: &Facts,
        action: &Action,
    ) -> Result<()> {
        let merges = action.has(ActionType::GitMerge);
        if !merges && changes(action).next().is_none() {
            return Ok(());
        }
        let running = self.begin().await?.being_sent().await?;
        for other in running.iter().map(|other| &other.public) {
            let crosses = would_cross(action, &other.action) || would_cross(&other.action, action);
            if crosses && other.id != *id {
                return Err(Code::Conflict
                    .because(format_args!("{} is on its way to the same pull request", other.id)));
            }
        }

        let job = facts.job();
        match facts.changed() {
            Some(changed) if !merges => {
                let all = self.begin().await?.armed_at(job.access.upstream.forge.host_name()).await?;
                if self.may_be_armed(job, changed, &all).await? {
                    return Err(Code::Conflict.because("auto-merge has just been armed on the pull request"));
                }
                Ok(())
            }
            _ => require_the_shown_bases(job, action).await,
        }
    }
}

async fn require_the_shown_bases(job: &Job, action: &Action) -> Result<()> {
    for shown in action.effects.iter().filter_map(|effect| effect.pull_request.as_ref()) {
        let Some(id) = &shown.id else { continue };
        let base = job.access.upstream.pull_request(id).await?.map(|now| now.base);
        if base != shown.base {
            return Err(Code::Conflict.because("the pull request's base has just changed"));
        }
    }
    Ok(())
}
