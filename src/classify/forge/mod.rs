//! What a gh or glab command, or a request to a forge's API, would do.

mod alias;
pub mod api;
mod api_command;
pub(super) mod bots;
mod call;
mod cli;
mod commands;
pub mod facts;
mod flags;
mod invocation;
pub mod pull_request;
pub mod scope;
mod table;
mod tree;

pub use call::{Call, Endpoint, NestedPush, Pin, Subject};
pub use cli::Cli;
pub use invocation::classify;
