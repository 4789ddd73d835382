//! A label that a request names by its id may command a bot by its name, so the forge is asked for that.

use serde_json::json;

use super::reading::Reading;
use crate::classify::forge::api::{label_effects, label_ids};
use crate::classify::forge::pull_request::member;
use crate::error::Result;
use crate::gateway::lookup::{Api, encoded};
use crate::policy::{ActionType, Effect, ForgeKind, Triggers};

const NAMES: &str = "query($ids: [ID!]!) { nodes(ids: $ids) { __typename ... on Label { name } } }";
/// GitHub's own limit on the labels of one issue.
const MOST_LABELS: usize = 100;

pub async fn effects(
    api: Api<'_>,
    reading: &Reading,
    repository: Option<&str>,
    triggers: &Triggers,
) -> Result<Vec<Effect>> {
    let ids = label_ids(reading.kind, &reading.request);
    let names = match ids.len() {
        0 => Vec::new(),
        1..=MOST_LABELS => names(api, reading, repository, &ids).await?,
        _ => vec![None],
    };
    let of_label = |name: Option<String>| match name {
        Some(name) => label_effects(&name, triggers),
        None => vec![Effect::new(ActionType::Unknown, "add a label whose name can't be read")],
    };
    Ok(names.into_iter().flat_map(of_label).collect())
}

async fn names(
    api: Api<'_>,
    reading: &Reading,
    repository: Option<&str>,
    ids: &[String],
) -> Result<Vec<Option<String>>> {
    if reading.kind == ForgeKind::GitHub {
        let answer =
            api.graphql(&json!({"query": NAMES, "variables": {"ids": ids}})).await?.unwrap_or_default();
        return Ok((0..ids.len()).map(|at| member(&answer, &[&format!("/data/nodes/{at}/name")])).collect());
    }
    let Some(repository) = repository else { return Ok(vec![None]) };
    let mut names = Vec::new();
    for id in ids {
        // GitLab's GraphQL writes `gid://gitlab/ProjectLabel/5`.
        let below = format!("/labels/{}", encoded(id.rsplit('/').next().unwrap_or(id)));
        let mut label = api.in_repository(repository, &below).await?;
        if let (None, ForgeKind::Gitea, Some((owner, _))) = (&label, reading.kind, repository.split_once('/'))
        {
            label = api.get(&format!("orgs/{owner}{below}")).await?;
        }
        names.push(label.and_then(|label| member(&label, &["/name"])));
    }
    Ok(names)
}
