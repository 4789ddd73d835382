//! Turns a command's words into effects. It runs nothing, and sees the world only through [`Surroundings`].

pub mod catalogue;
mod command;
pub mod forge;
pub mod git;
mod http;
mod reading;
pub mod shell;
mod surroundings;
mod wrappers;

pub use command::{Call, World, built_in, classify};
pub use reading::{Nested, Reading, Route, Setting};
pub use surroundings::Surroundings;
