//! Where a git URL leads.

use crate::net::split_port;

/// Only a plain spelling is read, since git, curl and Go differ over the others.
#[derive(Debug, PartialEq, Eq)]
pub enum Endpoint<'a> {
    Web { is_plain_http: bool, name: &'a str, port: u16 },
    Ssh { name: &'a str, port: Option<u16> },
}

impl<'a> Endpoint<'a> {
    pub fn name(&self) -> &'a str {
        let (Self::Web { name, .. } | Self::Ssh { name, .. }) = self;
        name
    }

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

/// Whom ssh is asked to connect to, before its config has a say.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SshHost {
    pub user: Option<String>,
    pub name: String,
    pub port: Option<u16>,
}

/// A plain SSH URL. No part of it can pass for an option, or mean anything to a shell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SshUrl<'a> {
    pub user: Option<&'a str>,
    pub name: &'a str,
    pub port: Option<u16>,
    /// As the far end's command gets it.
    pub path: &'a str,
}

impl<'a> SshUrl<'a> {
    pub fn of(url: &'a str) -> Option<Self> {
        let Endpoint::Ssh { name, port } = Endpoint::of(url)? else { return None };
        let (authority, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_at(rest.find('/')?),
            None => url.split_once(':')?,
        };
        let path = path.strip_prefix('/').filter(|path| path.starts_with('~')).unwrap_or(path);
        let user = authority.split_once('@').map(|(user, _)| user);
        let is_plain = |text: &str, more: &str| {
            !text.is_empty()
                && !text.starts_with('-')
                && text.chars().all(|c| c.is_alphanumeric() || more.contains(c))
        };
        // One repository must not have many spellings, or an auto-merge that is armed there could be missed.
        let has_one_spelling = path.trim_matches('/').split('/').all(|part| !matches!(part, "" | "." | ".."));
        let all_plain = is_plain(name, "._-:")
            && user.is_none_or(|user| is_plain(user, "._-"))
            && is_plain(path, "._-/~+@ ");
        (all_plain && has_one_spelling).then_some(Self { user, name, port, path })
    }

    pub fn host(&self) -> SshHost {
        SshHost {
            user: self.user.map(String::from),
            name: self.name.to_lowercase(),
            port: self.port.filter(|&port| port != 22),
        }
    }
}

impl std::fmt::Display for SshUrl<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let user = self.user.map(|user| format!("{user}@")).unwrap_or_default();
        let name = if self.name.contains(':') { format!("[{}]", self.name) } else { self.name.into() };
        match self.port {
            None if !self.path.starts_with('/') => write!(f, "{user}{name}:{}", self.path),
            None => write!(f, "ssh://{user}{name}{}", self.path),
            Some(port) => write!(f, "ssh://{user}{name}:{port}/{}", self.path.trim_start_matches('/')),
        }
    }
}

#[test]
fn an_ssh_url_is_plain_and_is_written_back_as_it_was() {
    for url in [
        "git@forge.test:acme/app.git",
        "work:app",
        "ssh://git@forge.test:2222/acme/app.git",
        "ssh://h:2/~pat/x",
    ] {
        assert_eq!(SshUrl::of(url).unwrap().to_string(), url);
    }
    for url in [
        "-oProxyCommand=x:a",
        "-l@h:a",
        "h:-x",
        "h:a'b",
        "h:a;b",
        "h:$(x)",
        "h:a/../b",
        "h:a//b",
        "https://h/a",
        "a/b:c",
    ] {
        assert_eq!(SshUrl::of(url), None, "{url}");
    }
}
