//! The variables that make the relay the tools' proxy, and the person's own proxy that it passes other hosts to.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use serde_json::json;

use super::no_proxy;
use super::plan::Plan;
use crate::environment::{Environment, Variables, set, unset};
use crate::net::is_loopback;

/// In each pair, the first is the one that curl prefers.
pub const HTTPS_VARS: [&str; 2] = ["https_proxy", "HTTPS_PROXY"];
pub const HTTP_VARS: [&str; 2] = ["http_proxy", "HTTP_PROXY"];
const ALL_VARS: [&str; 2] = ["all_proxy", "ALL_PROXY"];
/// Chromium reads this ahead of the others.
const SCRIPT_VAR: &str = "auto_proxy";
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub fn variable_names() -> impl Iterator<Item = &'static str> {
    [HTTPS_VARS, HTTP_VARS, ALL_VARS, no_proxy::VARIABLES].into_iter().flatten().chain([SCRIPT_VAR])
}

fn either<'a>(environment: &'a Environment, names: [&str; 2]) -> Option<&'a str> {
    names.iter().find_map(|name| environment.text(name))
}

/// Which of the person's proxies, if any, a URL goes through.
pub fn persons_proxies(person: &Environment) -> Matcher {
    let value = |names| either(person, names).unwrap_or_default();
    let exempt: Vec<&str> = no_proxy::entries(value(no_proxy::VARIABLES)).collect();
    let builder = Matcher::builder().all(value(ALL_VARS)).http(value(HTTP_VARS)).https(value(HTTPS_VARS));
    builder.no(exempt.join(",")).build_lossy()
}

/// The URL of the person's proxy for `url`, with its password.
pub fn persons_proxy_for(person: &Environment, url: &Uri) -> Option<String> {
    persons_proxies(person).intercept(url)?;
    let own = if url.scheme_str() == Some("http") { HTTP_VARS } else { HTTPS_VARS };
    either(person, own).or(either(person, ALL_VARS)).map(String::from)
}

/// Whether the agent's variables have a stand-in for a proxy's password, so that only the relay can use that proxy.
pub fn hides_a_proxy(persons: &Environment, agents: &Environment) -> bool {
    variable_names().any(|name| persons.get(name) != agents.get(name))
}

pub fn configure(plan: &Plan) -> Variables {
    let Plan { person, hosts, .. } = *plan;
    let has_http_proxy = either(person, HTTP_VARS).or(either(person, ALL_VARS)).is_some();
    let has_a_proxy = has_http_proxy || either(person, HTTPS_VARS).is_some();
    // Once an entry has left NO_PROXY, only the relay still keeps its other hosts from the person's proxy.
    let loses_an_exemption = has_http_proxy && hosts.iter().any(|host| no_proxy::exempts(person, host));
    let is_hidden = plan.seal.is_some_and(|seal| hides_a_proxy(seal.persons, person));
    if hosts.is_empty() && !is_hidden {
        return Variables::new();
    }
    let takes_plain_http = is_hidden || loses_an_exemption || hosts.iter().any(|host| host.is_plain_http);
    let leaves_loopback = !has_a_proxy && !hosts.iter().any(|host| is_loopback(&host.name));

    let url = plan.relay.proxy_url(None);
    let mut variables = no_proxy::without(person, hosts, if leaves_loopback { &LOOPBACK } else { &[] });
    variables.extend(HTTPS_VARS.map(|name| set(name, &url)));
    if takes_plain_http {
        variables.extend(HTTP_VARS.map(|name| set(name, &url)));
    }
    if person.get(SCRIPT_VAR).is_none() {
        let script = BASE64_STANDARD.encode(proxy_script(person));
        variables.push(set(SCRIPT_VAR, format!("data:application/x-ns-proxy-autoconfig;base64,{script}")));
    }
    variables
}

/// Chromium ignores the password in a proxy's URL, so the relay would refuse it. This sends it the way it went before.
fn proxy_script(person: &Environment) -> String {
    let proxies = persons_proxies(&person.clone().with(no_proxy::VARIABLES.map(unset)));
    let [secure, plain] = ["https://any.invalid", "http://any.invalid"].map(|url| {
        let Some(proxy) = proxies.intercept(&Uri::from_static(url)) else { return "DIRECT".into() };
        let kind = match proxy.uri().scheme_str() {
            Some("https") => "HTTPS",
            Some("socks4" | "socks4a") => "SOCKS",
            Some("socks5" | "socks5h") => "SOCKS5",
            _ => "PROXY",
        };
        format!("{kind} {}", proxy.uri().authority().map_or("", |authority| authority.as_str()))
    });
    if secure == "DIRECT" && plain == "DIRECT" {
        return r#"function FindProxyForURL() { return "DIRECT" }"#.into();
    }
    let exemption = |entry: &str| match entry.parse::<ipnet::Ipv4Net>() {
        Ok(net) => {
            format!(r#"/^[\d.]+$/.test(host) && isInNet(host, "{}", "{}")"#, net.addr(), net.netmask())
        }
        Err(_) => format!("shExpMatch(host, {})", json!(format!("*{entry}"))),
    };
    let exempt = no_proxy::entries(either(person, no_proxy::VARIABLES).unwrap_or_default());
    let direct: String =
        exempt.map(|entry| format!("if ({}) return \"DIRECT\";\n", exemption(entry))).collect();
    let (secure, plain) = (json!(secure), json!(plain));
    format!(
        "function FindProxyForURL(url, host) {{\n{direct}return /^(https|wss):/.test(url) ? {secure} : {plain} }}"
    )
}
