//! What a forge says of a pull request or a repository. gh, GitHub's REST API, GitLab and Gitea each have their
//! own names for it, and every door and the gateway read them here.

use serde_json::Value;

use crate::policy::{Effect, PullRequest, PullRequestId, RepoId, fact};
use crate::text::{is_an_object_id, without_credentials};

/// The first of these members that is there, and not empty.
pub fn member(json: &Value, pointers: &[&str]) -> Option<String> {
    let mut found = pointers.iter().filter_map(|pointer| json.pointer(pointer)?.as_str());
    found.find(|text| !text.is_empty()).map(String::from)
}

#[derive(Clone, Debug)]
pub struct RepositoryFacts {
    pub url: String,
    pub default_branch: String,
}

impl RepositoryFacts {
    pub fn read(json: &Value) -> Option<Self> {
        Some(Self {
            url: without_credentials(&member(json, &["/html_url", "/web_url", "/url"])?),
            default_branch: default_branch(json)?,
        })
    }
}

pub fn default_branch(repository: &Value) -> Option<String> {
    member(repository, &["/default_branch", "/defaultBranchRef/name"])
}

/// A repository's path, such as `acme/app`.
pub fn full_name(repository: &Value) -> Option<String> {
    member(repository, &["/path_with_namespace", "/full_name"])
}

/// A pull request or a merge request, as the forge has it now.
#[derive(Clone, Debug)]
pub struct PullRequestFacts {
    pub url: String,
    pub id: Option<PullRequestId>,
    pub title: String,
    pub branch: String,
    pub head: String,
    pub base: String,
    /// The URL of the repository that it would be merged into.
    pub repository: String,
    /// The URL of the repository that holds its branch. GitLab gives only a fork's id.
    pub source: Option<String>,
    /// It can't be merged yet. Where there is a merge queue, gh then arms auto-merge unasked.
    pub blocked: bool,
    pub is_merged: bool,
}

impl PullRequestFacts {
    /// For a caller that didn't name the repository, and so goes by the pull request's own URL.
    pub fn read(json: &Value) -> Option<Self> {
        let url = without_credentials(&member(json, &["/html_url", "/web_url", "/url"])?);
        let (repository, _) = url.rsplit_once("/-/merge_requests/").or(url.rsplit_once("/pull/"))?;
        Self::read_in(json, repository, &url)
    }

    /// `repository` is a URL.
    pub fn read_in(json: &Value, repository: &str, url: &str) -> Option<Self> {
        let head = member(json, &["/headRefOid", "/head/sha", "/sha"])?;
        if !is_an_object_id(&head) {
            return None;
        }
        let state = member(json, &["/mergeStateStatus", "/mergeable_state"]).unwrap_or_default();
        let number = json.get("iid").or(json.get("number")).and_then(Value::as_u64);
        Some(Self {
            url: url.into(),
            id: number
                .map(|number| PullRequestId { repository: RepoId::of_url(repository).path().into(), number }),
            title: member(json, &["/title"]).unwrap_or_default(),
            branch: member(json, &["/headRefName", "/head/ref", "/source_branch"])?,
            head,
            base: member(json, &["/baseRefName", "/base/ref", "/target_branch"])?,
            repository: repository.into(),
            source: source(json, repository),
            blocked: state.eq_ignore_ascii_case("blocked"),
            is_merged: json.get("merged") == Some(&true.into())
                || member(json, &["/state"]).as_deref() == Some("merged"),
        })
    }

    /// Binds a merge to this head and base. `urls` are those by which the branch's repository is known.
    pub fn bind_merge(&self, merge: &mut Effect, urls: Vec<String>, auto_merge: bool) {
        merge.bind(fact::PULL_REQUEST, &self.url);
        merge.bind("title", &self.title);
        merge.bind("branch", &self.branch);
        merge.bind("base", &self.base);
        merge.bind("head", &self.head);
        merge.pull_request = Some(PullRequest {
            urls,
            branch: self.branch.clone(),
            head: self.head.clone(),
            base: Some(self.base.clone()),
            id: self.id.clone(),
            auto_merge,
        });
    }
}

/// The id of the fork that holds a merge request's branch, if one does.
pub fn gitlab_fork(merge_request: &Value) -> Option<&Value> {
    let source = merge_request.get("source_project_id")?;
    (Some(source) != merge_request.get("target_project_id")).then_some(source)
}

fn source(json: &Value, repository: &str) -> Option<String> {
    if json.get("source_project_id").is_some() {
        return gitlab_fork(json).is_none().then(|| repository.into());
    }
    let site = repository.rsplitn(3, '/').nth(2)?;
    if let Some(name) = member(json, &["/head/repo/full_name"]) {
        return Some(format!("{site}/{name}"));
    }
    let owner = member(json, &["/headRepositoryOwner/login", "/head/repo/owner/login"])?;
    Some(format!("{site}/{owner}/{}", member(json, &["/headRepository/name", "/head/repo/name"])?))
}
