//! The walls round a program.
//!
//! `walls` is what a sealed program sees, as data, and `enter`, `mounts` and `confine` are all the code that builds
//! them. `guarded` lays an agent's seal out, from the tables in `rules`, and `warden` watches over it from outside.

#![deny(clippy::print_stderr, clippy::print_stdout)]

mod confine;
mod deploy;
mod dir;
mod enter;
pub mod git;
mod guarded;
mod home;
mod job;
mod layout;
mod logins;
mod mounts;
mod person;
mod refusal;
pub mod rules;
mod secrets;
pub mod site;
mod system;
mod variables;
mod walls;
mod warden;
mod written;

pub use confine::{has_scopes, kept_capabilities};
pub use deploy::Deploy;
pub use dir::open_without_links;
pub use enter::within;
pub use guarded::{Purpose, Seal, file_ledger};
pub use logins::{hidden_logins, lent_logins, needs_a_login};
pub use person::Person;
pub use refusal::apparmor_profile;
pub use secrets::Scrubber;
pub use site::walls_for_git;
pub use system::OWN_DIR;
pub use walls::{BARE_SYSTEM, Walls, What};
pub use written::{TrustedPath, Written, trace};
