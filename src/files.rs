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

/// For `#[serde(with)]`. A path that is not UTF-8 is written as its bytes, and any other as text.
pub mod any_paths {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Written {
        Text(String),
        Bytes(Vec<u8>),
    }

    pub fn serialize<'a, S: Serializer>(
        paths: impl IntoIterator<Item = &'a PathBuf>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.into_iter().map(|path| match path.to_str() {
            Some(text) => Written::Text(text.into()),
            None => Written::Bytes(path.as_os_str().as_bytes().into()),
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: FromIterator<PathBuf>>(from: D) -> Result<T, D::Error> {
        let path = |written| match written {
            Written::Text(text) => PathBuf::from(text),
            Written::Bytes(bytes) => OsString::from_vec(bytes).into(),
        };
        Ok(Vec::deserialize(from)?.into_iter().map(path).collect())
    }
}
