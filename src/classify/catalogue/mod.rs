//! The tools that are described as data: the files in `policy/tools`, and an owner's `[[tool]]` entries.

mod entries;
mod flags;
mod kubeconfig;
mod nested;
mod packages;
mod pattern;
mod reading;
mod scan;
mod scripts;
mod sources;
mod tool;

pub use entries::{all, builtin, shimmed_names};
pub use flags::Flag;
pub use nested::program_of;
pub use packages::upwards;
pub use scan::{Argument, Invocation};
pub use tool::{Rule, Runs, Script, Syntax, Tool};
