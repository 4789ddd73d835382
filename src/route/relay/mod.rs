//! The tools' proxy. It carries requests for a served host to the gateway, and passes the rest on unread.

mod gateway;
mod listen;
mod message;
mod onward;
mod peer;
mod proxy;

pub use gateway::Gateway;
pub use listen::{Listeners, Relay, hide_memory};
