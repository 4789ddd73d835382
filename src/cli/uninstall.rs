//! `ceiling uninstall`

use std::path::PathBuf;

use serde_json::json;

use super::Output;
use crate::doors::Gated;
use crate::setup;

/// Remove an installed guard, and put back the hooks that it found
#[derive(clap::Args)]
pub struct Args {
    /// Where it was installed
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        crate::mark::require_a_person()?;
        let removed = setup::uninstall(&self.prefix)?;
        let said = if removed { "Removed the guard." } else { "No guard is installed there." };
        out.show(&json!({"removed": removed}), |_| said.into())
    }
}
