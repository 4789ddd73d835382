//! Routes the agent's unchanged tools through the gateway, for each forge whose token the authority keeps.
//!
//! The tools see real URLs. Their proxy is the guard's relay, which holds the agent's key.

mod address;
mod certificate;
mod clis;
mod git;
mod hosts;
mod keeper;
mod names;
mod no_proxy;
mod plan;
mod proxies;
mod relay;
mod routes;
mod routing;
mod runtimes;
pub(crate) mod ssh;
mod tag;
mod unrouting;

pub(crate) use clis::{GH, GLAB, token_variables, tools_for};
pub(crate) use git::HELPER;
pub(crate) use keeper::Keeper;
pub(crate) use names::{LONGEST_SOCKET, PROBE, PROBE_ANSWER, SOCKET};
pub(crate) use plan::{File, InASeal, text_or_nothing};
pub(crate) use proxies::{hides_a_proxy, persons_proxy_for};
pub(crate) use relay::Gateway;
pub use routes::Routes;
pub use routing::run_routed;
pub(crate) use routing::{Routing, forges, forges_if_quick, persons_settings};
pub(crate) use unrouting::{is_stale, unrouting};
