//! Config directories for gh and glab: the user's own, but with only the route to the relay for a served host.

use std::path::{Path, PathBuf};

use serde_json::json;
use serde_norway::{Mapping, Value};

use super::address::RelayAddress;
use super::names::SOCKET;
use super::plan::{Plan, text_or_nothing};
use super::tag::CALL_VAR;
use crate::environment::{Environment, Variables, set, unset};
use crate::error::{Context, Result};
use crate::policy::ForgeKind;
use crate::secret::STAND_IN;
use crate::wire::CALL_HEADER;
use crate::wire::Forge;

const SETTINGS_FILE: &str = "config.yml";
const SOCKET_SETTING: &str = "http_unix_socket";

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
/// They beat glab's config, and would take its requests somewhere else.
const GLAB_OVERRIDES: [&str; 4] =
    ["GITLAB_API_HOST", "API_PROTOCOL", "GLAB_API_PROTOCOL", "GITLAB_SUBFOLDER"];

/// It beats glab's config too, but is too common a name to take from everything else.
const GLAB_PROXY_VAR: &str = "PROXY";

pub struct Cli {
    pub program: &'static str,
    kind: ForgeKind,
    dir_name: &'static str,
    pub variable: &'static str,
    /// The file that holds its tokens.
    pub hosts_file: &'static str,
}

pub const GH: Cli = Cli {
    program: "gh",
    kind: ForgeKind::GitHub,
    dir_name: "gh",
    variable: "GH_CONFIG_DIR",
    hosts_file: "hosts.yml",
};
pub const GLAB: Cli = Cli {
    program: "glab",
    kind: ForgeKind::GitLab,
    dir_name: "glab-cli",
    variable: "GLAB_CONFIG_DIR",
    hosts_file: SETTINGS_FILE,
};

impl Cli {
    pub fn usual_dir(&self, environment: &Environment) -> PathBuf {
        environment.config_home().join(self.dir_name)
    }

    pub fn dir(&self, environment: &Environment) -> PathBuf {
        environment.path(self.variable).unwrap_or_else(|| self.usual_dir(environment))
    }

    fn is_for(&self, forge: &Forge) -> bool {
        forge.kind.is_none_or(|kind| kind == self.kind)
    }

    fn read(&self, environment: &Environment, file: &str) -> Mapping {
        serde_norway::from_str(&text_or_nothing(&self.dir(environment).join(file))).unwrap_or_default()
    }

    /// Copies one of the user's files, with a change.
    fn copy(&self, plan: &Plan, file: &str, change: impl FnOnce(&mut Mapping) -> Result<()>) -> Result<()> {
        let mut settings =
            serde_norway::from_str(&plan.settings(&self.dir(plan.person).join(file))).unwrap_or_default();
        change(&mut settings)?;
        let mut settings = Value::Mapping(settings);
        drop_nulls(&mut settings);
        let text = serde_norway::to_string(&settings).context(file)?;
        plan.add(Path::new(self.dir_name).join(file), text);
        Ok(())
    }

    fn entered(&self, plan: &Plan) -> Variables {
        vec![set(self.variable, plan.dir.join(self.dir_name))]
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

/// The tools that may be used with this forge.
pub fn tools_for(forge: &Forge) -> impl Iterator<Item = &'static Cli> {
    [&GH, &GLAB].into_iter().filter(|cli| cli.is_for(forge))
}

pub fn configure(plan: &Plan) -> Result<Variables> {
    let forges_of = |cli: &Cli| -> Vec<_> { plan.forges.iter().filter(|forge| cli.is_for(forge)).collect() };
    // A seal has put stand-ins in them, which an MCP server may want to find.
    let tokens =
        plan.forges.iter().filter(|_| plan.seal.is_none()).flat_map(|forge| token_variables(forge.kind));
    Ok([tokens.map(unset).collect(), gh(plan, &forges_of(&GH))?, glab(plan, &forges_of(&GLAB))?].concat())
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

/// gh sends every request to its socket, with the real host's name, loopback or not.
fn gh(plan: &Plan, forges: &[&Forge]) -> Result<Variables> {
    if forges.is_empty() {
        return Ok(Vec::new());
    }
    GH.copy(plan, SETTINGS_FILE, |settings| {
        // Without a version, gh would ask the forge who the user is, to migrate the file.
        settings.entry("version".into()).or_insert("1".into());
        settings.insert(SOCKET_SETTING.into(), plan.dir.join(SOCKET).to_string_lossy().into());
        Ok(())
    })?;
    let entry = json!({"oauth_token": STAND_IN, "user": "x-access-token", "git_protocol": "https"});
    GH.copy(plan, GH.hosts_file, |hosts| {
        set_hosts(hosts, forges, |_| entry.clone())?;
        // gh looks a token up by the host's name without its port.
        let entry = serde_norway::to_value(&entry).context(GH.hosts_file)?;
        hosts.extend(forges.iter().map(|forge| (forge.host_name().into(), entry.clone())));
        Ok(())
    })?;
    Ok(GH.entered(plan))
}

/// Unlike one from the environment, the proxy in a host's entry is used for loopback too.
fn glab_entry(forge: &Forge, relay: &RelayAddress) -> serde_json::Value {
    let scheme = forge.url.split(':').next();
    json!({
        "token": STAND_IN,
        "api_host": forge.host(),
        "api_protocol": scheme,
        "git_protocol": scheme,
        "proxy": relay.proxy_url(None),
        "custom_headers": [{"name": CALL_HEADER, "valueFromEnv": CALL_VAR}],
    })
}

fn glab(plan: &Plan, forges: &[&Forge]) -> Result<Variables> {
    if forges.is_empty() {
        return Ok(Vec::new());
    }
    GLAB.copy(plan, GLAB.hosts_file, |settings| {
        let mut hosts = settings.get("hosts").and_then(Value::as_mapping).cloned().unwrap_or_default();
        set_hosts(&mut hosts, forges, |forge| glab_entry(forge, plan.relay))?;
        settings.insert("hosts".into(), hosts.into());
        settings.remove("token");
        Ok(())
    })?;
    let aliases = plan.settings(&GLAB.dir(plan.person).join("aliases.yml"));
    if !aliases.is_empty() {
        plan.add(Path::new(GLAB.dir_name).join("aliases.yml"), aliases);
    }
    Ok([GLAB.entered(plan), GLAB_OVERRIDES.map(unset).into()].concat())
}

/// Whether gh, in `environment`, sends its requests to the socket in `dir`.
pub fn gh_is_routed(environment: &Environment, dir: &Path) -> bool {
    let settings = GH.read(environment, SETTINGS_FILE);
    settings
        .get(SOCKET_SETTING)
        .and_then(Value::as_str)
        .is_some_and(|socket| dir.join(SOCKET) == Path::new(socket))
}

/// Whether glab, in `environment`, sends its requests for `forge` to the relay.
pub fn glab_is_routed(environment: &Environment, relay: &RelayAddress, forge: &Forge) -> bool {
    let is_overridden =
        GLAB_OVERRIDES.iter().chain([&GLAB_PROXY_VAR]).any(|name| environment.get(name).is_some());
    let settings = GLAB.read(environment, GLAB.hosts_file);
    let entry = settings.get("hosts").and_then(|hosts| hosts.get(forge.host()));
    let setting = |name: &str| entry?.get(name)?.as_str();
    let has_the_relay = setting("proxy").is_some_and(|proxy| relay.is_proxy_url(proxy));
    !is_overridden && has_the_relay && setting("api_host") == Some(forge.host())
}

/// With its port, if it has one.
pub fn default_host(environment: &Environment, program: &str) -> String {
    let host = if program == GH.program {
        let signed_in = GH.read(environment, GH.hosts_file);
        let only = signed_in.keys().next().and_then(Value::as_str).filter(|_| signed_in.len() == 1);
        environment.text("GH_HOST").or(only).unwrap_or("github.com").to_lowercase()
    } else {
        let settings = GLAB.read(environment, SETTINGS_FILE);
        let named = ["GITLAB_HOST", "GITLAB_URI", "GL_HOST"].iter().find_map(|name| environment.text(name));
        named.or(settings.get("host").and_then(Value::as_str)).unwrap_or("gitlab.com").to_lowercase()
    };
    host.rsplit("://").next().unwrap_or_default().trim_end_matches('/').into()
}
