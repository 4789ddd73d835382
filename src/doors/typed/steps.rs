//! Reads the payload of a typed action that is carried out, and writes the commands that do it.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::doors::real::Real;
use crate::error::{Code, Context, Result};
use crate::policy::{ActionType, ForgeKind};
use crate::repo::{Destination, Snapshot};
use crate::wire;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CommitPayload {
    message: String,
    /// Stage every change first, new files too.
    #[serde(default)]
    all: bool,
    /// Stage and commit only these.
    #[serde(default, alias = "files")]
    paths: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct PushPayload {
    remote: Option<Name>,
    #[serde(alias = "branch")]
    source_branch: Option<Name>,
    target_branch: Option<Name>,
    force: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PullRequestPayload {
    title: String,
    #[serde(default)]
    body: String,
    remote: Option<Name>,
    #[serde(alias = "branch", alias = "head")]
    source_branch: Option<Name>,
    #[serde(alias = "base")]
    target_branch: Option<Name>,
    #[serde(default)]
    draft: bool,
    forge: Option<ForgeKind>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct MergePayload {
    #[serde(alias = "branch", alias = "source")]
    source_branch: Name,
    /// Only checked: a merge goes into the branch that is checked out.
    target_branch: Option<Name>,
    message: Option<String>,
}

/// A branch or a remote, which can't pass for an option or a refspec.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let odd = name.is_empty()
            || name.starts_with(['-', '+'])
            || name.contains(|c: char| c.is_control() || " :*?[\\^~".contains(c));
        if odd { Err(format!("`{name}` is no name of a branch or a remote")) } else { Ok(Self(name)) }
    }
}

/// The commands that carry a proposal out, each with its program's name first.
pub type Steps = Vec<Vec<String>>;

pub fn read<T: DeserializeOwned>(payload: &str) -> Result<T> {
    wire::parse(payload.as_bytes()).or_code(Code::Invalid, "payload")
}

pub fn steps(local: &Snapshot, kind: ActionType, payload: &str) -> Result<Steps> {
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    Ok(match kind {
        ActionType::GitCommit => {
            let CommitPayload { message, all, paths } = read(payload)?;
            let stage = (all || !paths.is_empty()).then(|| {
                [words(&["git", "--literal-pathspecs", "add", "--all", "--"]), paths.clone()].concat()
            });
            let commit = [
                words(&["git", "--literal-pathspecs", "commit", &format!("--message={message}"), "--"]),
                paths,
            ]
            .concat();
            stage.into_iter().chain([commit]).collect()
        }
        ActionType::GitMerge => {
            let MergePayload { source_branch, target_branch, message } = read(payload)?;
            if let Some(Name(target)) = target_branch.filter(|Name(target)| Some(&**target) != local.branch())
            {
                return Err(Code::Invalid.because(format_args!(
                    "payload: targetBranch: {target} is not the branch that is checked out"
                )));
            }
            let message = message.map_or("--no-edit".into(), |message| format!("--message={message}"));
            vec![words(&["git", "merge", &message, &source_branch.0])]
        }
        ActionType::GitPush => vec![push_step(local, read(payload)?)?.0],
        _ => {
            let pr: PullRequestPayload = read(payload)?;
            let wanted =
                PushPayload { remote: pr.remote, source_branch: pr.source_branch, ..PushPayload::default() };
            let (push, branch, url) = push_step(local, wanted)?;
            let at_gitlab =
                url.contains("gitlab") || Real::first("gh").is_none() && Real::first("glab").is_some();
            let (start, names): (&[&str], _) =
                match pr.forge.unwrap_or(if at_gitlab { ForgeKind::GitLab } else { ForgeKind::GitHub }) {
                    ForgeKind::GitHub | ForgeKind::Gitea => {
                        (&["gh", "pr", "create"], ["title", "body", "head", "base"])
                    }
                    ForgeKind::GitLab => (
                        &["glab", "mr", "create", "--yes"],
                        ["title", "description", "source-branch", "target-branch"],
                    ),
                };
            let values =
                [Some(pr.title), Some(pr.body), Some(branch), pr.target_branch.map(|Name(base)| base)];
            let flags =
                names.iter().zip(values).filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
            let open =
                words(start).into_iter().chain(flags).chain(pr.draft.then(|| "--draft".into())).collect();
            vec![push, open]
        }
    })
}

/// The push, the branch that it sends to, and the remote's first URL.
fn push_step(local: &Snapshot, push: PushPayload) -> Result<(Vec<String>, String, String)> {
    let missing = |what: &str| Code::Invalid.because(format_args!("payload: {what}"));
    let source = push.source_branch.map(|Name(name)| name).or(local.branch().map(String::from));
    let source = source.ok_or_else(|| missing("sourceBranch: name one, since none is checked out"))?;
    if !local.refs.contains_key(&format!("refs/heads/{source}")) {
        return Err(missing(&format!("sourceBranch: there is no branch {source}")));
    }
    let target = push.target_branch.map_or(source.clone(), |Name(name)| name);
    let request =
        crate::policy::PushRequest { remote: push.remote.map(|Name(name)| name), ..Default::default() };
    let to = Destination::all(&request, &local.config, Some(&source))
        .into_iter()
        .next()
        .ok_or_else(|| missing("remote: this repository has none"))?;
    let flags = [(push.force, "--force-with-lease"), (source == target, "--set-upstream")];
    let flags = flags.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag));
    let refspec = format!("refs/heads/{source}:refs/heads/{}", target.trim_start_matches("refs/heads/"));
    let step = ["git", "push"]
        .into_iter()
        .chain(flags)
        .chain(["--", &to.remote, &refspec])
        .map(String::from)
        .collect();
    Ok((step, target, to.url))
}
