//! Auto-merge at the gateway. A person approves it for one commit and one base, but the forge merges whatever the
//! pull request holds when its checks pass.
//!
//! A branch is **armed** from just before such an approval is sent until the forge says that the pull request has
//! merged. Meanwhile a person is asked about anything that could change what is merged, or into what: a push to the
//! branch, making it anew, and reopening or retargeting the pull request.

use super::Authority;
use super::store::{Armed, Tx};
use crate::approval::Basis;
use crate::classify::forge::pull_request::PullRequestFacts;
use crate::error::{Code, Result};
use crate::gateway::{Changed, Facts, Job};
use crate::policy::{ActionType, Change, Effect, RefUpdate, RepoId};
use crate::wire::ActionId;

/// Arms what the action `id` is about to send. A push that is on its way was judged while the branch wasn't armed.
pub async fn arm(tx: &mut Tx, id: &ActionId, effects: &[Effect]) -> Result<()> {
    let all = Armed::by(effects);
    if all.is_empty() {
        return Ok(());
    }
    let running = tx.being_sent().await?;
    let others = running.iter().filter(|other| other.public.id != *id);
    for update in others.flat_map(|other| other.public.action.pushes()).flat_map(|push| &push.updates) {
        if all.iter().any(|armed| feeds(update, armed)) {
            return Err(
                Code::Conflict.because(format_args!("a push to {} is on its way", update.short_name()))
            );
        }
    }
    tx.arm(Basis::Facts, &all).await
}

/// A forge's API may take `heads/x` for the branch `x`, or for one of that very name.
fn plain(name: &str) -> &str {
    match name.strip_prefix("refs/heads/").or(name.strip_prefix("heads/")) {
        Some(rest) => plain(rest),
        None => name,
    }
}

/// Whether `update` could give the armed pull request another commit, if it is in the same repository.
fn feeds(update: &RefUpdate, armed: &Armed) -> bool {
    // A pull request that a push to `refs/for/` opened has no branch, and takes its commits the same way.
    let may_be_its_review = update.is_for_review() && plain(&armed.name).starts_with("refs/");
    let is_its_branch = plain(&update.name) == plain(&armed.name);
    match update.change {
        Change::Delete => false,
        Change::Create => is_its_branch || may_be_its_review,
        Change::Advance | Change::Rewrite => {
            (is_its_branch || may_be_its_review) && update.new.as_ref() != Some(&armed.head)
        }
    }
}

impl Authority {
    /// The gateway's facts about a job, with what it would do to an auto-merge.
    pub(super) async fn examine(&self, job: &Job, afresh: bool) -> Result<Facts> {
        let mut facts = job.examine(afresh).await?;
        if facts.changes_mut().is_empty() && facts.effects_mut().all(|effect| effect.push.is_none()) {
            return Ok(facts);
        }
        let all = self.begin().await?.armed_at(&job.access.upstream.host_name()).await?;

        for push in facts.effects_mut().filter_map(|effect| effect.push.as_mut()) {
            let repository = RepoId::of_url(&push.url);
            for update in &mut push.updates {
                for armed in &all {
                    if feeds(update, armed)
                        && self.is_armed_in(job, armed, armed.repository.path(), repository.path()).await?
                    {
                        update.armed = true;
                    }
                }
            }
        }

        for (changed, effects) in facts.changes_mut() {
            if self.may_be_armed(job, changed, &all).await? {
                let summary = match changed {
                    Changed::This(known) => format!("change {}, on which auto-merge is armed", known.url),
                    Changed::Unknown => "change a pull request on which auto-merge may be armed".into(),
                };
                effects.push(Effect::new(ActionType::GitMerge, summary));
            }
        }
        Ok(facts)
    }

    /// Whether `changed` could be one of the pull requests that are armed.
    pub(super) async fn may_be_armed(&self, job: &Job, changed: &Changed, all: &[Armed]) -> Result<bool> {
        for armed in all {
            let is_armed = match changed {
                Changed::Unknown => self.still_stands(job, armed).await?,
                Changed::This(known) => match repositories_to_compare(armed, known) {
                    Some((one, other)) => self.is_armed_in(job, armed, &one, &other).await?,
                    None => false,
                },
            };
            if is_armed {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether two paths are one repository, perhaps renamed, and `armed` still stands. A forge that doesn't
    /// answer leaves it armed.
    async fn is_armed_in(&self, job: &Job, armed: &Armed, one: &str, other: &str) -> Result<bool> {
        let is_the_same =
            self.forge_of(&job.access).await.is_same_repository(one, other).await.unwrap_or(true);
        Ok(is_the_same && self.still_stands(job, armed).await?)
    }

    /// Disarms a pull request that the forge says has merged.
    async fn still_stands(&self, job: &Job, armed: &Armed) -> Result<bool> {
        let Some(id) = &armed.pull_request else { return Ok(true) };
        match self.forge_of(&job.access).await.pull_request(id).await {
            Ok(Some(pull_request)) if pull_request.is_merged => {
                let mut tx = self.begin().await?;
                tx.disarm(Basis::Facts, armed).await?;
                tx.commit().await.map(|()| false)
            }
            _ => Ok(true),
        }
    }
}

/// `changed` is the armed pull request if these are one repository. `None` if it is another anyway.
fn repositories_to_compare(armed: &Armed, changed: &PullRequestFacts) -> Option<(String, String)> {
    if let (Some(armed), Some(changed)) = (&armed.pull_request, &changed.id) {
        return (armed.number == changed.number)
            .then(|| (armed.repository.clone(), changed.repository.clone()));
    }
    let has_no_branch = plain(&armed.name).starts_with("refs/");
    if !has_no_branch && plain(&armed.name) != plain(&changed.branch) {
        return None;
    }
    let source = RepoId::of_url(changed.source.as_ref().unwrap_or(&changed.repository));
    Some((armed.repository.path().into(), source.path().into()))
}
