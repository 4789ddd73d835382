//! `NO_PROXY`, which would take a served host round the relay.

use std::net::IpAddr;

use super::hosts::Host;
use crate::environment::{Environment, Variables, set, unset};
use crate::net::split_port;

pub const VARIABLES: [&str; 2] = ["no_proxy", "NO_PROXY"];

pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|entry| !entry.is_empty())
}

/// Whether any tool would take `entry` to cover `host`. Python's requests matches a suffix even within a label.
fn covers(entry: &str, host: &Host) -> bool {
    let address = host.name.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<ipnet::IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let (name, port) = split_port(entry);
    let suffix = name.trim_start_matches(['*', '.']).trim_end_matches('.').to_lowercase();
    let is_the_address = address.is_some() && address == name.parse().ok();
    port.is_none_or(|port| port == host.port) && (is_the_address || host.name.ends_with(&suffix))
}

pub fn exempts(environment: &Environment, host: &Host) -> bool {
    let lists = VARIABLES.iter().filter_map(|name| environment.get(name));
    lists.map(|list| list.to_string_lossy()).any(|list| entries(&list).any(|entry| covers(entry, host)))
}

/// Each list without the entries that cover one of `hosts`, and with `added`.
pub fn without(environment: &Environment, hosts: &[Host], added: &[&str]) -> Variables {
    let either = VARIABLES.iter().find_map(|name| environment.text(name));
    let changed = |name: &str| {
        // A tool that misses one spelling reads the other.
        let theirs = environment.text(name).or(either).unwrap_or_default();
        let mut kept: Vec<&str> = entries(theirs).collect();
        kept.extend(added.iter().filter(|&&entry| !entries(theirs).any(|theirs| theirs == entry)));
        kept.retain(|entry| !hosts.iter().any(|host| covers(entry, host)));
        if kept.is_empty() { unset(name) } else { set(name, kept.join(",")) }
    };
    VARIABLES.map(changed).into()
}

#[test]
fn an_entry_covers_a_host_as_any_tool_reads_it() {
    let host =
        |name: &str| Host { authority: name.into(), name: name.into(), port: 443, is_plain_http: false };
    for entry in ["*", "forge.test", ".test", "*.TEST", "ge.test", "forge.test:443", "forge.test."] {
        assert!(covers(entry, &host("forge.test")), "{entry}");
    }
    for entry in ["forge.test:8443", "a.forge.test", "10.0.0.0/8", "localhost", "::1"] {
        assert!(!covers(entry, &host("forge.test")), "{entry}");
    }
    assert!(covers("127.0.0.0/8", &host("127.0.0.1")) && covers("[::1]", &host("::1")));
}
