//! Files and paths, as several modules use them.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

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
pub mod any_path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Written {
        Text(String),
        Bytes(Vec<u8>),
    }

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => text.serialize(to),
            None => path.as_os_str().as_bytes().serialize(to),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        Ok(match Written::deserialize(from)? {
            Written::Text(text) => text.into(),
            Written::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}

/// As [`any_path`], for a list.
pub mod any_paths {
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    struct One(#[serde(with = "super::any_path")] PathBuf);

    pub fn serialize<'a, S: Serializer>(
        paths: impl IntoIterator<Item = &'a PathBuf>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.into_iter().cloned().map(One))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: FromIterator<PathBuf>>(from: D) -> Result<T, D::Error> {
        Ok(Vec::deserialize(from)?.into_iter().map(|One(path)| path).collect())
    }
}

/// The paths in a directory. One that can't be read has none.
pub fn entries(dir: &Path) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The paths that an absolute pattern with `*` and `?` stands for.
pub fn matching(pattern: &Path) -> Vec<PathBuf> {
    let (Some(parent), Some(name)) = (pattern.parent(), pattern.file_name()) else {
        return vec![pattern.into()];
    };
    let (dirs, text) = (matching(parent).into_iter(), name.to_string_lossy());
    if !text.contains(['*', '?']) {
        return dirs.map(|dir| dir.join(name)).collect();
    }
    let wanted = wildmatch::WildMatch::new(&text);
    let is_wanted =
        |path: &PathBuf| path.file_name().is_some_and(|name| wanted.matches(&name.to_string_lossy()));
    dirs.flat_map(|dir| entries(&dir)).filter(is_wanted).collect()
}
