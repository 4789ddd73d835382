//! `ceiling man`

use std::path::PathBuf;

use super::Output;
use crate::doors::Gated;
use crate::error::Context;

/// Write a manual page for each command
#[derive(clap::Args)]
pub struct Args {
    /// Where to put them, such as ~/.local/share/man/man1
    dir: PathBuf,
}

impl Args {
    pub fn run(self, out: Output, ceiling: clap::Command) -> Gated<u8> {
        let dir = self.dir.display().to_string();
        std::fs::create_dir_all(&self.dir).context(&dir)?;
        clap_mangen::generate_to(ceiling, &self.dir).context(&dir)?;
        out.show(&serde_json::json!({ "dir": dir }), |_| format!("The manual is in {dir}."))
    }
}
