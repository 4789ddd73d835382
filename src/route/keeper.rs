//! Removes a relay's files when it ends, however that happens, so that no shell is led to a relay that has gone.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::error::{Context, Result};

/// A process that outlives the relay.
pub struct Keeper(Child);

impl Keeper {
    /// `lock` is held until `dir` has been removed.
    pub fn start(dir: &Path, lock: Option<File>) -> Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", r#"trap '' HUP INT TERM PIPE; read -r _; command -p rm -rf -- "$0""#])
            .arg(dir)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(lock.map_or_else(Stdio::null, Stdio::from))
            .spawn()
            .map(Self)
            .context("can't start /bin/sh")
    }
}

impl Drop for Keeper {
    /// Waiting closes its input first.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
