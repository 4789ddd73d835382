//! The git config that sends every spelling of a forge's URL to the relay. git-lfs reads it too.

use std::ffi::OsString;
use std::net::IpAddr;
use std::os::unix::ffi::OsStringExt;

use super::Route;
use crate::doors::git::{PARAMETERS_VAR, config_parameter};
use crate::doors::real::Real;
use crate::error::Result;
use crate::wire::Forge;

/// Answers for a routed URL, so that no helper of the user's is asked or given the key, and nothing prompts.
pub const HELPER: &str = "!printf 'username=ceiling\\npassword=none\\n' #";
const FILE: &str = "gitconfig";
const FETCH_AND_PUSH: &[&str] = &["insteadOf", "pushInsteadOf"];

/// Returns the parameter that includes the file.
pub(crate) fn configure(route: &Route) -> Result<OsString> {
    let (relay, key) = (route.relay, route.key.expose());
    let direct = format!("http://{relay}/");
    let bearer = format!("Authorization: Bearer {key}");
    let mut config =
        section("http", &direct, &[("proxy", ""), ("extraHeader", ""), ("extraHeader", &bearer)]);
    config += &no_credentials(&direct);

    let theirs = users_rules(route);
    for forge in route.forges {
        let base = if skips_proxies(route, forge) {
            format!("{direct}-/{}/", forge.host())
        } else {
            // gh and glab find the forge by the host in the rewritten URL. The key goes only to the proxy.
            let (base, proxy) =
                (format!("http://{}/", forge.host()), format!("http://ceiling:{key}@{relay}"));
            config += &section(
                "http",
                &base,
                &[("proxy", &proxy), ("proxyAuthMethod", "basic"), ("extraHeader", "")],
            );
            config += &no_credentials(&base);
            base
        };
        let spellings = spellings(forge);
        config.extend(spellings.iter().map(|spelling| rewrite(&base, spelling, FETCH_AND_PUSH)));
        config.extend(theirs.iter().filter_map(|rule| rule.outdone(&base, &spellings)));
    }
    Ok(OsString::from_vec(config_parameter("include.path", &route.write(FILE, config)?)))
}

/// The parameter that routes this process's git, if one does.
pub fn git_parameter() -> Option<Vec<u8>> {
    let key_file = std::path::PathBuf::from(std::env::var_os(super::AUTH_VAR)?);
    Some(config_parameter("include.path", &key_file.with_file_name(FILE)))
}

/// Whether a URL that git has rewritten is one of those that lead to the relay.
pub fn is_routed(url: &str, forge: &Forge, relay: &str) -> bool {
    [format!("http://{}/", forge.host()), format!("{relay}/-/{}/", forge.host())]
        .iter()
        .any(|base| url.starts_with(base))
}

/// Without its port.
pub fn host_name(forge: &Forge) -> &str {
    let with_port = forge.host().rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    with_port.map_or(forge.host(), |(name, _)| name)
}

fn spellings(forge: &Forge) -> Vec<String> {
    let (host, name) = (forge.host(), host_name(forge));
    let mut all = vec![
        format!("https://{host}/"),
        format!("http://{host}/"),
        format!("git://{name}/"),
        format!("git@{name}:"),
        format!("git@{name}:/"),
        format!("ssh://git@{name}/"),
        format!("ssh://git@{name}:22/"),
    ];
    all.extend((host == name).then(|| format!("https://{host}:443/")));
    all
}

/// git-lfs sends nothing on loopback to a proxy, and neither tool sends what `NO_PROXY` covers.
fn skips_proxies(route: &Route, forge: &Forge) -> bool {
    let name = host_name(forge);
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    let covers = |entry: &str| {
        let domain = entry.trim_start_matches(['*', '.']);
        entry == "*"
            || [name, forge.host()].contains(&domain)
            || name.ends_with(&format!(".{domain}"))
            || address.is_ok() && entry.contains('/')
    };
    let mut lists = ["NO_PROXY", "no_proxy"].into_iter().filter_map(|name| route.environment.path(name));
    name == "localhost"
        || address.as_ref().is_ok_and(IpAddr::is_loopback)
        || lists.any(|list| list.to_string_lossy().to_lowercase().split([',', ' ']).any(covers))
}

/// One of the user's own `insteadOf` or `pushInsteadOf`.
struct Rule {
    base: String,
    prefix: String,
    only_pushes: bool,
}

/// Those for pushing come first, so that they still win.
fn users_rules(route: &Route) -> Vec<Rule> {
    let listed = Real::first("git").and_then(|git| {
        let mut command = std::process::Command::new(git.path);
        command.env_clear().envs(&route.environment.0).env_remove(PARAMETERS_VAR);
        command.args(["config", "-z", "--get-regexp", r"^url\..*\.(push)?insteadof$"]).output().ok()
    });
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    let rule = |entry: &str| {
        let (key, prefix) = entry.split_once('\n')?;
        let (base, variable) = key.strip_prefix("url.")?.rsplit_once('.')?;
        Some(Rule { base: base.into(), prefix: prefix.into(), only_pushes: variable != "insteadof" })
    };
    let mut rules: Vec<_> = String::from_utf8_lossy(&listed).split('\0').filter_map(rule).collect();
    rules.sort_by_key(|rule| !rule.only_pushes);
    rules
}

impl Rule {
    /// Rules that beat this one, if it leads to the forge or away from it. Git takes the longest prefix, and of
    /// two as long the user's, so there is one for each character that can come next.
    fn outdone(&self, base: &str, spellings: &[String]) -> Option<String> {
        let path_in = |url: &String| {
            let paths = spellings.iter().filter_map(|spelling| url.strip_prefix(spelling));
            paths.min_by_key(|path| path.len()).map(String::from)
        };
        let path = path_in(&self.base).or_else(|| path_in(&self.prefix))?;
        let variables = if self.only_pushes { &["pushInsteadOf"] } else { FETCH_AND_PUSH };
        let next = ('!'..='~').filter(|next| next.is_ascii_alphanumeric() || "-._/".contains(*next));
        let longer =
            |next| rewrite(&format!("{base}{path}{next}"), &format!("{}{next}", self.prefix), variables);
        Some(next.map(longer).collect())
    }
}

fn rewrite(base: &str, prefix: &str, variables: &[&str]) -> String {
    section("url", base, &variables.iter().map(|&variable| (variable, prefix)).collect::<Vec<_>>())
}

/// An empty value clears the list so far.
fn no_credentials(url: &str) -> String {
    section("credential", url.trim_end_matches('/'), &[("helper", ""), ("helper", HELPER)])
}

fn section(name: &str, subsection: &str, settings: &[(&str, &str)]) -> String {
    let quoted =
        |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let lines = settings.iter().map(|(variable, value)| format!("\t{variable} = {}\n", quoted(value)));
    std::iter::once(format!("[{name} {}]\n", quoted(subsection))).chain(lines).collect()
}
