//! Stands in for git's ssh. For a served host it speaks HTTP to the gateway, and for any other it becomes the real one.

mod arguments;
mod direct;
mod fetch;
mod own;
mod packet;
mod push;
mod remote;
mod stand_in;
mod wrap;

pub use stand_in::{receive_pack, stand_in};
pub use wrap::{
    DIR, NAME, PERSONS_COMMAND_VAR, RECEIVE_PACK, receive_pack_command, stand_in_command, wrapping,
    wrapping_again,
};
