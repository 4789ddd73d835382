//! Keeps what the agent writes in a git directory from making the person's git run a program.
//!
//! Git replaces its config by renaming, so no mount can stand in for that file. Instead a [`Ledger`] notes how each
//! repository stood when the guard started, and a [`Sweep`] puts back whatever could name a program. What it takes
//! out is set aside, where the agent's own git finds it. Only the workspace's hooks are behind a mount.

mod aside;
mod config;
mod index;
mod ledger;
mod remotes;
mod settings;
mod shown;
mod survey;
mod sweep;

pub use config::is_on_a_server;
pub use ledger::{Filed, Ledgers};
pub use remotes::Remotes;
pub use settings::{PersonsGit, Reading};
pub use shown::show_git;
pub use sweep::{Depth, Sweep};
