//! The owner's files: where they are, and what they say.

mod file;
mod home;
mod policy_file;

use std::path::Path;

pub use file::{read_named, read_permissions, read_secret, read_text};
pub use home::{Home, SocketPath, create_private_dir};
pub use policy_file::{Opened, PolicyFile, Settings};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::policy::Permissions;

pub const PERMISSIONS_FILE: &str = "permissions.json";
pub const POLICY_FILE: &str = "policy.toml";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    pub settings: Settings,
    pub permissions: Permissions,
}

impl Config {
    pub fn read(dir: &Path) -> Result<Self> {
        Ok(Self {
            settings: Settings::read(&dir.join(POLICY_FILE))?,
            permissions: read_permissions(&dir.join(PERMISSIONS_FILE))?,
        })
    }
}
