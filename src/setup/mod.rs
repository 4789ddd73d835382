//! Setting a guard up: `run`, `install` and `doctor`.

mod attachment;
mod build;
pub mod doctor;
mod install;
pub mod lasting;
mod relay;
mod repo_hook;
mod routed;
mod run;
mod sealed;
mod shells;
mod user;

use std::path::Path;

pub use attachment::Remote;
pub use install::{Install, uninstall};
pub(super) use repo_hook::is_ours as is_repo_hook;
pub use run::{Run, Sealing, run};
pub use user::User;

use crate::error::Result;
use crate::files::replace;

const KEY_FILE: &str = "key";
/// What would lead out of a guard, or speak for a person inside it.
const UNSET: [&str; 5] = ["TMUX", "TMUX_PANE", "CEILING_TOKEN", "CEILING_TOKEN_FILE", "CEILING_DATABASE"];

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, content.as_ref(), 0o644)
}

/// Whatever `make` creates, other users can read and can't change.
fn for_all_to_read<T>(make: impl FnOnce() -> T) -> T {
    let before = rustix::process::umask(0o022.into());
    let made = make();
    rustix::process::umask(before);
    made
}
