//! `ceiling man`

use std::path::PathBuf;

use clap::CommandFactory;

use super::{Cli, Output};
use crate::doors::Gated;
use crate::error::Context;

/// Write a manual page for each command
#[derive(clap::Args)]
pub struct Args {
    /// Where to put them, such as ~/.local/share/man/man1
    dir: PathBuf,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let dir = self.dir.display().to_string();
        std::fs::create_dir_all(&self.dir).context(&dir)?;
        clap_mangen::generate_to(Cli::command(), &self.dir).context(&dir)?;
        out.show(&serde_json::json!({ "dir": dir }), |_| format!("The manual is in {dir}."))
    }
}
