//! What a test or a request can change in the stand-in.

use serde_json::Value;

use super::canned::Scope;
use super::{Hook, Received, git_http};

/// The repository's name until it is renamed.
pub const FIRST_NAME: &str = "acme/app";

#[derive(Default)]
pub struct State {
    pub name: String,
    pub head: String,
    /// Where the links in its answers lead.
    pub origin: String,
    pub token: Option<String>,
    /// Whether a search for the branch's pull request finds it.
    pub open: bool,
    /// The world whose repositories it serves.
    pub git: Option<git_http::Environment>,
    pub hook: Option<Hook>,
    pub log: Vec<Received>,
    pub merged: Vec<String>,
}

impl State {
    pub fn new() -> Self {
        let origin = "https://forge.test".into();
        Self { name: FIRST_NAME.into(), head: "a".repeat(40), origin, ..Self::default() }
    }

    /// Whether the repository has or had this name.
    pub fn is_called(&self, name: &str) -> bool {
        name.eq_ignore_ascii_case(&self.name) || name.eq_ignore_ascii_case(FIRST_NAME)
    }

    /// Refuses a pin that is not the head.
    pub fn merge(&mut self, pin: &Value) -> bool {
        let accepted = pin.as_str().is_none_or(|pin| pin == self.head);
        self.merged.extend(accepted.then(|| self.head.clone()));
        accepted
    }

    /// What fills the blanks in the answer to a request.
    pub fn scope(&self, request: &Received) -> Scope {
        let mut scope = Scope::new(self.open);
        scope.set("head", &self.head);
        scope.set("origin", &self.origin);
        scope.set("host", request.header("host").unwrap_or_default());
        scope.set_repository(1, &self.name);
        scope
    }
}
