//! Which repository a request is about, and whether the gateway serves it.

use crate::policy::ForgeKind;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Call;
use super::reading::{Reading, refused};
use crate::classify::forge::api::Root;
use crate::error::Result;

/// What gh and glab read before they turn to a repository.
const ALWAYS_READ: [&str; 6] = ["", "user", "meta", "metadata", "version", "rate_limit"];
const NODES: &str = "query($ids: [ID!]!) { nodes(ids: $ids) { __typename ... on Repository { nameWithOwner } \
    ... on RepositoryNode { repository { nameWithOwner } } ... on Label { repository { nameWithOwner } } \
    ... on Milestone { repository { nameWithOwner } } ... on Ref { repository { nameWithOwner } } \
    ... on PullRequest { number } ... on Issue { number } } }";

#[derive(Default)]
pub struct Place {
    /// In lower case. Absent unless the whole request is about just one.
    pub repository: Option<String>,
    /// Of the issue or the pull request.
    pub number: Option<u64>,
    pub is_pull_request: bool,
}

pub fn text(json: &Value, pointers: &[&str]) -> Option<String> {
    pointers
        .iter()
        .find_map(|pointer| json.pointer(pointer)?.as_str())
        .filter(|it| !it.is_empty())
        .map(String::from)
}

/// Where the REST API starts.
fn prefix(call: &Call, forge: ForgeKind) -> &'static str {
    match forge {
        ForgeKind::GitHub if call.url.origin().ascii_serialization() != call.forge.public.url => "",
        ForgeKind::GitHub => "/api/v3",
        ForgeKind::GitLab => "/api/v4",
        ForgeKind::Gitea => "/api/v1",
    }
}

impl Place {
    /// Asks the forge about the repository, or about something `below` it.
    pub async fn look_up(&self, call: &Call, forge: ForgeKind, below: &str) -> Option<Value> {
        let repository = match (forge, self.repository.as_ref()?) {
            (ForgeKind::GitLab, name) => format!("projects/{}", name.replace('/', "%2F")),
            (_, name) => format!("repos/{name}"),
        };
        call.look_up(&format!("{}/{repository}{below}", prefix(call, forge)), None).await.ok()
    }
}

pub async fn find(call: &Call, reading: &Reading, writes: bool) -> Result<Place> {
    let forge = &call.forge.public;
    let is_limited = !forge.repositories.is_empty();
    if !writes && !is_limited {
        return Ok(Place::default());
    }
    let mut search =
        Search { call, forge: reading.forge, repositories: BTreeSet::new(), numbers: BTreeSet::new() };
    let placed = match reading.path.is_graphql() {
        true => search.in_graphql(reading).await,
        false => search.in_path(reading, writes).await,
    };
    let is_a_name = |name: &String| {
        name.split('/').all(|part| !["", ".", ".."].contains(&part))
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte))
    };
    let placed = placed.is_some() && search.repositories.iter().all(is_a_name);
    if is_limited && !(placed && search.repositories.iter().all(|name| forge.serves(name))) {
        return Err(refused(format_args!("what it can't place in {}", forge.repositories.join(", "))));
    }
    let subject = only(search.numbers);
    Ok(Place {
        repository: only(search.repositories).filter(|_| placed).map(|name| name.to_lowercase()),
        number: subject.map(|(number, _)| number),
        is_pull_request: subject.is_some_and(|(_, is_pull_request)| is_pull_request),
    })
}

fn only<T: Ord>(mut all: BTreeSet<T>) -> Option<T> {
    all.pop_first().filter(|_| all.is_empty())
}

/// Each step gives `None` if it can't place the request.
struct Search<'a> {
    call: &'a Call,
    forge: ForgeKind,
    repositories: BTreeSet<String>,
    /// Each with whether it is a pull request's.
    numbers: BTreeSet<(u64, bool)>,
}

impl Search<'_> {
    async fn in_path(&mut self, reading: &Reading, writes: bool) -> Option<()> {
        let Some((repository, below)) = reading.path.in_repository(self.forge) else {
            return (!writes && ALWAYS_READ.contains(&&*reading.path.segments.join("/"))).then_some(());
        };
        let name = match repository {
            [kind, id] if id.parse::<u64>().is_ok() => {
                let path = format!("{}/{kind}/{id}", prefix(self.call, self.forge));
                text(&self.call.look_up(&path, None).await.ok()?, &["/path_with_namespace", "/full_name"])?
            }
            _ => repository.get(1..)?.join("/"),
        };
        self.repositories.insert(name);
        let below: Vec<&str> = below.iter().map(String::as_str).collect();
        if let [kind @ ("pulls" | "merge_requests" | "issues"), number, ..] | ["merge_trains", kind, number] =
            below.as_slice()
        {
            self.numbers.extend(number.parse().ok().map(|number| (number, *kind != "issues")));
        }
        Some(())
    }

    async fn in_graphql(&mut self, reading: &Reading) -> Option<()> {
        let queries = reading.roots(false).ok()?;
        if reading.mutations.len() + queries.len() > 32 {
            return None;
        }
        for root in &reading.mutations {
            self.in_mutation(root).await?;
        }
        for root in &queries {
            let all = |name| root.arguments.values(name).map(String::from).collect::<BTreeSet<_>>();
            match root.name.as_str() {
                "repository" => {
                    _ = self.repositories.insert(format!("{}/{}", only(all("owner"))?, only(all("name"))?))
                }
                "project" => _ = self.repositories.insert(only(all("fullPath"))?),
                "node" | "nodes" => self.in_nodes(root).await?,
                "viewer" | "currentUser" | "rateLimit" | "metadata" if root.is_shallow => {}
                "__type" | "__schema" => {}
                _ => return None,
            }
        }
        Some(())
    }

    async fn in_mutation(&mut self, root: &Root) -> Option<()> {
        let by_name =
            if self.forge == ForgeKind::GitLab { "projectPath" } else { "branch.repositoryNameWithOwner" };
        let named: Vec<String> = root.arguments.values(by_name).map(String::from).collect();
        let is_named = !named.is_empty();
        self.repositories.extend(named);
        if self.forge == ForgeKind::GitLab {
            let numbers = root.arguments.values("iid").filter_map(|number| number.parse().ok());
            self.numbers.extend(numbers.map(|number| (number, root.name.starts_with("mergeRequest"))));
            return is_named.then_some(());
        }
        if is_named && root.name == "createCommitOnBranch" && ids(root).is_empty() {
            return Some(());
        }
        self.in_nodes(root).await
    }

    async fn in_nodes(&mut self, root: &Root) -> Option<()> {
        let question = json!({"query": NODES, "variables": {"ids": ids(root)}});
        let answer = self.call.look_up(self.call.url.path(), Some(&question)).await.ok()?;
        let mut placed = None;
        for node in answer.pointer("/data/nodes")?.as_array()? {
            let kind = text(node, &["/__typename"])?;
            if !["User", "Team", "Bot"].contains(&&*kind) {
                self.repositories.insert(text(node, &["/nameWithOwner", "/repository/nameWithOwner"])?);
                self.numbers
                    .extend(node.get("number").and_then(Value::as_u64).map(|it| (it, kind == "PullRequest")));
                placed = Some(());
            }
        }
        placed
    }
}

fn ids(root: &Root) -> Vec<&str> {
    let is_an_id = |name: &str| {
        let last = name.rsplit('.').next().unwrap_or(name);
        last != "clientMutationId"
            && (["id", "ids"].contains(&last) || last.ends_with("Id") || last.ends_with("Ids"))
    };
    root.arguments.iter().filter(|(name, _)| is_an_id(name)).map(|(_, id)| id).collect()
}
