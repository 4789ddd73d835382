//! Asks the real gh or glab questions that change nothing, with no prompt and a deadline.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::classify::forge::{Call, Cli, Endpoint};
use crate::process::Launch;
use crate::text::without_credentials;

const DEADLINE: Duration = Duration::from_secs(5);
const GH_FIELDS: &str =
    "--json=url,title,headRefName,headRefOid,baseRefName,headRepository,headRepositoryOwner,mergeStateStatus";
const GLAB_VIEW: [&str; 3] = ["mr", "view", "--output=json"];
/// Settings that would prompt, page, colour the JSON or make a call of their own.
const QUIET: [(&str, &str); 8] = [
    ("GH_PROMPT_DISABLED", "1"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GH_FORCE_TTY", ""),
    ("GLAB_CHECK_UPDATE", "false"),
    ("GLAB_SEND_TELEMETRY", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("CLICOLOR_FORCE", "0"),
    ("NO_COLOR", "1"),
];

/// A pull request or a merge request, as the forge has it now.
pub struct Proposal {
    pub url: String,
    pub title: String,
    pub branch: String,
    pub head: String,
    pub base: String,
    /// The URL of the repository that it would be merged into.
    pub repository: String,
    /// The URL of the repository that holds its branch. GitLab doesn't give a fork's.
    pub source: Option<String>,
    /// It can't be merged yet. Where there is a merge queue, gh then arms auto-merge unasked.
    pub blocked: bool,
}

pub struct Repository {
    pub url: String,
    pub default_branch: String,
}

pub struct Lookup<'a> {
    real: &'a Path,
    call: &'a Call,
}

struct Answer {
    succeeded: bool,
    output: String,
    complaint: String,
}

impl<'a> Lookup<'a> {
    pub fn new(real: &'a Path, call: &'a Call) -> Self {
        Self { real, call }
    }

    pub fn pull_request(&self, selector: Option<&str>) -> Option<Proposal> {
        let view = |command: [&str; 3], repository: Option<&str>| {
            let repository = repository.map(|name| format!("--repo={name}"));
            self.json(command.into_iter().chain(repository.as_deref()).chain(["--"]).chain(selector))
        };
        let json = match (self.call.cli, &self.call.endpoint) {
            (Cli::Gh, Some(endpoint)) => self.get(endpoint, &format!("/pulls/{}", selector?))?,
            (Cli::Gh, None) => view(["pr", "view", GH_FIELDS], self.call.repository.as_deref())?,
            // The API also names a project by its number, which `--repo` doesn't take.
            (Cli::Glab, Some(_)) => view(GLAB_VIEW, Some(&self.repository(None)?.url))?,
            (Cli::Glab, None) => view(GLAB_VIEW, self.call.repository.as_deref())?,
        };
        let url = without_credentials(&text(&json, &["/html_url", "/web_url", "/url"])?);
        let (repository, _) = url.rsplit_once("/-/merge_requests/").or(url.rsplit_once("/pull/"))?;
        let is_commit = |head: &String| head.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(Proposal {
            title: text(&json, &["/title"]).unwrap_or_default(),
            branch: text(&json, &["/headRefName", "/head/ref", "/source_branch"])?,
            head: text(&json, &["/headRefOid", "/head/sha", "/sha"]).filter(is_commit)?,
            base: text(&json, &["/baseRefName", "/base/ref", "/target_branch"])?,
            source: source(&json, repository),
            blocked: text(&json, &["/mergeStateStatus"]).is_some_and(|status| status == "BLOCKED"),
            repository: repository.into(),
            url,
        })
    }

    /// The repository with this name or URL, or else the one that the call is about.
    pub fn repository(&self, name: Option<&str>) -> Option<Repository> {
        let format = if self.call.cli == Cli::Gh { "--json=url,defaultBranchRef" } else { "--output=json" };
        let json = match &self.call.endpoint {
            Some(endpoint) if name.is_none_or(|name| !name.contains("://")) => self.get(endpoint, "")?,
            _ => self.json(["repo", "view", format, "--"].into_iter().chain(name))?,
        };
        Some(Repository {
            url: without_credentials(&text(&json, &["/html_url", "/web_url", "/url"])?),
            default_branch: text(&json, &["/default_branch", "/defaultBranchRef/name"])?,
        })
    }

    /// Whether the last of `words` is no command, alias or extension. `None` if the tool didn't say.
    pub fn lacks(&self, words: &[String]) -> Option<bool> {
        let (word, group) = words.split_last()?;
        if !group.is_empty() {
            // Help for a command that doesn't exist is its group's help.
            let help = |words: &[String]| {
                let answer = self.ask(["help"].into_iter().chain(words.iter().map(String::as_str)))?;
                (answer.succeeded && !answer.output.is_empty()).then_some(answer.output)
            };
            return Some(help(words)? == help(group)?);
        }
        // `gh help NAME` would run the extension NAME. Completion finds hidden commands too, and runs nothing.
        let completion = self.ask(["__complete", word, ""])?;
        if !completion.complaint.to_lowercase().contains("unable to find a command") {
            return Some(false);
        }
        // glab's aliases are no commands to its completion.
        let aliases =
            self.ask(["alias", "list"]).filter(|answer| answer.succeeded || self.call.cli == Cli::Gh)?;
        Some(!aliases.output.lines().any(|line| line.split_whitespace().next() == Some(word)))
    }

    fn get(&self, endpoint: &Endpoint, below: &str) -> Option<Value> {
        let hostname = endpoint.hostname.as_ref().map(|name| format!("--hostname={name}"));
        let path = format!("{}{below}", endpoint.repository);
        self.json(["api"].into_iter().chain(hostname.as_deref()).chain(["--", &path]))
    }

    fn json<'s>(&self, args: impl IntoIterator<Item = &'s str>) -> Option<Value> {
        serde_json::from_str(&self.ask(args).filter(|answer| answer.succeeded)?.output).ok()
    }

    /// The answer goes to files, so that no child of the tool can keep us waiting on a pipe.
    fn ask<'s>(&self, args: impl IntoIterator<Item = &'s str>) -> Option<Answer> {
        let (output, complaint) = (tempfile::tempfile().ok()?, tempfile::tempfile().ok()?);
        // Unlike a plain `Command`, a launch also starts a script that has no `#!`.
        let mut launch = Launch::new(self.real, &[]);
        let command = launch.command();
        command.args(args).envs(QUIET).stdin(Stdio::null());
        let mut child =
            command.stdout(output.try_clone().ok()?).stderr(complaint.try_clone().ok()?).spawn().ok()?;
        let started = Instant::now();
        let status = loop {
            match child.try_wait() {
                Ok(Some(status)) => break status,
                Ok(None) if started.elapsed() < DEADLINE => std::thread::sleep(Duration::from_millis(2)),
                _ => {
                    child.kill().and_then(|()| child.wait()).ok();
                    return None;
                }
            }
        };
        let contents = |mut file: std::fs::File| {
            let mut text = String::new();
            file.rewind().and_then(|()| file.read_to_string(&mut text)).ok().map(|_| text)
        };
        Some(Answer {
            succeeded: status.success(),
            output: contents(output)?,
            complaint: contents(complaint)?,
        })
    }
}

/// The first of these members that is there. gh, GitHub's REST API and GitLab each have their own names.
fn text(json: &Value, pointers: &[&str]) -> Option<String> {
    let found = pointers.iter().find_map(|pointer| json.pointer(pointer)?.as_str());
    found.filter(|text| !text.is_empty()).map(String::from)
}

fn source(json: &Value, repository: &str) -> Option<String> {
    if let Some(project) = json.get("source_project_id") {
        return (Some(project) == json.get("target_project_id")).then(|| repository.into());
    }
    let site = repository.rsplitn(3, '/').nth(2)?;
    let owner = text(json, &["/headRepositoryOwner/login", "/head/repo/owner/login"])?;
    Some(format!("{site}/{owner}/{}", text(json, &["/headRepository/name", "/head/repo/name"])?))
}
