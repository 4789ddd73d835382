//! A forge's token or password, and the header that presents it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::secret::Secret;

/// How the forge takes its token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    Git,
    Api,
}

#[derive(Clone)]
pub struct Token {
    /// Each forge takes a token as the password of any user.
    pub user: Option<String>,
    pub secret: Secret,
}

impl Token {
    /// What git and LFS are sent with.
    pub fn basic(&self) -> String {
        BASE64_STANDARD.encode(format!(
            "{}:{}",
            self.user.as_deref().unwrap_or("x-access-token"),
            self.secret.expose()
        ))
    }

    /// Gitea's API also takes the password that git has, which is no bearer's token.
    pub fn header(&self, scheme: Scheme, path: &str) -> String {
        match scheme {
            Scheme::Api if self.user.is_none() || !path.starts_with("/api/v1/") => {
                format!("Bearer {}", self.secret.expose())
            }
            _ => format!("Basic {}", self.basic()),
        }
    }
}
