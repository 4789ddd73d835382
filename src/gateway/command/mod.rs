//! A built-in gh or glab command, which the gateway runs itself: its own program, in a seal of its own.

mod checkout;
mod inputs;
mod lookup;
mod plan;
mod received;
mod sealed;

pub use plan::CommandPlan;
pub use received::ReceivedCommand;
pub use sealed::run_sealed;
