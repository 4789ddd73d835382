//! What the gateway keeps, and one agent's way to one forge.

use std::path::PathBuf;
use std::sync::Arc;

use super::holding::{Holding, Holdings};
use super::leave::Leaves;
use super::mirrors::{Mirror, Mirrors};
use super::upstream::Upstream;
use crate::config::{Config, Home};
use crate::error::Result;
use crate::wire::AgentId;

pub struct Gateway {
    pub mirrors: Mirrors,
    pub holdings: Holdings,
    pub leaves: Leaves,
    /// Where a command that the gateway runs finds it.
    pub(super) socket: PathBuf,
}

impl Gateway {
    pub fn in_home(home: &Home) -> Self {
        Self {
            mirrors: Mirrors::new(home.private().join("mirrors")),
            holdings: Holdings::new(home.private().join("held")),
            leaves: Leaves::default(),
            socket: home.agents_socket(),
        }
    }
}

#[derive(Clone)]
pub struct Access {
    pub gateway: Arc<Gateway>,
    pub agent: AgentId,
    pub upstream: Upstream,
    pub config: Arc<Config>,
}

impl Access {
    pub(super) fn mirror(&self, repository: &str) -> Mirror {
        self.gateway.mirrors.of(&self.upstream, repository, self.config.settings.max_mirrors_mib << 20)
    }

    pub(super) fn new_holding(&self) -> Result<Arc<Holding>> {
        self.gateway.holdings.create(&self.agent, self.config.settings.max_held_mib << 20)
    }
}
