//! Git's doors: the shim, the same shim in git's own exec-path, and the hooks.

mod chain;
mod evidence;
mod hooks;
mod local;
pub mod pre_push;
mod programs;
pub(crate) mod push;
mod routed;
mod shim;
mod steps;

pub(crate) use chain::pass_on;
pub(crate) use evidence::evidence_of;
pub(crate) use hooks::{HOOK_NAMES, hooks_var, is_attached, parameter as hooks_parameter};
pub(crate) use local::{gather as gather_local, stays_in_scratch};
pub(crate) use programs::Programs;
pub(crate) use shim::{nested, shim};
