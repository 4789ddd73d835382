//! The hosts that a guard serves, and the URLs that name them.

use crate::net::{split_port, without_brackets};
use crate::wire::Forge;

/// One host of a forge.
#[derive(Clone)]
pub struct Host {
    /// As the gateway knows it: with its port, unless that is its scheme's.
    pub authority: String,
    /// An IPv6 address has no brackets.
    pub name: String,
    pub port: u16,
    pub is_plain_http: bool,
}

impl Host {
    pub fn all_of(forges: &[Forge]) -> Vec<Self> {
        let of_forge = |forge: &Forge| {
            let is_plain_http = forge.url.starts_with("http:");
            forge.hosts().into_iter().map(move |authority| {
                let (name, port) = split_port(&authority);
                let port = port.unwrap_or(if is_plain_http { 80 } else { 443 });
                Self { name: name.into(), port, is_plain_http, authority }
            })
        };
        forges.iter().flat_map(of_forge).collect()
    }

    pub fn is_at(&self, name: &str, port: u16) -> bool {
        self.name.eq_ignore_ascii_case(without_brackets(name)) && self.port == port
    }
}

/// The forge that an SSH host stands for. SSH has a port of its own, which only settles a tie.
pub fn forge_behind_ssh<'a>(forges: &'a [Forge], name: &str, port: Option<u16>) -> Option<&'a Forge> {
    let has_the_name =
        |forge: &&Forge| split_port(forge.host()).0.eq_ignore_ascii_case(without_brackets(name));
    let named = || forges.iter().filter(has_the_name);
    named().find(|forge| split_port(forge.host()).1 == port).or_else(|| named().next())
}
