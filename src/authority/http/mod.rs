//! The authority's routes.

mod agent;
mod caller;
mod extract;
mod listeners;
mod local;
mod people;

pub use caller::{Bearer, Peer};
use extract::Shared;
pub use listeners::{agents_socket, network, people_socket};
