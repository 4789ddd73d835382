//! The forges that the person has signed in to, by their tools' files and their variables.

use std::path::{Path, PathBuf};

use serde_norway::Value;

use crate::environment::Environment;
use crate::policy::ForgeKind;
use crate::route::{GH, GLAB, text_or_nothing};
use crate::seal::Person;

/// One sign-in of gh's, glab's or tea's.
pub struct SignIn {
    /// The scheme, host and port.
    pub url: String,
    pub kind: ForgeKind,
    pub keeps: Keeps,
}

/// Where its token is.
pub enum Keeps {
    Variable(&'static str),
    /// gh and glab may have it in a keyring, so they are asked. Each has the account's name, if it is known.
    Gh(Option<String>),
    Glab(Option<String>),
    Tea {
        user: Option<String>,
        token: String,
    },
}

fn yaml(person: &Person, file: &Path) -> Value {
    if !file.exists() || person.written.taints(file) {
        return Value::Null;
    }
    serde_norway::from_str(&text_or_nothing(file)).unwrap_or_default()
}

fn text(value: &Value, name: &str) -> Option<String> {
    value.get(name)?.as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn hosts(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_mapping().into_iter().flatten().filter_map(|(host, entry)| Some((host.as_str()?, entry)))
}

fn url_of(host: &str) -> String {
    if host.contains("://") { host.trim_end_matches('/').into() } else { format!("https://{host}") }
}

/// A variable comes before a file, as it does for the tools.
pub fn sign_ins(person: &Person) -> Vec<SignIn> {
    let environment = &person.environment;
    let mut all = in_variables(environment);
    let gh = yaml(person, &GH.dir(environment).join(GH.hosts_file));
    for (host, entry) in hosts(&gh) {
        all.push(SignIn {
            url: url_of(host),
            kind: ForgeKind::GitHub,
            keeps: Keeps::Gh(text(entry, "user")),
        });
    }
    let glab = yaml(person, &GLAB.dir(environment).join(GLAB.hosts_file));
    // glab writes an entry for gitlab.com before anyone signs in.
    let is_signed_in = |(_, entry): &(&str, &Value)| text(entry, "token").or(text(entry, "user")).is_some();
    for (host, entry) in hosts(glab.get("hosts").unwrap_or(&Value::Null)).filter(is_signed_in) {
        let url = format!("{}://{host}", text(entry, "api_protocol").unwrap_or("https".into()));
        all.push(SignIn { url, kind: ForgeKind::GitLab, keeps: Keeps::Glab(text(entry, "user")) });
    }
    let tea = yaml(person, &environment.config_home().join("tea/config.yml"));
    for login in tea.get("logins").and_then(Value::as_sequence).into_iter().flatten() {
        let Some((url, token)) = text(login, "url").zip(text(login, "token")) else { continue };
        let keeps = Keeps::Tea { user: text(login, "user"), token };
        all.push(SignIn { url: url_of(&url), kind: ForgeKind::Gitea, keeps });
    }
    all
}

fn in_variables(environment: &Environment) -> Vec<SignIn> {
    let first = |names: &[&'static str]| names.iter().copied().find(|name| environment.get(name).is_some());
    let host = |names: &[&'static str]| first(names).and_then(|name| environment.text(name));
    let gh_host = host(&["GH_HOST"]);
    let is_hosted = |host: &&str| *host == "github.com" || host.ends_with(".ghe.com");
    let found = [
        (Some("github.com"), ForgeKind::GitHub, first(&["GH_TOKEN", "GITHUB_TOKEN"])),
        (gh_host.filter(is_hosted), ForgeKind::GitHub, first(&["GH_TOKEN", "GITHUB_TOKEN"])),
        (
            gh_host.filter(|host| !is_hosted(host)),
            ForgeKind::GitHub,
            first(&["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]),
        ),
        (
            host(&["GITLAB_HOST", "GITLAB_URI", "GL_HOST"]).or(Some("gitlab.com")),
            ForgeKind::GitLab,
            first(&["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"]),
        ),
        (
            host(&["GITEA_SERVER_URL", "GITEA_INSTANCE_URL"]),
            ForgeKind::Gitea,
            first(&["GITEA_SERVER_TOKEN", "GITEA_TOKEN"]),
        ),
    ];
    let sign_in = |(host, kind, name): (Option<&str>, _, Option<_>)| {
        Some(SignIn { url: url_of(host?), kind, keeps: Keeps::Variable(name?) })
    };
    found.into_iter().filter_map(sign_in).collect()
}

/// The URLs that git's `store` helper has passwords for.
pub fn stored_urls(person: &Person) -> Vec<String> {
    let files: [PathBuf; 2] =
        [person.home.join(".git-credentials"), person.environment.config_home().join("git/credentials")];
    let trusted = files.into_iter().filter(|file| file.exists() && !person.written.taints(file));
    trusted.flat_map(|file| text_or_nothing(&file).lines().map(String::from).collect::<Vec<_>>()).collect()
}
