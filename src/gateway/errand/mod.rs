//! What a sealed agent can't do for itself: run a command outside, have a remote served, or have something signed.

mod command;
mod invocation;
mod plan;
mod signing;
mod view;

pub use invocation::Terminal;
pub use plan::ErrandPlan;
pub use signing::Signable;
