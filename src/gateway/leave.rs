//! What a command that the gateway runs may write, for as long as it runs.
//!
//! The program and its arguments are the trusted side's own, but what it sends also depends on the forge's
//! answers and on the repository's contents, which the agent may have written. So each write is still examined.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::approval::Permit;
use crate::classify::forge::scope::Scope;
use crate::error::{Code, Result};
use crate::policy::{ActionType, Effect, RefUpdate, RepoId, fact};
use crate::secret::Secret;
use crate::threads::lock;
use crate::wire::{ActionId, AgentId};

use super::upstream::Upstream;

pub struct Leave {
    pub action: ActionId,
    pub agent: AgentId,
    pub upstream: Upstream,
    pub(super) permit: Permit,
    pub(super) scope: Scope,
    /// The paths of the repositories that were shown.
    pub(super) repositories: Vec<String>,
    /// The effects that were decided on.
    pub(super) shown: Vec<Effect>,
}

/// The leaves in force, by the hashes of their keys. They are in no store, so none outlives this process.
#[derive(Default)]
pub struct Leaves(Mutex<HashMap<String, Arc<Leave>>>);

/// Ends its leave when it is dropped.
pub(super) struct LeaveKey<'a> {
    leaves: &'a Leaves,
    pub key: Secret,
}

impl Leaves {
    pub(super) fn give(&self, leave: Leave) -> Result<LeaveKey<'_>> {
        let key = Secret::generate('l')?;
        lock(&self.0).insert(key.hash(), leave.into());
        Ok(LeaveKey { leaves: self, key })
    }

    pub fn with_key(&self, key: &Secret) -> Option<Arc<Leave>> {
        lock(&self.0).get(&key.hash()).cloned()
    }
}

impl Drop for LeaveKey<'_> {
    fn drop(&mut self) {
        lock(&self.leaves.0).remove(&self.key.hash());
    }
}

/// One write of a command's, as the gateway examined it.
pub(super) struct Write<'a> {
    pub effects: &'a [Effect],
    /// The types of the effects that it has only because its text or a label commands a bot.
    pub triggered: &'a [ActionType],
    /// The repositories that it names. Empty if it is about none, or that can't be told.
    pub repositories: &'a [String],
    /// The organisation or the group that its path names.
    pub organisation: Option<&'a str>,
}

impl Leave {
    pub(super) async fn check(&self, write: Write<'_>) -> Result<()> {
        let refuse =
            |what: String| Err(Code::Forbidden.because(format_args!("{} is not for {what}", self.action)));
        if !self.is_in_scope(&write).await? {
            return refuse("a write outside the repository or organisation that it shows".into());
        }
        for effect in write.effects {
            if !self.allows(effect, write.triggered.contains(&effect.action_type)).await? {
                return refuse(format!("this, which it doesn't show: {}", effect.summary));
            }
        }
        Ok(())
    }

    async fn is_in_scope(&self, write: &Write<'_>) -> Result<bool> {
        let is_under = |group: &str, path: &str| path == group || path.starts_with(&format!("{group}/"));
        match (&self.scope, write.organisation, write.repositories) {
            (Scope::Account, ..) => Ok(true),
            (Scope::Organisation(own), Some(named), _) => {
                // glab turns a group's path into its number.
                Ok(is_under(own, named) || named.parse::<u64>().is_ok())
            }
            // A to-do or a project's card is in no repository.
            (_, _, []) => Ok(write.effects.iter().all(|effect| effect.action_type == ActionType::ForgeWrite)),
            (Scope::Organisation(own), None, named) => Ok(named.iter().all(|path| is_under(own, path))),
            (Scope::Repository, _, named) => {
                for path in named {
                    if !self.is_shown(path).await? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
        }
    }

    async fn is_shown(&self, path: &str) -> Result<bool> {
        if self.repositories.iter().any(|shown| shown == path) {
            return Ok(true);
        }
        for shown in &self.repositories {
            if self.upstream.is_same_repository(shown, path).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn allows(&self, effect: &Effect, is_triggered: bool) -> Result<bool> {
        let mut of_its_type = self.shown.iter().filter(|shown| shown.action_type == effect.action_type);
        Ok(match effect.action_type {
            ActionType::GitMerge => of_its_type.any(|shown| is_the_same_merge(shown, effect)),
            ActionType::ForgeWrite => true,
            ActionType::PrOpen if self.is_for_another_pull_request(effect) => false,
            _ if is_triggered => of_its_type.next().is_some(),
            // An approved command may do more than its effects say: `pr merge -d` also deletes a branch.
            _ if self.permit.is_approved() => true,
            ActionType::GitPush => self.was_released(effect).await?,
            _ => of_its_type.next().is_some(),
        })
    }

    fn is_for_another_pull_request(&self, effect: &Effect) -> bool {
        let shown = self.shown.iter().find_map(|shown| shown.binds.get(fact::PULL_REQUEST));
        matches!((shown, effect.binds.get(fact::PULL_REQUEST)), (Some(shown), Some(sent)) if shown != sent)
    }

    /// No person saw a command that the mode released, so it moves no ref but those that were decided on.
    async fn was_released(&self, effect: &Effect) -> Result<bool> {
        let Some(sent) = effect.push.as_ref().filter(|sent| sent.doubt.is_none()) else { return Ok(false) };
        for decided in self.shown.iter().filter_map(|shown| shown.push.as_ref()) {
            let is_among_them = |sent| decided.updates.iter().any(|decided| is_as_decided(decided, sent));
            let (one, other) = (RepoId::of_url(&decided.url), RepoId::of_url(&sent.url));
            if sent.updates.iter().all(is_among_them)
                && self.upstream.is_same_repository(one.path(), other.path()).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn is_the_same_merge(shown: &Effect, sent: &Effect) -> bool {
    match (&shown.pull_request, &sent.pull_request) {
        (Some(shown), Some(sent)) => {
            // A pull request that the command opens has no base yet when it is shown.
            let is_same_base = shown.base.is_none() || shown.base == sent.base;
            shown.branch == sent.branch && shown.head == sent.head && is_same_base
        }
        // A bot's command on an issue merges no pull request that anyone can name.
        (None, None) => true,
        _ => false,
    }
}

fn is_as_decided(decided: &RefUpdate, sent: &RefUpdate) -> bool {
    let is_over_another_tip = matches!((&decided.old, &sent.old), (Some(one), Some(other)) if one != other);
    let loses_more = sent.change.loses_commits() && !decided.change.loses_commits();
    decided.name == sent.name && !is_over_another_tip && !loses_more && !sent.armed
}
