//! What a door asks of a routed guard: whether a command's requests will pass through the gateway.

use super::Variables;
use crate::repo::GitConfig;
use crate::wire::Forge;

/// Tells the gateway which command a request belongs to.
pub const CALL_HEADER: &str = "ceiling-call";

pub struct Routes {
    forges: Vec<Forge>,
}

impl Routes {
    /// `None` if the guard is not routed.
    pub fn of_this_process() -> Option<Self> {
        None
    }

    pub fn forges(&self) -> &[Forge] {
        &self.forges
    }

    /// Whether git will surely reach `url`, which has been rewritten already, through the gateway.
    pub fn carries_push(&self, _url: &str, _remote: &str, _config: &GitConfig) -> bool {
        false
    }

    /// Whether gh or glab will surely reach the API at `host`, which has its port, through the gateway.
    pub fn carries_cli(&self, _program: &str, _host: &str) -> bool {
        false
    }

    /// Whether curl and the like will surely reach `url` through the gateway.
    pub fn carries_request(&self, _url: &str) -> bool {
        false
    }

    /// The variables under which a command's requests carry `tag`.
    pub fn tagging(&self, _tag: &str) -> Variables {
        Vec::new()
    }
}
