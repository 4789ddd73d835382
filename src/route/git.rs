//! The git config that makes the relay the proxy for each forge. git-lfs reads it too.

use std::path::Path;

use super::address::RelayAddress;
use super::hosts::Host;
use super::names::CA_FILE;
use super::plan::Plan;
use super::ssh::receive_pack_command;
use crate::environment::{Environment, Variables, config_parameter, set};
use crate::net::is_loopback;
use crate::repo::{GitConfig, config_section, in_repository};
use crate::wire::CALL_HEADER;

/// Answers for a routed URL, so that no helper of the user's is asked or told anything, and nothing prompts.
pub const HELPER: &str = "!printf 'username=ceiling\\npassword=none\\n' #";
const FILE: &str = "gitconfig";
const COUNT_VAR: &str = "GIT_CONFIG_COUNT";

/// The parameter that includes the config in the relay's directory.
pub fn parameter(dir: &Path) -> Vec<u8> {
    config_parameter("include.path", &dir.join(FILE))
}

pub fn configure(plan: &Plan) {
    let (relay, proxy) = (plan.relay.url(), plan.relay.proxy_url(None));
    let authorization = format!("Authorization: {}", plan.relay.bearer());
    let authority = plan.dir.join(CA_FILE);

    let mut config = section("http", &format!("{relay}/"), &[("proxy", ""), ("extraHeader", &authorization)]);
    // Git hands a proxy's password to the helpers to keep. An empty value clears their list.
    config += &section("credential", &relay, &[("helper", "")]);
    config += &section("credential", &format!("{relay}/-"), &[("helper", HELPER)]);
    for host in plan.hosts {
        for origin in origins(host) {
            let settings = [
                ("proxy", &*proxy),
                ("proxyAuthMethod", "basic"),
                ("sslCAInfo", &authority.to_string_lossy()),
            ];
            config += &section("http", &format!("{origin}/"), &settings);
            config += &section("credential", &origin, &[("helper", ""), ("helper", HELPER)]);
            if is_loopback(&host.name) {
                config += &rewriting_for_lfs(&origin, &plan.relay.url_of(&host.authority));
            }
        }
    }
    let by_path = plan.seal.iter().flat_map(|seal| &seal.remotes_by_path);
    for (number, ((git_dir, remote), guard_dir)) in
        by_path.zip(plan.guard_dir.into_iter().cycle()).enumerate()
    {
        let settings = section("remote", remote, &[("receivepack", &receive_pack_command(guard_dir))]);
        config += &in_repository(git_dir, &plan.add(format!("{FILE}-{number}"), settings).to_string_lossy());
    }
    plan.add(FILE, config);
}

/// gh and glab spell a forge's URL with `https`, whatever its scheme is.
fn origins(host: &Host) -> [String; 2] {
    ["https", "http"].map(|scheme| format!("{scheme}://{}", host.authority))
}

/// Go sends nothing on loopback to a proxy, so git-lfs needs an `insteadOf` that git must not have. git-lfs reads
/// `git config --list` line by line, so to it alone the second line of a value is a setting.
fn rewriting_for_lfs(origin: &str, on_the_relay: &str) -> String {
    section("ceiling", "git-lfs", &[("alone", &format!("\nurl.{on_the_relay}/.insteadof={origin}/"))])
}

fn section(name: &str, subsection: &str, settings: &[(&str, &str)]) -> String {
    config_section(name, Some(subsection), settings)
}

/// Adds a header to git's requests for `hosts`. It leaves `GIT_CONFIG_PARAMETERS` to the doors, for their hooks.
pub fn tagging(environment: &Environment, relay: &RelayAddress, hosts: &[Host], tag: &str) -> Variables {
    let mut count: usize = environment.text(COUNT_VAR).and_then(|count| count.parse().ok()).unwrap_or(0);
    let mut variables = Variables::new();
    for origin in hosts.iter().flat_map(origins).chain([relay.url()]) {
        variables.push(set(format!("GIT_CONFIG_KEY_{count}"), format!("http.{origin}/.extraHeader")));
        variables.push(set(format!("GIT_CONFIG_VALUE_{count}"), format!("{CALL_HEADER}: {tag}")));
        count += 1;
    }
    variables.push(set(COUNT_VAR, count.to_string()));
    variables
}

/// Whether `config` makes the relay git's proxy for every URL at `host` that has this scheme.
pub fn has_the_relay_as_proxy(config: &GitConfig, relay: &RelayAddress, host: &Host, scheme: &str) -> bool {
    let our_pattern = format!("{scheme}://{}/", host.authority);
    let proxies: Vec<(&str, &str)> = config.each("http", "proxy").collect();
    let is_ours = |&(pattern, proxy): &(&str, &str)| pattern == our_pattern && relay.is_proxy_url(proxy);
    let Some(ours) = proxies.iter().rposition(is_ours) else { return false };

    // The closest pattern wins, and of two as close, the later.
    let may_win = |(position, &(pattern, proxy)): (usize, &(&str, &str))| {
        let Ok(pattern) = url::Url::parse(pattern) else { return true };
        let name = pattern.host_str().unwrap_or_default();
        let port = pattern.port_or_known_default().unwrap_or_default();
        let may_match = name.contains('*') || host.is_at(name, port);
        let is_closer = pattern.path() != "/" || !pattern.username().is_empty();
        may_match && !relay.is_proxy_url(proxy) && (is_closer || position > ours)
    };
    let moves_addresses = config.entries().any(|(key, _)| key.ends_with(".curloptresolve"));
    !moves_addresses && !proxies.iter().enumerate().any(may_win)
}
