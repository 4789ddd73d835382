//! The gateway's own questions to a forge's API. `None` is the forge's answer that there is no such thing, or
//! none that this token may see. A forge that doesn't answer is an error, and never passes for that.

use std::time::Duration;

use axum::http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use super::token::Scheme;
use super::upstream::Upstream;
use crate::classify::forge::pull_request::{PullRequestFacts, full_name, gitlab_fork, member};
use crate::error::{Code, Result};
use crate::policy::{ForgeKind, PullRequestId, RepoId};
use crate::wire::MAX_BODY;

const PATIENCE: Duration = Duration::from_secs(15);
const MOST_REDIRECTS: usize = 3;

/// One of a forge's APIs.
#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub upstream: &'a Upstream,
    pub kind: ForgeKind,
}

/// Whether `name` is a repository's path, and can go into a URL as it is.
pub fn is_a_repository_name(name: &str) -> bool {
    let is_plain = |part: &str| {
        part.contains(|c: char| c != '.')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    name.len() <= 255 && name.contains('/') && name.split('/').all(is_plain)
}

pub fn encoded(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

impl Api<'_> {
    fn url(&self, path: &str) -> Result<Url> {
        let forge = &self.upstream.forge;
        if forge.is_hosted_by_github() {
            return self.upstream.url(&format!("api.{}", forge.host()), path);
        }
        let prefix = match self.kind {
            _ if path == "graphql" => "api",
            ForgeKind::GitHub => "api/v3",
            ForgeKind::GitLab => "api/v4",
            ForgeKind::Gitea => "api/v1",
        };
        self.upstream.url(forge.host(), &format!("{prefix}/{path}"))
    }

    /// Follows a redirect on the same host, which is how a forge answers for a repository that was renamed.
    async fn ask(&self, path: &str, body: Option<&Value>) -> Result<Option<Value>> {
        let mut url = self.url(path)?;
        for _ in 0..=MOST_REDIRECTS {
            let request = match body {
                Some(body) => self.upstream.request(Method::POST, url, Scheme::Api)?.json(body),
                None => self.upstream.request(Method::GET, url, Scheme::Api)?,
            };
            let reply = self.upstream.send(request, PATIENCE).await?;
            match (self.upstream.moved_to(&reply), reply.status()) {
                (Some(target), _) => url = target,
                (None, status) if status.is_success() => {
                    return Ok(serde_json::from_slice(&self.upstream.body_of(reply, MAX_BODY).await?).ok());
                }
                (None, status) if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                    return Err(self.upstream.down(format_args!("it answered {status}")));
                }
                (None, _) => return Ok(None),
            }
        }
        Err(self.upstream.down("it redirects without end"))
    }

    /// `path` follows the API's prefix.
    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        self.ask(path, None).await
    }

    pub async fn graphql(&self, query: &Value) -> Result<Option<Value>> {
        self.ask("graphql", Some(query)).await
    }

    /// The repository itself, or something `below` it.
    pub async fn in_repository(&self, name: &str, below: &str) -> Result<Option<Value>> {
        if !is_a_repository_name(name) {
            return Ok(None);
        }
        match self.kind {
            ForgeKind::GitLab => self.get(&format!("projects/{}{below}", name.replace('/', "%2F"))).await,
            ForgeKind::GitHub | ForgeKind::Gitea => self.get(&format!("repos/{name}{below}")).await,
        }
    }

    pub async fn name_by_id(&self, id: u64) -> Result<Option<String>> {
        let kind = if self.kind == ForgeKind::GitLab { "projects" } else { "repositories" };
        Ok(self.get(&format!("{kind}/{id}")).await?.as_ref().and_then(full_name))
    }

    pub async fn tip_of(&self, repository: &str, branch: &str) -> Result<Option<String>> {
        let branches = if self.kind == ForgeKind::GitLab { "repository/branches" } else { "branches" };
        let found = self.in_repository(repository, &format!("/{branches}/{}", encoded(branch))).await?;
        Ok(found.and_then(|branch| member(&branch, &["/commit/sha", "/commit/id"])))
    }

    fn pull_requests(&self) -> &'static str {
        if self.kind == ForgeKind::GitLab { "merge_requests" } else { "pulls" }
    }

    pub async fn pull_request(&self, repository: &str, number: u64) -> Result<Option<PullRequestFacts>> {
        let below = format!("/{}/{number}", self.pull_requests());
        let Some(json) = self.in_repository(repository, &below).await? else { return Ok(None) };
        let forge = &self.upstream.forge;
        let own = forge.url_of(repository);
        let url =
            member(&json, &["/html_url", "/web_url"]).unwrap_or_else(|| format!("{repository}#{number}"));
        let Some(mut facts) = PullRequestFacts::read_in(&json, &own, &url) else { return Ok(None) };
        let source = match gitlab_fork(&json).and_then(Value::as_u64) {
            Some(fork) => self.name_by_id(fork).await?,
            None => facts.source.as_deref().map(|url| RepoId::of_url(url).path().to_owned()),
        };
        facts.source = source.map(|name| forge.url_of(&name));
        Ok(Some(facts))
    }

    /// The number of the open pull request from this branch. GitHub also wants to know whose branch it is.
    pub async fn number_from(&self, repository: &str, owner: &str, branch: &str) -> Result<Option<u64>> {
        let filter = match self.kind {
            ForgeKind::GitLab => format!("state=opened&source_branch={}", encoded(branch)),
            ForgeKind::GitHub | ForgeKind::Gitea => {
                format!("state=open&head={}", encoded(&format!("{owner}:{branch}")))
            }
        };
        let found = self.in_repository(repository, &format!("/{}?{filter}", self.pull_requests())).await?;
        Ok(found.and_then(|all| all.pointer("/0/iid").or(all.pointer("/0/number"))?.as_u64()))
    }
}

impl Upstream {
    pub(super) fn api(&self, kind: ForgeKind) -> Api<'_> {
        Api { upstream: self, kind }
    }

    /// Each that the forge may have.
    fn apis(&self) -> Vec<Api<'_>> {
        let may_be = |&kind: &ForgeKind| self.forge.kind.is_none_or(|known| known == kind);
        ForgeKind::ALL.into_iter().filter(may_be).map(|kind| self.api(kind)).collect()
    }

    pub async fn pull_request(&self, id: &PullRequestId) -> Result<Option<PullRequestFacts>> {
        for api in self.apis() {
            if let Some(pull_request) = api.pull_request(&id.repository, id.number).await? {
                return Ok(Some(pull_request));
            }
        }
        Ok(None)
    }

    /// What a repository is called now, in lower case. A forge goes on answering to its earlier names.
    pub(super) async fn current_name(&self, name: &str) -> Result<String> {
        for api in self.apis() {
            if let Some(now) = api.in_repository(name, "").await?.as_ref().and_then(full_name) {
                return Ok(now.to_lowercase());
            }
        }
        Ok(name.to_lowercase())
    }

    pub async fn is_same_repository(&self, one: &str, other: &str) -> Result<bool> {
        Ok(one.eq_ignore_ascii_case(other)
            || self.current_name(one).await? == self.current_name(other).await?)
    }

    /// A repository that was named with `--repo` is still served under its new name.
    pub(super) async fn require_served(&self, repository: &str) -> Result<()> {
        if self.forge.serves(repository) {
            return Ok(());
        }
        for named in self.forge.repositories.iter().filter(|pattern| !pattern.contains('*')) {
            if self.current_name(named).await?.eq_ignore_ascii_case(repository) {
                return Ok(());
            }
        }
        Err(Code::Forbidden.because(format_args!("the gateway doesn't serve {repository}")))
    }
}
