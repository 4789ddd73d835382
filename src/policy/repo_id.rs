//! The one answer to "is this the same repository?".

use std::fmt;

/// A repository's host and path, the same whichever protocol, port, user or letter case its URL uses.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RepoId {
    host: String,
    path: String,
}

impl RepoId {
    /// Takes any URL that git takes. A local path, and text that is no URL, has an empty host.
    pub fn of_url(url: &str) -> Self {
        match gix_url::parse(url) {
            Ok(parsed) => Self::new(parsed.host().unwrap_or_default(), &parsed.path.to_string()),
            Err(_) => Self::new("", url),
        }
    }

    fn new(host: &str, path: &str) -> Self {
        let path = path.trim_matches('/').trim_end_matches(".git");
        Self { host: host.to_lowercase(), path: path.to_lowercase() }
    }

    /// Without its port.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Such as `acme/app`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether `name` means this repository to gh or glab: it is a URL, `OWNER/NAME` or `HOST/OWNER/NAME`.
    pub fn is_named(&self, name: &str) -> bool {
        let as_a_url = Self::of_url(name);
        let as_a_path = Self::new("", name);
        let with_its_host = Self::of_url(&format!("https://{name}"));
        as_a_url == *self || as_a_path.path == self.path || with_its_host == *self
    }
}

/// The store's keys are in this form.
impl fmt::Display for RepoId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

#[test]
fn every_spelling_names_one_repository() {
    let id = RepoId::of_url("https://forge.test/acme/app");
    assert_eq!(id.to_string(), "forge.test/acme/app");
    for url in [
        "git@Forge.test:Acme/App.git",
        "ssh://git@forge.test:2222/acme/app/",
        "http://u:p@forge.test:80/acme/app",
    ] {
        assert!(RepoId::of_url(url) == id && id.is_named(url), "{url}");
    }
    for name in ["acme/app", "forge.test/acme/app", "forge.test:3000/Acme/app"] {
        assert!(id.is_named(name), "{name}");
    }
    for name in ["app", "other/app", "other.test/acme/app", "https://other.test/acme/app", "group/acme/app"] {
        assert!(!id.is_named(name), "{name}");
    }
}
