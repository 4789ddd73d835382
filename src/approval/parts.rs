//! What an approval binds. The authority derives it from the effects that it shows.

use std::collections::{BTreeSet, HashMap, HashSet};

use sha2::{Digest, Sha256};

use crate::policy::{ActionType, Change, Effect, Push, RefUpdate, RepoId, fact};

/// One indivisible thing that an action asks for: one ref moved, or one command run on certain inputs.
#[derive(Clone, Debug)]
struct Part {
    /// Names exactly this.
    key: String,
    /// Keys of wider approvals that include it.
    wider: Vec<String>,
    /// Names it as a step of an approved script, whatever the script's earlier steps have done to its files.
    /// A push or a merge has none, since it is only ever approved for exact commits.
    as_a_step: Option<String>,
    /// Names what it is about, so that a newer request for the same thing replaces an older one.
    subject: String,
}

#[derive(Clone, Debug, Default)]
pub struct Parts(Vec<Part>);

fn digest<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = Sha256::new();
    for text in texts {
        hash.update(text.len().to_le_bytes());
        hash.update(text);
    }
    hex::encode(hash.finalize())
}

/// The key that `approve --with-pr` grants: any one PR from this branch at this commit.
pub fn pull_request_key(url: &str, branch: &str, head: &str) -> String {
    digest(["pull request", &RepoId::of_url(url).to_string(), branch, head])
}

impl Part {
    fn of_ref(kind: ActionType, push: &Push, update: &RefUpdate) -> Self {
        let key_over = |replaced: &str| {
            let new = update.new.as_deref().unwrap_or_default();
            let doubt = push.doubt.as_deref().unwrap_or_default();
            let fixed = ["ref", kind.into(), &push.url, doubt, &update.name, new, replaced];
            digest(fixed.into_iter().chain(push.options.iter().map(String::as_str)))
        };
        // A person who approved overwriting a tip that nobody knew has approved overwriting any.
        let over_any_tip = key_over("any tip");
        let key = match (update.change.loses_commits(), &update.old) {
            (false, _) => key_over("nothing"),
            (true, Some(old)) => key_over(old),
            (true, None) => over_any_tip.clone(),
        };
        let subject = digest(["ref", kind.into(), &push.url, &update.name]);
        Self { key, wider: vec![over_any_tip], as_a_step: None, subject }
    }

    fn of_binds(effect: &Effect) -> Self {
        let key_of = |counts: fn(&str) -> bool| {
            let binds = effect.binds.iter().filter(|(name, _)| counts(name));
            let binds = binds.flat_map(|(name, value)| [name.as_str(), value.as_str()]);
            let target = effect.target_branch.as_deref().unwrap_or_default();
            digest(["facts", effect.action_type.into(), target].into_iter().chain(binds))
        };
        let subject = key_of(|name| {
            [fact::ARGUMENTS, fact::DIRECTORY].contains(&name) || name.starts_with(fact::TARGET)
        });

        let mut part = Self { key: key_of(|_| true), wider: Vec::new(), as_a_step: None, subject };
        match (effect.action_type, &effect.pull_request) {
            (ActionType::PrOpen, Some(opened)) => {
                let keys = opened.urls.iter().map(|url| pull_request_key(url, &opened.branch, &opened.head));
                part.wider.extend(keys);
            }
            (
                ActionType::Terminal | ActionType::Sudo | ActionType::Deploy | ActionType::ContainerRemove,
                _,
            ) => {
                let step = digest(["step", &part.subject]);
                part.wider.push(step.clone());
                part.as_a_step = Some(step);
            }
            _ => {}
        }
        part
    }

    /// A push of exact commits is bound by its refs, whichever command makes it. Anything else, by its binds.
    fn all_of(effect: &Effect) -> Vec<Self> {
        let mut parts = Vec::new();
        if let Some(push) = &effect.push
            && effect.binds.is_empty()
        {
            let exact =
                push.updates.iter().filter(|update| update.new.is_some() || update.change == Change::Delete);
            parts.extend(exact.map(|update| Self::of_ref(effect.action_type, push, update)));
        }
        if parts.is_empty() {
            parts.push(Self::of_binds(effect));
        }
        parts
    }
}

impl Parts {
    pub fn of(effects: &[Effect]) -> Self {
        Self(effects.iter().flat_map(Part::all_of).collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|part| part.key.as_str())
    }

    /// For each part that can be a step of a script: its key, and its key as such a step.
    pub(super) fn step_keys(&self) -> HashMap<&str, &str> {
        self.0.iter().filter_map(|part| Some((part.key.as_str(), part.as_a_step.as_deref()?))).collect()
    }

    /// The same for two requests that ask for exactly the same things.
    pub fn fingerprint(&self) -> String {
        unordered_digest(self.keys())
    }

    /// The same for two requests about the same refs, or the same command in the same place.
    pub fn subject(&self) -> String {
        unordered_digest(self.0.iter().map(|part| part.subject.as_str()))
    }

    /// Pairs each part with a granted key of its own, and returns the positions of those keys.
    /// `None` if there is no part, or one is left over: an approval is for all of a request or none of it.
    pub(super) fn paired_with<'a>(
        &self,
        granted: impl Iterator<Item = (usize, &'a str)>,
    ) -> Option<BTreeSet<usize>> {
        if self.0.is_empty() {
            return None;
        }
        let mut unused: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, key) in granted {
            unused.entry(key).or_default().push(position);
        }
        let mut take = |key: &String| unused.get_mut(key.as_str())?.pop();
        self.0.iter().map(|part| take(&part.key).or_else(|| part.wider.iter().find_map(&mut take))).collect()
    }

    /// Whether this asks again for everything in a request that was denied.
    pub fn include<'a>(&self, denied: impl Iterator<Item = &'a str>) -> bool {
        let wider = self.0.iter().flat_map(|part| &part.wider).map(String::as_str);
        let asked: HashSet<&str> = self.keys().chain(wider).collect();
        let denied: HashSet<&str> = denied.collect();
        !denied.is_empty() && denied.is_subset(&asked)
    }
}

fn unordered_digest<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let mut texts: Vec<&str> = texts.collect();
    texts.sort_unstable();
    digest(texts)
}
