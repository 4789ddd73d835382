//! Adds to the effects of a gh or glab call what an approval binds, and pins a merge to that.
//!
//! A door and the gateway both come here. They differ only in whom they ask.

use super::pull_request::{PullRequestFacts, RepositoryFacts};
use super::{Call, Subject};
use crate::policy::{ActionType, Change, Effect, PullRequest, Push, RefUpdate, RepoId};
use crate::text::{is_an_object_id, without_credentials};

pub const UNPINNED: &str = "none: the forge may merge a later head";

/// Questions about the forge, and about the checkout that the command runs in.
pub trait Lookup {
    /// By its number, URL or branch, or else the current branch's.
    fn pull_request(&self, selector: Option<&str>) -> Option<PullRequestFacts>;
    /// By its name or URL, or else the one that the call is about.
    fn repository(&self, name: Option<&str>) -> Option<RepositoryFacts>;
    /// The push URLs of the checkout's remotes.
    fn remotes(&self) -> &[String];
    fn current_branch(&self) -> Option<String>;
    /// The commit that a pull request from this branch would propose. `owner` names another person's fork.
    fn head_of(&self, owner: Option<&str>, branch: &str) -> Option<String>;
}

pub struct Gathered {
    pub effects: Vec<Effect>,
    /// The argument that holds a merge to the head that is shown, and its place in the expanded arguments.
    pub pin: Option<(usize, String)>,
}

pub fn gather(call: &Call, lookup: &dyn Lookup) -> Gathered {
    let mut gathered = Gathered { effects: call.reading.effects.clone(), pin: None };
    let merges = gathered.effects.iter().any(|effect| effect.action_type == ActionType::GitMerge);
    let existing = match &call.subject {
        Subject::Existing(selector) if merges || call.branch_change.is_some() => {
            lookup.pull_request(selector.as_deref())
        }
        _ => None,
    };
    let facts = Gathering { call, lookup, existing };
    for effect in &mut gathered.effects {
        match (effect.action_type, &call.subject) {
            (ActionType::PrOpen | ActionType::GitMerge, Subject::New(branch)) => {
                facts.of_opening(effect, branch.as_deref());
            }
            (ActionType::PrOpen, Subject::Existing(None)) => _ = facts.bind_branch(effect, None),
            (ActionType::GitMerge, _) => gathered.pin = facts.of_merge(effect),
            (ActionType::GitPush, _) => facts.of_push(effect),
            _ => effect.bind("repository", facts.repository()),
        }
    }
    gathered
}

struct Gathering<'a> {
    call: &'a Call,
    lookup: &'a dyn Lookup,
    /// The pull request that the call is about, if it was needed and could be read.
    existing: Option<PullRequestFacts>,
}

impl Gathering<'_> {
    fn repository(&self) -> String {
        self.call.repository.as_deref().map_or_else(|| self.lookup.remotes().join(" "), without_credentials)
    }

    fn remote_named(&self, name: &str) -> Option<&String> {
        self.lookup.remotes().iter().find(|url| RepoId::of_url(url).is_named(name))
    }

    /// The checkout's remotes, unless `repository` is none of them.
    fn remotes_if_about(&self, repository: Option<&str>) -> Vec<String> {
        match repository {
            Some(name) if self.remote_named(name).is_none() => Vec::new(),
            _ => self.lookup.remotes().to_vec(),
        }
    }

    /// Binds the branch that is `named`, or the current one. Returns it with its head, if that is known.
    fn bind_branch(&self, effect: &mut Effect, named: Option<&str>) -> Option<(String, String)> {
        // gh takes `OWNER:BRANCH`.
        let (owner, named) = match named.and_then(|name| name.split_once(':')) {
            Some((owner, branch)) => (Some(owner), Some(branch)),
            None => (None, named),
        };
        let branch = named.map(String::from).or_else(|| self.lookup.current_branch()).unwrap_or_default();
        let head = self.lookup.head_of(owner, &branch);
        effect.bind("repository", self.repository());
        effect.bind("branch", &branch);
        effect.bind("head", head.as_deref().unwrap_or("unknown"));
        Some((branch, head?))
    }

    fn of_opening(&self, effect: &mut Effect, named: Option<&str>) {
        effect.pull_request = self.bind_branch(effect, named).map(|(branch, head)| PullRequest {
            urls: self.remotes_if_about(self.call.repository.as_deref()),
            branch,
            head,
            base: None,
            id: None,
            auto_merge: effect.action_type == ActionType::GitMerge,
        });
    }

    /// Returns the pin to add.
    fn of_merge(&self, effect: &mut Effect) -> Option<(usize, String)> {
        let Some(mut existing) = self.existing.clone() else {
            effect.bind("repository", self.repository());
            effect.bind("head", "unpinned");
            return None;
        };
        // The agent's own pin stands, so it names the only commit that can be merged.
        let given = self.call.pin.as_ref().and_then(|pin| pin.given.as_ref());
        let names_a_commit = given.is_some_and(|given| is_an_object_id(given));
        if let Some(given) = given
            && names_a_commit
            && !existing.head.starts_with(given)
        {
            existing.head.clone_from(given);
        }

        // A pull request's URL names a repository as `-R` does.
        let named = match &self.call.subject {
            Subject::Existing(Some(selector)) if selector.contains("://") => {
                Some(existing.repository.as_str())
            }
            _ => self.call.repository.as_deref(),
        };
        let mut urls = self.remotes_if_about(named);
        urls.extend(existing.source.clone().filter(|source| !urls.contains(source)));
        existing.bind_merge(effect, urls, !self.call.merges_at_once || existing.blocked);

        match &self.call.pin {
            Some(pin) if pin.given.is_none() => {
                return Some((pin.at, format!("{}{}", pin.prefix, existing.head)));
            }
            Some(_) if names_a_commit => {}
            _ => effect.bind("pin", UNPINNED),
        }
        None
    }

    fn of_push(&self, effect: &mut Effect) {
        let mut name = self.call.repository.as_deref();
        match (&effect.push, self.call.branch_change, &self.existing) {
            (None, Some(change), Some(existing)) => {
                let mut update = RefUpdate::new(format!("refs/heads/{}", existing.branch), change);
                update.old = Some(existing.head.clone());
                let doubt = existing.source.is_none().then(|| "the branch is in a fork".into());
                effect.push = Some(Push { updates: vec![update], doubt, ..Push::default() });
                effect.bind("branch", &existing.branch);
                effect.bind("head", &existing.head);
                name = existing.source.as_deref().or(name);
            }
            (None, Some(Change::Create), None) => {
                effect.push = self.lookup.current_branch().map(|branch| {
                    let update = RefUpdate::new(format!("refs/heads/{branch}"), Change::Create);
                    Push { updates: vec![update], ..Push::default() }
                });
            }
            _ => {}
        }
        let Some(push) = effect.push.as_mut().filter(|push| !push.updates.is_empty()) else { return };
        match self.lookup.repository(name) {
            Some(repository) => {
                // The authority knows the agent's own branches by the URL that git pushed them to.
                push.url = self.remote_named(&repository.url).cloned().unwrap_or(repository.url);
                push.default_branch = Some(repository.default_branch);
            }
            None => {
                push.url = self.repository();
                if push.updates.iter().any(|update| update.change != Change::Create) {
                    push.doubt = Some("the repository's default branch can't be read".into());
                }
            }
        }
        let url = push.url.clone();
        effect.bind("repository", url);
    }
}
