//! Finds every command that a bash line would run, and hands each to the classifier that its shim would use.
//!
//! It reads what is literally there. A command that only exists once the line runs is left to the shims.

mod builtins;
mod expand;
mod limits;
mod line;
mod parse;
mod state;
mod survey;
mod walk;
mod word;

pub use limits::{MAX_DEPTH, MAX_LINE};
pub use line::{survey_argv, survey_line};
pub use survey::{Found, Place, Stage, Survey};
