//! Config directories for gh and glab: the user's own, but with only the route and the key for a routed host.

use std::path::{Path, PathBuf};

use serde_json::json;
use serde_norway::{Mapping, Value};

use super::{Environment, Route, SOCKET, Variables};
use crate::error::{Context, Result};
use crate::policy::ForgeKind;
use crate::wire::Forge;

#[rustfmt::skip]
const TOKENS: [(ForgeKind, &[&str]); 3] = [
    (ForgeKind::GitHub, &[
        "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITHUB_PAT",
        "GITHUB_API_TOKEN", "GITHUB_ACCESS_TOKEN", "GITHUB_OAUTH_TOKEN", "GITHUB_PERSONAL_ACCESS_TOKEN",
    ]),
    (ForgeKind::GitLab, &[
        "GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN", "GL_TOKEN", "GITLAB_API_TOKEN", "GITLAB_PRIVATE_TOKEN",
        "GITLAB_PERSONAL_ACCESS_TOKEN", "CI_JOB_TOKEN",
    ]),
    (ForgeKind::Gitea, &["GITEA_TOKEN", "GITEA_SERVER_TOKEN", "GITEA_ACCESS_TOKEN", "FORGEJO_TOKEN"]),
];
/// They beat glab's config, and would take the key somewhere else.
const GLAB_OVERRIDES: [&str; 4] =
    ["GITLAB_API_HOST", "API_PROTOCOL", "GLAB_API_PROTOCOL", "GITLAB_SUBFOLDER"];

pub struct Cli {
    name: &'static str,
    variable: &'static str,
    /// The file that holds its tokens.
    pub hosts_file: &'static str,
}

pub const GH: Cli = Cli { name: "gh", variable: "GH_CONFIG_DIR", hosts_file: "hosts.yml" };
pub const GLAB: Cli = Cli { name: "glab-cli", variable: "GLAB_CONFIG_DIR", hosts_file: "config.yml" };

impl Cli {
    pub(crate) fn usual_dir(&self, environment: &Environment) -> PathBuf {
        environment.config_home().join(self.name)
    }

    pub(crate) fn dir(&self, environment: &Environment) -> PathBuf {
        environment.path(self.variable).unwrap_or_else(|| self.usual_dir(environment))
    }

    /// A shell whose relay has ended still names that relay's directory.
    fn theirs(&self, route: &Route) -> PathBuf {
        let named = self.dir(route.environment);
        if named.starts_with(route.dir) { self.usual_dir(route.environment) } else { named }
    }

    /// Copies one of the user's files, with a change. One that the tool couldn't read either counts as empty.
    fn copy(&self, route: &Route, file: &str, change: impl FnOnce(&mut Mapping) -> Result<()>) -> Result<()> {
        let theirs = std::fs::read(self.theirs(route).join(file)).unwrap_or_default();
        let mut settings: Mapping = serde_norway::from_slice(&theirs).unwrap_or_default();
        change(&mut settings)?;
        let mut settings = Value::Mapping(settings);
        drop_nulls(&mut settings);
        route
            .write(Path::new(self.name).join(file), serde_norway::to_string(&settings).context(file)?)
            .map(drop)
    }

    fn entered(&self, route: &Route) -> Variables {
        vec![(self.variable.into(), Some(route.dir.join(self.name).into()))]
    }
}

/// An empty setting would be written as `null`, which both tools take for that word.
fn drop_nulls(value: &mut Value) {
    if let Value::Mapping(settings) = value {
        settings.retain(|_, value| !value.is_null());
        settings.values_mut().for_each(drop_nulls);
    }
}

/// The variables in which tools look for a token to a forge of this kind, or of any.
pub fn token_variables(kind: Option<ForgeKind>) -> impl Iterator<Item = &'static str> {
    let of_kind = TOKENS.into_iter().filter(move |(of, _)| kind.is_none_or(|kind| kind == *of));
    of_kind.flat_map(|(_, names)| names.iter().copied())
}

/// A tool that is for this forge, but whose config is not beside the relay's other files.
pub(crate) fn unrouted_cli(forge: &Forge, environment: &Environment) -> Option<&'static str> {
    let ours = |cli: &Cli| environment.path(super::AUTH_VAR).map(|file| file.with_file_name(cli.name));
    [("gh", GH, ForgeKind::GitHub), ("glab", GLAB, ForgeKind::GitLab)]
        .into_iter()
        .find(|(_, cli, kind)| may_be(forge, *kind) && ours(cli) != Some(cli.dir(environment)))
        .map(|(tool, ..)| tool)
}

fn may_be(forge: &Forge, kind: ForgeKind) -> bool {
    forge.kind.is_none_or(|its| its == kind)
}

pub(crate) fn configure(route: &Route) -> Result<Variables> {
    let of_kind = |kind| -> Vec<_> { route.forges.iter().filter(|forge| may_be(forge, kind)).collect() };
    let tokens = route.forges.iter().flat_map(|forge| token_variables(forge.kind));
    let dropped = tokens.map(|name| (name.into(), None)).collect();
    Ok([dropped, gh(route, &of_kind(ForgeKind::GitHub))?, glab(route, &of_kind(ForgeKind::GitLab))?].concat())
}

fn set_hosts(
    hosts: &mut Mapping,
    forges: &[&Forge],
    entry: impl Fn(&Forge) -> serde_json::Value,
) -> Result<()> {
    for forge in forges {
        hosts
            .retain(|host, _| host.as_str().is_none_or(|host| !forge.hosts().contains(&host.to_lowercase())));
        hosts.insert(forge.host().into(), serde_norway::to_value(entry(forge)).context(forge.host())?);
    }
    Ok(())
}

fn gh(route: &Route, forges: &[&Forge]) -> Result<Variables> {
    if forges.is_empty() {
        return Ok(Vec::new());
    }
    GH.copy(route, "config.yml", |settings| {
        // Without a version, gh would ask the forge who the user is, to migrate the file.
        settings.entry("version".into()).or_insert("1".into());
        settings.insert("http_unix_socket".into(), route.dir.join(SOCKET).to_string_lossy().into());
        Ok(())
    })?;
    let entry = json!({"oauth_token": route.key.expose(), "user": "x-access-token", "git_protocol": "https"});
    GH.copy(route, GH.hosts_file, |hosts| {
        set_hosts(hosts, forges, |_| entry.clone())?;
        // gh looks a token up by the host's name without its port.
        let entry = serde_norway::to_value(&entry).context(GH.hosts_file)?;
        hosts.extend(forges.iter().map(|forge| (super::host_name(forge).into(), entry.clone())));
        Ok(())
    })?;
    Ok(GH.entered(route))
}

fn glab(route: &Route, forges: &[&Forge]) -> Result<Variables> {
    if forges.is_empty() {
        return Ok(Vec::new());
    }
    let entry = |forge: &Forge| {
        let api_host = format!("{}/-/{}", route.relay, forge.host());
        json!({"token": route.key.expose(), "api_host": api_host, "api_protocol": "http", "git_protocol": "https"})
    };
    GLAB.copy(route, GLAB.hosts_file, |settings| {
        let mut hosts = settings.get("hosts").and_then(Value::as_mapping).cloned().unwrap_or_default();
        set_hosts(&mut hosts, forges, entry)?;
        settings.insert("hosts".into(), hosts.into());
        settings.remove("token");
        Ok(())
    })?;
    if let Ok(aliases) = std::fs::read(GLAB.theirs(route).join("aliases.yml")) {
        route.write(Path::new(GLAB.name).join("aliases.yml"), aliases)?;
    }
    Ok([GLAB.entered(route), GLAB_OVERRIDES.map(|name| (name.into(), None)).into()].concat())
}
