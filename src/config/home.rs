//! Where config and state live.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::error::{Code, Context, Result};

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Home {
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Home {
    /// `CEILING_HOME`, or else the XDG directories.
    pub fn locate() -> Result<Self> {
        if let Some(home) = std::env::var_os("CEILING_HOME").filter(|home| !home.is_empty()) {
            return Ok(Self::at(&std::path::absolute(home).or_code(Code::BadConfig, "CEILING_HOME")?));
        }
        let xdg = etcetera::base_strategy::Xdg::new().or_code(Code::BadConfig, "set HOME or CEILING_HOME")?;
        let state = xdg.state_dir().unwrap_or_else(|| xdg.data_dir());
        Ok(Self { config: xdg.config_dir().join("ceiling"), state: state.join("ceiling") })
    }

    pub fn at(dir: &Path) -> Self {
        Self { config: dir.into(), state: dir.into() }
    }

    /// What only the authority and people may open: the store, the people's socket, the lock and the log.
    pub fn private(&self) -> PathBuf {
        self.state.join("authority")
    }

    pub fn people_socket(&self) -> PathBuf {
        self.private().join("people.sock")
    }

    /// Locked for as long as an authority runs.
    pub fn lock(&self) -> PathBuf {
        self.private().join("lock")
    }

    pub fn agents_socket(&self) -> PathBuf {
        self.state.join("agents.sock")
    }

    /// What is kept for sealed agents from run to run.
    pub fn seals(&self) -> PathBuf {
        self.state.join("seals")
    }

    pub fn guards(&self) -> PathBuf {
        self.state.join("guards")
    }
}

pub fn create_private_dir(dir: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .context(format_args!("can't create {}", dir.display()))
}

/// A short name for a socket. The kernel takes 107 bytes, and a home can be deeper than that.
pub struct SocketPath {
    pub short: PathBuf,
    _dir: File,
}

impl SocketPath {
    pub fn new(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let (dir, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let dir = File::options().read(true).custom_flags(libc::O_PATH | libc::O_DIRECTORY).open(dir)?;
        Ok(Self { short: Path::new("/proc/self/fd").join(dir.as_raw_fd().to_string()).join(name), _dir: dir })
    }
}
