//! Writes a file that another process may be reading.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::{Context, Result};

/// Written aside and renamed into place, so that a reader finds the old file or the new one.
pub fn replace(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let put = || {
        let mut aside = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        aside.write_all(content)?;
        aside.as_file().set_permissions(Permissions::from_mode(mode))?;
        std::io::Result::Ok(aside.into_temp_path().persist(path)?)
    };
    put().context(format_args!("can't write {}", path.display()))
}
