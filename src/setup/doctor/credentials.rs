//! Looks for forge credentials that the agent can read. It names where one is, and never shows it.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::finding::{Finding, fails, holds, warns};
use super::gateway::{forges, git, remote_urls};
use crate::doors::Guard;
use crate::environment::Environment;
use crate::error::{Context, Result};
use crate::route::{self, GH, GLAB, Routes, text_or_nothing};
use crate::secret::PREFIX;
use crate::text::without_credentials;
use crate::wire::Forge;

/// A token in YAML, a password in a URL, or one in `.netrc`.
const SECRET: &str =
    r#"(?m)^[ \t]*(?:\w+_)?token:[ \t]*(?:!!null )?["']?([^\s"'#!]+)|://([^/\s]+)@|\bpassword\s+(\S+)"#;
const REMOVE: &str = "Take them out of the agent's reach: with one, it can go round the gateway.";

struct Credential {
    place: String,
    /// Whether it is plainly for a forge that the gateway serves. An SSH key, for one, may be for anything.
    is_for_a_forge: bool,
}

pub(super) fn readable(guard: &Guard, _: &Path) -> Result<Finding> {
    let forges = forges(guard);
    let found = search(&forges)?;
    let places = Vec::from_iter(found.iter().map(|credential| &*credential.place)).join(", ");
    if found.is_empty() {
        holds("none in the usual places")
    } else if forges.is_empty() {
        holds(format_args!("with no gateway, the agent uses its own: {places}"))
    } else if found.iter().any(|credential| credential.is_for_a_forge) {
        fails(format_args!("the agent can read {places}"), REMOVE)
    } else {
        warns(format_args!("the agent can use {places}, which a forge may accept"), REMOVE)
    }
}

fn search(forges: &[Forge]) -> Result<Vec<Credential>> {
    let environment = Environment::of_this_process();
    let home = environment.home();
    let names_a_forge = |text: &str| forges.iter().any(|forge| text.contains(forge.host_name()));
    let mut found = Vec::new();
    let mut note = |place: String, is_for_a_forge| found.push(Credential { place, is_for_a_forge });

    for name in route::token_variables(None).chain(["SSH_AUTH_SOCK", "GIT_ASKPASS"]) {
        if environment.path(name).is_some() {
            let mut theirs = forges.iter().flat_map(|forge| route::token_variables(forge.kind));
            note(format!("${name}"), theirs.any(|theirs| theirs == name));
        }
    }
    let secret = Regex::new(SECRET).context("the pattern for secrets")?;
    let own_proxy = Routes::of_this_process().map(|routes| routes.proxy_url()).unwrap_or_default();
    for file in token_files(&environment, &home) {
        // glab's copy has the relay's proxy URL, whose password is for no forge.
        let text = text_or_nothing(&file).replace(&own_proxy, "");
        let mut secrets =
            secret.captures_iter(&text).filter_map(|groups| groups.iter().skip(1).flatten().next());
        // The guard's own copies name the forges, but hold only a stand-in for their tokens.
        let is_ours = text.contains(PREFIX);
        // gh names a host with no token when the token is in the keyring.
        let is_a_login = file.ends_with(GH.hosts_file) && !is_ours && text.contains("user:");
        if is_a_login || secrets.any(|secret| !secret.as_str().starts_with(PREFIX)) {
            note(file.display().to_string(), !is_ours && names_a_forge(&text));
        }
    }
    for entry in fs::read_dir(home.join(".ssh")).into_iter().flatten().flatten() {
        if text_or_nothing(&entry.path()).contains("PRIVATE KEY") {
            note(entry.path().display().to_string(), false);
        }
    }
    let config =
        git().text(&["config", "--get-regexp", r"^(credential\.(.*\.)?helper|http\.(.*\.)?extraheader)$"]);
    for (key, value) in config.unwrap_or_default().lines().filter_map(|line| line.split_once(' ')) {
        let may_answer = key == "credential.helper" || key.contains('*') || names_a_forge(key);
        if key.ends_with("helper") && may_answer && !value.is_empty() && value != route::HELPER {
            note("git's credential helper".into(), false);
        } else if value.to_lowercase().starts_with("authorization:") && !value.contains(PREFIX) {
            note("git's http.extraHeader".into(), names_a_forge(key));
        }
    }
    for (name, url) in remote_urls() {
        if url.contains('@') && without_credentials(&url) != url {
            note(format!("the URL of {name}"), names_a_forge(&url));
        }
    }
    found.dedup_by(|one, other| one.place == other.place && one.is_for_a_forge == other.is_for_a_forge);
    Ok(found)
}

fn token_files(environment: &Environment, home: &Path) -> std::collections::BTreeSet<PathBuf> {
    let of_clis = [GH, GLAB]
        .map(|cli| [cli.dir(environment), cli.usual_dir(environment)].map(|dir| dir.join(cli.hosts_file)));
    let in_config =
        ["tea/config.yml", "git/credentials", "hub"].map(|name| environment.config_home().join(name));
    let in_home = [".git-credentials", ".netrc", ".tea/tea.yml"].map(|name| home.join(name));
    of_clis.into_iter().flatten().chain(in_config).chain(in_home).collect()
}
