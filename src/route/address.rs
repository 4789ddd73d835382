//! Where a relay listens, and how a client proves that it is in the relay's guard.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::secret::{Secret, sha256};

#[derive(Clone, Serialize, Deserialize)]
pub struct RelayAddress {
    pub port: SocketAddr,
    /// Made for this relay, and worth nothing once it has ended.
    pub secret: Secret,
}

impl RelayAddress {
    pub fn url(&self) -> String {
        format!("http://{}", self.port)
    }

    /// What a client that takes no proxy calls `https://HOST`.
    pub fn url_of(&self, host: &str) -> String {
        format!("{}/-/{host}", self.url())
    }

    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.secret.expose())
    }

    /// It goes in the environment, where nothing should look like a key.
    fn password(&self) -> String {
        self.secret.hash()
    }

    /// A tag follows the password, after a dot.
    pub fn proxy_url(&self, tag: Option<&str>) -> String {
        let suffix = tag.map(|tag| format!(".{tag}")).unwrap_or_default();
        format!("http://ceiling:{}{suffix}@{}", self.password(), self.port)
    }

    /// Whether this is the proxy's URL, with any tag or none.
    pub fn is_proxy_url(&self, text: &str) -> bool {
        let password = text.strip_prefix("http://ceiling:").and_then(|rest| rest.split_once('@'));
        password.is_some_and(|(password, _)| text == self.proxy_url(split_tag(password).1))
    }

    /// Comparing hashes takes a time that says nothing of the secret.
    pub fn accepts(&self, credential: &str) -> bool {
        [self.secret.hash(), sha256(self.password())].contains(&sha256(credential))
    }
}

/// A credential, and the tag that follows it.
pub fn split_tag(password: &str) -> (&str, Option<&str>) {
    password.split_once('.').map_or((password, None), |(credential, tag)| (credential, Some(tag)))
}
