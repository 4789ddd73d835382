//! Reads a config file as people save it, and names the file, line and cause when it can't.

use std::fmt::Display;
use std::io::{ErrorKind, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{Code, Error, Result};
use crate::policy::Permissions;
use crate::secret::Secret;

const MAX_BYTES: u64 = 4 << 20;

pub(super) fn broken(path: &Path, cause: impl Display) -> Error {
    Code::BadConfig
        .because(format_args!("{}: {cause}", path.display()))
        .hint("Mend the file, then try again.")
}

/// `None` if there is no such file. A pipe reads as empty: one by this name would hang every shimmed command.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    read_with(path, OFlags::NONBLOCK)
}

/// For a file that a person names. It must exist, and may be a pipe.
pub fn read_named(path: &Path) -> Result<String> {
    read_with(path, OFlags::empty())?.ok_or_else(|| broken(path, "there is no such file"))
}

fn read_with(path: &Path, flags: OFlags) -> Result<Option<String>> {
    let opened = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC | flags, Mode::empty());
    let file = match opened.map_err(std::io::Error::from) {
        Ok(file) => std::fs::File::from(file),
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => return Ok(None),
        Err(error) => return Err(broken(path, error)),
    };
    let mut bytes = Vec::with_capacity(4096);
    file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|error| broken(path, error))?;
    if bytes.len() as u64 == MAX_BYTES {
        return Err(broken(path, "the file is past the limit of 4 MiB"));
    }
    Ok(Some(crate::text::decode(&bytes).into_owned()))
}

pub fn read_permissions(path: &Path) -> Result<Permissions> {
    let Some(text) = read_text(path)? else { return Ok(Permissions::default()) };
    serde_json::from_str(&text).map_err(|error| broken(path, error))
}

pub fn read_secret(path: &Path) -> Result<Secret> {
    let secret = Secret::new(&read_named(path)?);
    if secret.expose().is_empty() || !secret.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(broken(path, "expected one key or token, and nothing else"));
    }
    Ok(secret)
}

/// Reads TOML whose keys may be in any letter case.
pub(super) fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    let at = |offset: usize, cause: &str| {
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        broken(path, format_args!("{} at line {line}", cause.trim_end()))
    };
    let located = |error: toml::de::Error| at(error.span().map_or(0, |span| span.start), error.message());
    let mut table = DeTable::parse(text).map_err(located)?;
    lower_keys(table.get_mut()).map_err(|offset| at(offset, "duplicate key"))?;
    T::deserialize(toml::de::Deserializer::from(table)).map_err(located)
}

/// Lowers the keys of a table and of its `[[entries]]`. Fails with the offset of a key that then stands twice.
fn lower_keys(table: &mut DeTable) -> Result<(), usize> {
    for (key, mut value) in std::mem::take(table) {
        if let DeValue::Array(entries) = value.get_mut() {
            for entry in entries.iter_mut() {
                if let DeValue::Table(entry) = entry.get_mut() {
                    lower_keys(entry)?;
                }
            }
        }
        let lowered = Spanned::new(key.span(), key.get_ref().to_lowercase().into());
        if table.insert(lowered, value).is_some() {
            return Err(key.span().start);
        }
    }
    Ok(())
}
