//! What an approval binds. The authority derives it from the facts that it shows, never from the agent's word.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::{ActionType, Change, Effect, Push, RefUpdate, fact};

/// One indivisible thing that an action asks for: one ref moved, or one command run on certain inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// Names exactly this.
    pub key: String,
    /// Keys of wider approvals that include it.
    pub wider: Vec<String>,
    /// The key under which a script that a person approved covers this step, whatever the script's earlier steps
    /// have done to its files. A push or a merge has none: it is only ever covered for exact commits.
    pub as_a_step: Option<String>,
    /// Names what it is about, so that a newer request for the same thing replaces an older one.
    subject: String,
}

#[derive(Clone, Debug, Default)]
pub struct Claims(pub Vec<Claim>);

fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part.len().to_le_bytes());
        hash.update(part);
    }
    hex::encode(hash.finalize())
}

impl Claim {
    fn of_ref(kind: ActionType, push: &Push, update: &RefUpdate) -> Self {
        let key = |replaces: &str| {
            let new = update.new.as_deref().unwrap_or_default();
            let doubt = push.doubt.as_deref().unwrap_or_default();
            let fixed = ["ref", kind.into(), &push.url, doubt, &update.name, new, replaces];
            digest(fixed.into_iter().chain(push.options.iter().map(String::as_str)))
        };
        // A person who approved overwriting a tip that nobody knew has approved overwriting any.
        let any_tip = key("any tip");
        Self {
            key: match &update.old {
                _ if !update.change.loses_commits() => key("nothing"),
                Some(old) => key(old),
                None => any_tip.clone(),
            },
            wider: vec![any_tip],
            as_a_step: None,
            subject: digest(["ref", kind.into(), &push.url, &update.name]),
        }
    }

    fn of_facts(effect: &Effect) -> Self {
        let over = |keep: fn(&str) -> bool| {
            let facts =
                effect.binds.iter().filter(|(name, _)| keep(name)).flat_map(|(name, value)| [name, value]);
            let target = effect.target_branch.as_deref().unwrap_or_default();
            digest(["facts", effect.action_type.into(), target].into_iter().chain(facts.map(String::as_str)))
        };
        let with_push = effect.pull_request.iter().filter(|_| effect.action_type == ActionType::PrOpen);
        let subject =
            over(|name| [fact::ARGUMENTS, fact::DIRECTORY].contains(&name) || name.starts_with(fact::TARGET));
        let is_a_step = matches!(
            effect.action_type,
            ActionType::Terminal | ActionType::Sudo | ActionType::Deploy | ActionType::ContainerRemove
        );
        let as_a_step = is_a_step.then(|| digest(["step", &subject]));
        Self {
            key: over(|_| true),
            wider: with_push
                .flat_map(|pr| pr.urls.iter().map(|url| Self::pull_request_key(url, &pr.branch, &pr.head)))
                .chain(as_a_step.clone())
                .collect(),
            as_a_step,
            subject,
        }
    }

    /// The key that `approve --with-pr` grants: any one PR from this branch at this commit.
    pub fn pull_request_key(url: &str, branch: &str, head: &str) -> String {
        digest(["pull request", &super::RepoId::of_url(url).to_string(), branch, head])
    }
}

impl Claims {
    pub fn of(effects: &[Effect]) -> Self {
        let mut claims = Vec::new();
        for effect in effects {
            let before = claims.len();
            if let Some(push) = &effect.push {
                let exact = push.updates.iter().filter(|update| {
                    effect.binds.is_empty() && (update.new.is_some() || update.change == Change::Delete)
                });
                claims.extend(exact.map(|update| Claim::of_ref(effect.action_type, push, update)));
            }
            if claims.len() == before {
                claims.push(Claim::of_facts(effect));
            }
        }
        Self(claims)
    }

    pub fn keys(&self) -> Vec<String> {
        self.0.iter().map(|claim| claim.key.clone()).collect()
    }

    /// The same for two requests that ask for exactly the same things.
    pub fn fingerprint(&self) -> String {
        self.combined(|claim| &claim.key)
    }

    /// The same for two requests about the same refs, or the same command in the same place.
    pub fn subject(&self) -> String {
        self.combined(|claim| &claim.subject)
    }

    fn combined(&self, part: fn(&Claim) -> &String) -> String {
        let mut parts: Vec<&str> = self.0.iter().map(|claim| part(claim).as_str()).collect();
        parts.sort_unstable();
        digest(parts)
    }

    /// Pairs each claim with a granted key of its own, and returns the positions of those keys.
    /// `None` if any claim is left over: a grant covers all of a request or none of it.
    pub fn covered_by<'a>(&self, granted: impl IntoIterator<Item = (usize, &'a str)>) -> Option<Vec<usize>> {
        let mut unused: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, key) in granted {
            unused.entry(key).or_default().push(position);
        }
        let mut take = |key: &String| unused.get_mut(key.as_str())?.pop();
        self.0
            .iter()
            .map(|claim| take(&claim.key).or_else(|| claim.wider.iter().find_map(&mut take)))
            .collect()
    }

    /// Whether this asks again for everything in a request that was denied.
    pub fn includes(&self, denied: &[String]) -> bool {
        let asked: std::collections::HashSet<&String> =
            self.0.iter().flat_map(|claim| claim.wider.iter().chain([&claim.key])).collect();
        !denied.is_empty() && denied.iter().all(|key| asked.contains(key))
    }
}
