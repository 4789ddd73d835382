//! The facts that an approval of a request binds. They come from the request and from the forge.

use crate::policy::ForgeKind;
use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Call;
use super::place::{Place, text};
use super::reading::{Reading, refused};
use crate::classify::forge::api::{Body, Fields, sends};
use crate::error::{Code, Result};
use crate::policy::{ActionType, Change, Effect, PullRequest, fact};
use crate::text::quoted;

/// With more, the fields are bound by the body's digest alone, and no command's approval covers the request.
const MOST_FIELDS: usize = 100;
const ARMING: [&str; 3] = ["auto_merge", "merge_when_pipeline_succeeds", "merge_when_checks_succeed"];

struct Facts<'a> {
    call: &'a Call,
    forge: ForgeKind,
    place: &'a Place,
    binds: BTreeMap<String, String>,
}

/// Also pins a merge, in `reading`, to the head that is shown.
pub async fn gather(call: &Call, reading: &mut Reading, place: &Place, effects: &mut [Effect]) -> Result<()> {
    let mut facts = Facts { call, forge: reading.forge, place, binds: BTreeMap::new() };
    let has = |kind| effects.iter().any(|effect| effect.action_type == kind);
    let merges = match reading.path.is_graphql() {
        true => reading.mutations.iter().any(|root| root.merges(reading.forge)),
        false => effects.first().is_some_and(|effect| effect.action_type == ActionType::GitMerge),
    };
    let url = place.repository.as_ref().map(|name| format!("{}/{name}", call.forge.public.url));
    facts.bind("repository", url.clone());
    facts.bind("number", place.number.map(|number| number.to_string()));
    if [ActionType::GitPush, ActionType::PrOpen, ActionType::GitMerge, ActionType::Deploy]
        .into_iter()
        .any(has)
    {
        let repository = facts.look_up("").await;
        facts.bind("default branch", text(&repository, &["/default_branch"]));
    }
    let mut pull_request = match place.number {
        Some(number) if place.is_pull_request => {
            facts.of_pull_request(number, has(ActionType::GitMerge)).await
        }
        None if has(ActionType::PrOpen) => facts.of_opening(arguments(reading)).await,
        _ => None,
    };
    if merges {
        let pull_request = pull_request
            .as_mut()
            .ok_or_else(|| refused("a merge that it can't pin to a pull request's head"))?;
        pull_request.auto_merge = pin(reading, &pull_request.head)?;
    } else if has(ActionType::GitMerge) {
        facts.bind("pin", Some("none: the forge may merge a later head".into()));
        pull_request.iter_mut().for_each(|it| it.auto_merge = true);
    }
    facts.of_request(reading).await;
    for effect in effects {
        if let Some(push) = &mut effect.push {
            push.url = format!("{}.git", url.as_ref().unwrap_or(&call.forge.public.url));
            push.default_branch = facts.binds.get("default branch").cloned();
            push.doubt =
                push.default_branch.is_none().then(|| "the repository's default branch can't be read".into());
            // The ref may be there already, and must not then come to count as the agent's own.
            for update in push.updates.iter_mut().filter(|update| update.change == Change::Create) {
                update.change = Change::Advance;
            }
        }
        if matches!(effect.action_type, ActionType::GitMerge | ActionType::PrOpen) {
            effect.pull_request.clone_from(&pull_request);
        }
        effect.binds.clone_from(&facts.binds);
    }
    Ok(())
}

fn arguments(reading: &Reading) -> &Fields {
    match reading.mutations.as_slice() {
        [only] => &only.arguments,
        _ => &reading.fields,
    }
}

fn words(fields: &Fields) -> Option<String> {
    let words: Vec<String> =
        fields.iter().take(MOST_FIELDS + 1).map(|(name, value)| sends::field(name, value)).collect();
    (words.len() <= MOST_FIELDS).then(|| quoted(&words))
}

/// The value of one of these fields, if there is just one.
fn sole(fields: &Fields, names: &[&str]) -> Option<String> {
    let mut values = names.iter().flat_map(|name| fields.values(name));
    values.next().filter(|_| values.next().is_none()).map(String::from)
}

impl Facts<'_> {
    fn bind(&mut self, name: &str, value: Option<String>) {
        self.binds.extend(value.map(|value| (name.into(), value)));
    }

    async fn look_up(&self, below: &str) -> Value {
        self.place.look_up(self.call, self.forge, below).await.unwrap_or_default()
    }

    async fn of_request(&mut self, reading: &Reading) {
        let (method, path) = (&self.call.method, &reading.path);
        let below = path.in_repository(self.forge).map_or(&*path.segments, |(_, below)| below);
        let route = match path.is_graphql() {
            true => reading.mutations.iter().map(|root| &*root.name).collect::<Vec<_>>().join(", "),
            false => format!("{method} {}", below.join("/")),
        };
        self.bind(fact::ARGUMENTS, Some(format!("{method} {}", self.call.url)));
        self.bind(sends::ROUTE, Some(route));
        self.bind(sends::BODY, Some(reading.digest()));
        // GitHub and Gitea ignore the query of most writes, so a field in it proves nothing.
        let is_heeded = self.forge == ForgeKind::GitLab || path.query.is_empty() || reading.is_upload();
        self.bind(sends::FIELDS, words(arguments(reading)).filter(|_| is_heeded));
        self.bind("document", words(&reading.fields).filter(|_| path.is_graphql()));
        // gh names a release and a workflow by their ids.
        match below.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
            ["releases", id, ..] if id.parse::<u64>().is_ok() => {
                let release = self.look_up(&format!("/releases/{id}")).await;
                self.bind("tag", text(&release, &["/tag_name"]));
            }
            ["actions", "workflows", id, "dispatches"] if id.parse::<u64>().is_ok() => {
                let workflow = self.look_up(&format!("/actions/workflows/{id}")).await;
                self.bind("workflow id", Some((*id).into()));
                self.bind("workflow", text(&workflow, &["/name"]));
                self.bind(
                    "workflow file",
                    text(&workflow, &["/path"]).and_then(|path| Some(path.rsplit('/').next()?.into())),
                );
                self.bind("base", sole(&reading.fields, &["ref"]));
            }
            _ => {}
        }
    }

    async fn of_pull_request(&mut self, number: u64, merges: bool) -> Option<PullRequest> {
        let kind = if self.forge == ForgeKind::GitLab { "merge_requests" } else { "pulls" };
        let json = self.look_up(&format!("/{kind}/{number}")).await;
        let branch = text(&json, &["/head/ref", "/source_branch"])?;
        self.bind("pull request", text(&json, &["/html_url", "/web_url"]));
        self.bind("branch", Some(branch.clone()));
        let head = text(&json, &["/head/sha", "/sha"]).filter(|_| merges)?;
        self.bind("head", Some(head.clone()));
        self.bind("base", Some(text(&json, &["/base/ref", "/target_branch"])?));
        self.bind("title", text(&json, &["/title"]));
        let source =
            match json.get("source_project_id").filter(|id| Some(*id) != json.get("target_project_id")) {
                Some(id) => {
                    let fork =
                        self.call.look_up(&format!("/api/v4/projects/{}", id.as_u64()?), None).await.ok()?;
                    text(&fork, &["/path_with_namespace"])
                }
                None => text(&json, &["/head/repo/full_name"]),
            };
        Some(self.pull_request(source.as_ref().or(self.place.repository.as_ref())?, branch, head))
    }

    async fn of_opening(&mut self, fields: &Fields) -> Option<PullRequest> {
        self.bind("base", sole(fields, &["baseRefName", "base", "target_branch"]));
        // GitLab opens it in this project, whichever the path names.
        if let Some(target) = fields.values("target_project_id").last() {
            let own = self.look_up("").await.get("id")?.to_string();
            if fields.values("target_project_id").any(|id| id != own) {
                self.bind("target project", Some(target.into()));
                return None;
            }
        }
        let branch = sole(fields, &["headRefName", "head", "source_branch"])?;
        self.bind("branch", Some(branch.clone()));
        let branches = if self.forge == ForgeKind::GitLab { "repository/branches" } else { "branches" };
        let tip =
            self.look_up(&format!("/{branches}/{}", utf8_percent_encode(&branch, NON_ALPHANUMERIC))).await;
        let head = text(&tip, &["/commit/sha", "/commit/id"])?;
        self.bind("head", Some(head.clone()));
        Some(self.pull_request(self.place.repository.as_ref()?, branch, head))
    }

    fn pull_request(&self, repository: &str, branch: String, head: String) -> PullRequest {
        let url = format!("{}/{}.git", self.call.forge.public.url, repository.to_lowercase());
        PullRequest { urls: vec![url], branch, head, auto_merge: false }
    }
}

/// Makes the forge refuse to merge any other head. Returns whether the merge may happen later.
fn pin(reading: &mut Reading, head: &str) -> Result<bool> {
    let unpinnable = || {
        refused("a merge that it can't pin: send JSON with no query, or one mutation with `input: $input`")
    };
    let mut json =
        if reading.bytes().is_empty() { json!({}) } else { reading.json().ok_or_else(unpinnable)? };
    let (holder, later) = match reading.mutations.as_slice() {
        [] => {
            let in_a_train = reading.path.segments.iter().any(|segment| segment == "merge_trains");
            (String::new(), in_a_train || ARMING.iter().any(|name| reading.fields.is_on(name)))
        }
        [only] => (
            format!("/variables/{}", only.input.as_ref().ok_or_else(unpinnable)?),
            only.name != "mergePullRequest",
        ),
        _ => return Err(unpinnable()),
    };
    let name = match reading.forge {
        ForgeKind::GitHub if reading.path.is_graphql() => "expectedHeadOid",
        ForgeKind::GitHub | ForgeKind::GitLab => "sha",
        ForgeKind::Gitea => "head_commit_id",
    };
    if arguments(reading).values(name).any(|given| !head.starts_with(given)) {
        return Err(Code::Conflict.because(format_args!("the pull request's head has moved to {head}")));
    }
    let members =
        json.pointer_mut(&holder).and_then(Value::as_object_mut).filter(|_| reading.path.query.is_empty());
    let members = members.ok_or_else(unpinnable)?;
    members.retain(|member, _| !member.eq_ignore_ascii_case(name));
    members.insert(name.into(), head.into());
    reading.request.body = Body::Bytes(json.to_string().into());
    Ok(later)
}
