//! Which repositories a request is about, and whether the gateway serves them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::reading::{Reading, refused};
use crate::classify::forge::api::{Root, repositories_searched};
use crate::classify::forge::pull_request::member;
use crate::error::Result;
use crate::gateway::lookup::{Api, is_a_repository_name};
use crate::policy::ForgeKind;

/// What gh and glab read before they turn to a repository.
const ALWAYS_READ: [&str; 6] = ["", "user", "meta", "metadata", "version", "rate_limit"];
/// Each may cost a question to the forge.
const MOST_ROOTS: usize = 32;
/// Several kinds of node are in a repository without being a `RepositoryNode`.
const NODES: &str = "query($ids: [ID!]!) { nodes(ids: $ids) { __typename ... on Repository { nameWithOwner } \
    ... on RepositoryNode { repository { nameWithOwner } } ... on Label { repository { nameWithOwner } } \
    ... on Milestone { repository { nameWithOwner } } ... on Ref { repository { nameWithOwner } } \
    ... on PullRequestReviewThread { repository { nameWithOwner } } \
    ... on DiscussionComment { discussion { repository { nameWithOwner } } } \
    ... on PullRequest { number } ... on Issue { number } } }";
/// Nodes that a write may name without being about them.
const PEOPLE: [&str; 3] = ["User", "Team", "Bot"];

#[derive(Default)]
pub struct Place {
    /// In lower case.
    repositories: BTreeSet<String>,
    /// Of the issues and pull requests that it names.
    numbers: BTreeSet<u64>,
    /// It names something besides, which is in no repository that can be told.
    reaches_further: bool,
    /// The organisation or the group that its path starts with.
    pub organisation: Option<String>,
}

impl Place {
    pub fn repositories(&self) -> Vec<String> {
        self.repositories.iter().cloned().collect()
    }

    /// If the whole request is about just one.
    pub fn repository(&self) -> Option<&str> {
        if self.reaches_further { None } else { only(&self.repositories).map(String::as_str) }
    }

    pub fn number(&self) -> Option<u64> {
        only(&self.numbers).copied()
    }

    /// `None` is something that can't be placed.
    fn add(&mut self, repository: Option<String>) {
        match repository {
            Some(name) if is_a_repository_name(&name) => _ = self.repositories.insert(name.to_lowercase()),
            _ => self.reaches_further = true,
        }
    }

    fn add_searched(&mut self, queries: BTreeSet<&str>) {
        match only(&queries).and_then(|query| repositories_searched(query)) {
            Some(names) => names.into_iter().for_each(|name| self.add(Some(name))),
            None => self.add(None),
        }
    }
}

fn only<T: Ord>(all: &BTreeSet<T>) -> Option<&T> {
    if all.len() == 1 { all.first() } else { None }
}

pub async fn find(api: Api<'_>, reading: &Reading, writes: bool) -> Result<Place> {
    let mut place = Place::default();
    if reading.path.is_graphql() {
        in_graphql(api, reading, &mut place).await?;
    } else {
        in_path(api, reading, writes, &mut place).await?;
    }
    let forge = &api.upstream.forge;
    if forge.is_limited() && place.reaches_further {
        return Err(refused(format_args!("what it can't place in {}", forge.repositories.join(", "))));
    }
    for repository in &place.repositories {
        api.upstream.require_served(repository).await?;
    }
    Ok(place)
}

async fn in_path(api: Api<'_>, reading: &Reading, writes: bool, place: &mut Place) -> Result<()> {
    let Some((repository, _)) = reading.path.in_repository(reading.kind) else {
        let segments: Vec<&str> = reading.path.segments.iter().map(String::as_str).collect();
        match segments.as_slice() {
            _ if !writes && ALWAYS_READ.contains(&segments.join("/").as_str()) => {}
            ["search", "issues" | "code" | "commits"] if !writes && reading.kind == ForgeKind::GitHub => {
                place.add_searched(reading.fields.values("q").collect());
            }
            ["orgs" | "groups", name, ..] => {
                place.organisation = Some(name.to_lowercase());
                place.add(None);
            }
            _ => place.add(None),
        }
        return Ok(());
    };
    let name = repository.get(1..).unwrap_or_default().join("/");
    match name.parse() {
        Ok(id) => place.add(api.name_by_id(id).await?),
        Err(_) => place.add(Some(name)),
    }

    let below = reading.below_the_repository();
    match below.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        // GitLab numbers its issues apart from its merge requests.
        ["issues", ..] if reading.kind == ForgeKind::GitLab => {}
        ["pulls" | "merge_requests" | "issues", number, ..] | ["merge_trains", _, number] => {
            place.numbers.extend(number.trim_end_matches(".json").parse::<u64>());
        }
        _ => {}
    }
    Ok(())
}

async fn in_graphql(api: Api<'_>, reading: &Reading, place: &mut Place) -> Result<()> {
    let queries = reading.roots(false)?;
    if reading.mutations.len() + queries.len() > MOST_ROOTS {
        place.add(None);
        return Ok(());
    }
    for root in &reading.mutations {
        in_mutation(api, root, place).await?;
    }
    for root in &queries {
        let all = |name| root.arguments.values(name).collect::<BTreeSet<&str>>();
        let one = |name| only(&all(name)).map(|value| value.to_string());
        match root.name.as_str() {
            "repository" => {
                place.add(one("owner").zip(one("name")).map(|(owner, name)| format!("{owner}/{name}")))
            }
            "project" => place.add(one("fullPath")),
            "search" => place.add_searched(all("query")),
            "node" | "nodes" => in_nodes(api, root, place).await?,
            "viewer" | "currentUser" | "rateLimit" | "metadata" if root.is_shallow => {}
            "__type" | "__schema" => {}
            _ => place.add(None),
        }
    }
    Ok(())
}

async fn in_mutation(api: Api<'_>, root: &Root, place: &mut Place) -> Result<()> {
    let is_gitlabs = api.kind == ForgeKind::GitLab;
    let by_name = if is_gitlabs { "projectPath" } else { "branch.repositoryNameWithOwner" };
    let named: Vec<&str> = root.arguments.values(by_name).collect();
    named.iter().for_each(|&name| place.add(Some(name.into())));
    if is_gitlabs {
        if named.is_empty() {
            place.add(None);
        }
        if root.name.starts_with("mergeRequest") {
            for number in root.arguments.values("iid") {
                // GitLab may read a number out of what is none, such as `6x`.
                match number.parse() {
                    Ok(number) => _ = place.numbers.insert(number),
                    Err(_) => place.add(None),
                }
            }
        }
        return Ok(());
    }
    let is_placed_by_name = root.name == "createCommitOnBranch" && !named.is_empty() && ids(root).is_empty();
    if is_placed_by_name { Ok(()) } else { in_nodes(api, root, place).await }
}

async fn in_nodes(api: Api<'_>, root: &Root, place: &mut Place) -> Result<()> {
    let answer =
        api.graphql(&json!({"query": NODES, "variables": {"ids": ids(root)}})).await?.unwrap_or_default();
    let is_a_person =
        |node: &Value| member(node, &["/__typename"]).is_some_and(|kind| PEOPLE.contains(&&*kind));
    let all = answer.pointer("/data/nodes").and_then(Value::as_array).into_iter().flatten();
    let nodes: Vec<&Value> = all.filter(|node| !is_a_person(node)).collect();
    if nodes.is_empty() {
        place.add(None);
    }
    for node in nodes {
        place.add(member(
            node,
            &["/nameWithOwner", "/repository/nameWithOwner", "/discussion/repository/nameWithOwner"],
        ));
        place.numbers.extend(node.get("number").and_then(Value::as_u64));
    }
    Ok(())
}

fn ids(root: &Root) -> Vec<&str> {
    let is_an_id = |name: &str| match name.rsplit('.').next().unwrap_or(name) {
        "clientMutationId" => false,
        "id" | "ids" => true,
        last => last.ends_with("Id") || last.ends_with("Ids"),
    };
    root.arguments.iter().filter(|(name, _)| is_an_id(name)).map(|(_, id)| id).collect()
}
