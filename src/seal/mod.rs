//! The walls round a program: its own user, mounts, processes and network.

#![deny(clippy::print_stderr, clippy::print_stdout)]

mod enter;
mod walls;

pub use enter::within;
pub use walls::{Mount, SYSTEM, Walls};
