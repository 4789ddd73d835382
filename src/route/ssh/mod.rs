//! Stands in for git's ssh. For a served host it speaks HTTP to the gateway, and for any other it becomes the real one.

mod arguments;
mod fetch;
mod own;
mod packet;
mod push;
mod remote;
mod stand_in;
mod wrap;

pub use stand_in::stand_in;
pub use wrap::{DIR, NAME, PERSONS_COMMAND_VAR, stand_in_command, wrapping, wrapping_again};
