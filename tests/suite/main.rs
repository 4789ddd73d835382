//! The integration tests, as one binary so that they link once.
//!
//! Those marked `#[ignore]` need outside programs, which `.ci/run` installs.

mod api;
mod approvals;
mod carrying_out;
mod catalogue;
mod clock;
mod config;
mod elevation;
mod exec;
mod faults;
mod fleet;
mod forge_classify;
mod forge_doors;
mod gateway;
mod gateway_api;
mod generated;
mod git_classify;
mod git_formats;
mod gitea;
mod harness;
mod held_commands;
mod hook_managers;
mod hostile;
mod inbox;
mod install;
mod laws;
mod layout;
mod lies;
mod life;
mod lines;
mod messages;
mod notify;
mod people;
mod push_plan;
mod races;
mod released;
mod remote;
mod routes;
mod routing;
mod runners;
mod support;
mod terminal;
mod transparency;
mod typed;
mod wrappers;
