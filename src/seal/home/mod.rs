//! What the agent's own home has of the person's.

mod copies;
mod databases;
mod harnesses;
mod sign_ins;
mod toolchains;

pub use copies::Copies;
pub use harnesses::{Shared, share_with_harnesses};
pub use toolchains::{show_installation, show_toolchains};
