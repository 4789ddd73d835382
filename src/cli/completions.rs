//! `ceiling completions`

use clap_complete::Shell;

use super::Output;
use crate::doors::Gated;

/// Print the script that completes ceiling's commands in a shell
#[derive(clap::Args)]
pub struct Args {
    /// The shell that will load it
    shell: Shell,
}

impl Args {
    pub fn run(self, out: Output, mut ceiling: clap::Command) -> Gated<u8> {
        // The generator panics if a write fails, as one to a closed pipe would.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut ceiling, "ceiling", &mut script);
        out.show(&String::from_utf8_lossy(&script), ToString::to_string)
    }
}
