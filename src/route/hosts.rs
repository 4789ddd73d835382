//! The hosts that a guard serves, and the URLs that name them.

use std::net::IpAddr;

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

pub fn without_brackets(name: &str) -> &str {
    name.trim_start_matches('[').trim_end_matches(']')
}

/// The name has no brackets.
pub fn split_port(authority: &str) -> (&str, Option<u16>) {
    if authority.parse::<IpAddr>().is_err()
        && let Some((name, port)) = authority.rsplit_once(':')
        && let Ok(port) = port.parse()
    {
        return (without_brackets(name), Some(port));
    }
    (without_brackets(authority), None)
}

pub fn is_loopback(name: &str) -> bool {
    name == "localhost" || without_brackets(name).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The forge that an SSH host stands for. SSH has a port of its own, which only settles a tie.
pub fn forge_behind_ssh<'a>(forges: &'a [Forge], name: &str, port: Option<u16>) -> Option<&'a Forge> {
    let has_the_name =
        |forge: &&Forge| split_port(forge.host()).0.eq_ignore_ascii_case(without_brackets(name));
    let named = || forges.iter().filter(has_the_name);
    named().find(|forge| split_port(forge.host()).1 == port).or_else(|| named().next())
}

/// Where a URL leads. Only a plain spelling is read, since git, curl and Go differ over the others.
#[derive(Debug, PartialEq, Eq)]
pub enum Endpoint<'a> {
    Web { is_plain_http: bool, name: &'a str, port: u16 },
    Ssh { name: &'a str, port: Option<u16> },
}

impl<'a> Endpoint<'a> {
    pub fn of(url: &'a str) -> Option<Self> {
        let Some((scheme, rest)) = url.split_once("://") else {
            let (authority, path) = url.split_once(':')?;
            let names_a_remote_helper = path.starts_with(':');
            if names_a_remote_helper || url.contains('[') {
                return None;
            }
            return Some(Self::Ssh { name: host_in(authority)?.0, port: None });
        };
        let authority = rest.split('/').next()?;
        let (name, port) = host_in(authority)?;
        match scheme {
            "https" => Some(Self::Web { is_plain_http: false, name, port: port.unwrap_or(443) }),
            "http" => Some(Self::Web { is_plain_http: true, name, port: port.unwrap_or(80) }),
            // Git decodes the whole URL before it looks for the host, and takes one from any `@[`.
            "ssh" | "git+ssh" | "ssh+git"
                if !url.contains('%') && !rest.replacen(authority, "", 1).contains('[') =>
            {
                Some(Self::Ssh { name, port })
            }
            _ => None,
        }
    }
}

fn host_in(authority: &str) -> Option<(&str, Option<u16>)> {
    let (user, host) = authority.split_once('@').unwrap_or(("", authority));
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-~+=%:".contains(&byte);
    user.bytes().all(is_plain).then(|| split_port(host))
}

#[test]
fn only_a_plain_url_has_an_endpoint() {
    let web = Endpoint::Web { is_plain_http: false, name: "forge.test", port: 443 };
    assert_eq!(Endpoint::of("https://me:secret@forge.test/a@b"), Some(web));
    assert_eq!(Endpoint::of("ssh://git@[::1]:2222/a"), Some(Endpoint::Ssh { name: "::1", port: Some(2222) }));
    assert_eq!(Endpoint::of("git@forge.test:a"), Some(Endpoint::Ssh { name: "forge.test", port: None }));
    for url in [
        "https://other.test#@forge.test/a",
        "https://other.test\\@forge.test/a",
        "ssh://other.test%2f@forge.test/a",
        "ssh://forge.test/a@[other.test]/b",
        "forge.test:a@[other.test]:b",
        "git://forge.test/a",
        "forge.test::a",
        "./a@forge.test:b",
    ] {
        assert_eq!(Endpoint::of(url), None, "{url}");
    }
}
