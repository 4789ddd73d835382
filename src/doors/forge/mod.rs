//! Adds to the effects of a gh or glab call the facts that an approval binds, and pins a merge to them.

mod lookup;

use std::ffi::OsString;
use std::path::Path;

use self::lookup::{Lookup, Proposal};
use crate::classify::forge::{Call, Pin, Subject};
use crate::policy::{ActionType, Change, Effect, PullRequest, Push, RefUpdate, RepoId};
use crate::repo::Git;
use crate::text::without_credentials;

pub struct Gathered {
    pub effects: Vec<Effect>,
    /// What to run, without the program's name.
    pub argv: Vec<OsString>,
}

/// Whether the real tool would only answer that it has no such command. Runs neither the command nor an extension.
pub fn real_tool_lacks(real: &Path, call: &Call) -> bool {
    let (Some(words), None) = (&call.unlisted, &call.expanded) else { return false };
    // Any other word may have lost bytes on its way to being text.
    words.iter().all(|word| word.is_ascii()) && Lookup::new(real, call).lacks(words) == Some(true)
}

/// `argv` is what the agent typed, without the program's name.
pub fn gather(real: &Path, git: &Git, call: &Call, argv: &[OsString]) -> Gathered {
    let mut effects = call.reading.effects.clone();
    let mut argv = argv.to_vec();
    let any = |wanted: &[ActionType]| effects.iter().any(|effect| wanted.contains(&effect.action_type));
    let lookup = Lookup::new(real, call);
    let proposal = match &call.subject {
        Subject::Existing(selector) if any(&[ActionType::GitMerge]) || call.branch_change.is_some() => {
            lookup.pull_request(selector.as_deref())
        }
        _ => None,
    };
    let facts = Facts { git, call, lookup, proposal, remotes: push_urls(git) };
    for effect in &mut effects {
        match (effect.action_type, &call.subject) {
            (ActionType::PrOpen | ActionType::GitMerge, Subject::New(branch)) => {
                facts.of_opening(effect, branch.as_deref());
            }
            (ActionType::PrOpen, Subject::Existing(None)) => _ = facts.bind_branch(effect, None),
            (ActionType::PrOpen, _) => effect.bind("repository", facts.repository()),
            (ActionType::GitMerge, _) => facts.of_merge(effect, &mut argv),
            (ActionType::GitPush, _) => facts.of_push(effect),
            _ => effect.bind("repository", facts.repository()),
        }
    }
    Gathered { effects, argv }
}

struct Facts<'a> {
    git: &'a Git,
    call: &'a Call,
    lookup: Lookup<'a>,
    /// The existing pull request that the call is about, if it was needed and could be read.
    proposal: Option<Proposal>,
    /// The push URLs of the checkout's remotes.
    remotes: Vec<String>,
}

impl Facts<'_> {
    fn repository(&self) -> String {
        self.call.repository.as_deref().map_or_else(|| self.remotes.join(" "), without_credentials)
    }

    /// The checkout's remotes, unless `repository` is none of them.
    fn remotes_if_about(&self, repository: Option<&str>) -> Vec<String> {
        let here =
            repository.is_none_or(|name| self.remotes.iter().any(|url| RepoId::of_url(url).is_named(name)));
        if here { self.remotes.clone() } else { Vec::new() }
    }

    fn current_branch(&self) -> Option<String> {
        let name = self.git.text(&["symbolic-ref", "--quiet", "HEAD"]).ok()?;
        name.strip_prefix("refs/heads/").map(String::from)
    }

    /// Binds the branch that is `named`, or the current one. Returns it with its head, if the checkout has that.
    fn bind_branch(&self, effect: &mut Effect, named: Option<&str>) -> Option<(String, String)> {
        // gh takes `OWNER:BRANCH`.
        let named = named.map(|name| name.rsplit(':').next().unwrap_or(name).to_owned());
        let branch = named.or_else(|| self.current_branch()).unwrap_or_default();
        let commit = |name: &str| self.git.text(&["rev-parse", "--verify", "--quiet", name]).ok();
        // `glab mr create --push` sends HEAD, whichever branch it names.
        let head = match self.call.pushes_with_git {
            Some(_) => commit("HEAD"),
            None => commit(&format!("refs/heads/{branch}"))
                .or_else(|| commit(&format!("refs/remotes/origin/{branch}"))),
        };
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
            auto_merge: effect.action_type == ActionType::GitMerge,
        });
    }

    fn of_merge(&self, effect: &mut Effect, argv: &mut Vec<OsString>) {
        let Some(proposal) = &self.proposal else {
            effect.bind("repository", self.repository());
            return effect.bind("head", "unpinned");
        };
        // The agent's own pin stands, so it names the only commit that can be merged.
        let given = self.call.pin.as_ref().and_then(|pin| pin.given.as_ref());
        let head = given.filter(|given| !proposal.head.starts_with(*given)).unwrap_or(&proposal.head);
        let pinned = match &self.call.pin {
            Some(Pin { given: Some(_), .. }) => true,
            Some(pin) => self.pin(pin, head, argv).is_some(),
            None => false,
        };
        if !pinned {
            effect.bind("pin", "none: the forge may merge a later head");
        }
        effect.bind("pull request", &proposal.url);
        effect.bind("title", &proposal.title);
        effect.bind("branch", &proposal.branch);
        effect.bind("base", &proposal.base);
        effect.bind("head", head);
        let mut urls = self.remotes_if_about(self.named_repository(proposal));
        urls.extend(proposal.source.clone().filter(|source| !urls.contains(source)));
        effect.pull_request = Some(PullRequest {
            urls,
            branch: proposal.branch.clone(),
            head: head.clone(),
            auto_merge: !self.call.merges_at_once || proposal.blocked,
        });
    }

    /// A pull request's URL names a repository as `-R` does.
    fn named_repository<'a>(&'a self, proposal: &'a Proposal) -> Option<&'a str> {
        match &self.call.subject {
            Subject::Existing(Some(selector)) if selector.contains("://") => Some(&proposal.repository),
            _ => self.call.repository.as_deref(),
        }
    }

    /// An alias might drop an added argument, so the pin goes into its expansion, and that is what runs.
    fn pin(&self, pin: &Pin, head: &str, argv: &mut Vec<OsString>) -> Option<()> {
        let args = match &self.call.expanded {
            Some(_) if argv.iter().any(|arg| arg.to_str().is_none()) => return None,
            Some(expanded) => expanded.iter().map(OsString::from).collect(),
            None => argv.clone(),
        };
        let (before, after) = args.split_at_checked(pin.at)?;
        let flag = OsString::from(format!("{}{head}", pin.prefix));
        if before.last() != Some(&flag) {
            *argv = [before, &[flag], after].concat();
        }
        Some(())
    }

    fn of_push(&self, effect: &mut Effect) {
        let mut name = self.call.repository.as_deref();
        match (&effect.push, self.call.branch_change, &self.proposal) {
            (None, Some(change), Some(proposal)) => {
                let mut update = RefUpdate::new(format!("refs/heads/{}", proposal.branch), change);
                update.old = Some(proposal.head.clone());
                let doubt = proposal.source.is_none().then(|| "the branch is in a fork".into());
                effect.push = Some(Push { updates: vec![update], doubt, ..Push::default() });
                effect.bind("branch", &proposal.branch);
                effect.bind("head", &proposal.head);
                name = proposal.source.as_deref().or(name);
            }
            (None, Some(Change::Create), None) => {
                let update = |branch| RefUpdate::new(format!("refs/heads/{branch}"), Change::Create);
                let push = |branch| Push { updates: vec![update(branch)], ..Push::default() };
                effect.push = self.current_branch().map(push);
            }
            _ => {}
        }
        let Some(push) = effect.push.as_mut().filter(|push| !push.updates.is_empty()) else { return };
        match self.lookup.repository(name) {
            Some(repository) => {
                // The authority knows the agent's own branches by the URL that git pushed them to.
                let remote = self.remotes.iter().find(|url| RepoId::of_url(url).is_named(&repository.url));
                push.url = remote.cloned().unwrap_or(repository.url);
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

fn push_urls(git: &Git) -> Vec<String> {
    let listing = git.text(&["remote", "--verbose"]).unwrap_or_default();
    let urls = listing.lines().filter_map(|line| line.split_once('\t')?.1.strip_suffix(" (push)"));
    urls.map(without_credentials).collect()
}
