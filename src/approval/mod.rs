//! An action's life, and what an approval of it binds. Pure: no I/O and no clock.

mod doors;
mod life;
mod parts;
mod title;

pub use doors::{Door, Grant, Grants};
pub use life::{Basis, Ending, Life, Permit, Stage, Status, Step};
pub use parts::{Parts, pull_request_key};
pub use title::title;
