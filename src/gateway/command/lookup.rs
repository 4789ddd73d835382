//! Answers the questions about a command from the forge. The checkout that it will run in is the gateway's own.

use std::cell::RefCell;

use tokio::runtime::Handle;

use crate::classify::forge::facts::Lookup;
use crate::classify::forge::pull_request::{PullRequestFacts, RepositoryFacts, default_branch};
use crate::error::{Error, Result};
use crate::gateway::lookup::Api;
use crate::policy::{Push, RepoId};

pub struct AtTheForge<'a> {
    pub api: Api<'a>,
    pub repository: Option<&'a str>,
    /// The repository that holds the current branch.
    pub source: Option<&'a str>,
    pub branch: Option<&'a str>,
    pub remotes: Vec<String>,
    /// What is pushed before the command runs.
    pub push: Option<&'a Push>,
    /// A question that the forge didn't answer, which must not pass for "there is none".
    pub failure: RefCell<Option<Error>>,
}

impl AtTheForge<'_> {
    /// For a thread that may block.
    fn ask<T>(&self, question: impl Future<Output = Result<Option<T>>>) -> Option<T> {
        Handle::current().block_on(question).unwrap_or_else(|why| {
            self.failure.replace(Some(why));
            None
        })
    }

    fn number_of(&self, selector: &str) -> Option<u64> {
        let in_a_url =
            ["/pull/", "/merge_requests/", "/issues/"].iter().find_map(|mark| selector.split_once(mark));
        let number = match in_a_url {
            Some((_, rest)) if selector.contains("://") => rest.split(['/', '#', '?']).next()?,
            _ => selector.trim_start_matches(['#', '!']),
        };
        number.parse().ok().or_else(|| self.number_from(selector))
    }

    /// Takes `BRANCH` or `OWNER:BRANCH`.
    fn number_from(&self, branch: &str) -> Option<u64> {
        let (own, _) = self.source?.split_once('/')?;
        let (owner, branch) = branch.split_once(':').unwrap_or((own, branch));
        self.ask(self.api.number_from(self.repository?, owner, branch))
    }
}

impl Lookup for AtTheForge<'_> {
    fn pull_request(&self, selector: Option<&str>) -> Option<PullRequestFacts> {
        let number = match selector {
            Some(selector) => self.number_of(selector)?,
            None => self.number_from(self.branch?)?,
        };
        self.ask(self.api.pull_request(self.repository?, number))
    }

    fn repository(&self, name: Option<&str>) -> Option<RepositoryFacts> {
        let named = name.map(RepoId::of_url);
        let path = named.as_ref().map(RepoId::path).or(self.repository)?;
        let default_branch = default_branch(&self.ask(self.api.in_repository(path, ""))?)?;
        Some(RepositoryFacts { url: self.api.upstream.forge.url_of(path), default_branch })
    }

    fn remotes(&self) -> &[String] {
        &self.remotes
    }

    fn current_branch(&self) -> Option<String> {
        self.branch.map(String::from)
    }

    fn head_of(&self, owner: Option<&str>, branch: &str) -> Option<String> {
        let (own, name) = self.source?.rsplit_once('/')?;
        if owner.is_some_and(|owner| !owner.eq_ignore_ascii_case(own)) {
            let fork =
                Some(format!("{}/{name}", owner?)).filter(|fork| self.api.upstream.forge.serves(fork))?;
            return self.ask(self.api.tip_of(&fork, branch));
        }
        let mut pushed = self.push.iter().flat_map(|push| &push.updates);
        match pushed.find(|update| update.branch() == Some(branch)) {
            Some(update) => update.new.clone(),
            None => self.ask(self.api.tip_of(self.source?, branch)),
        }
    }
}
