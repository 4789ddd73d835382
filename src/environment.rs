//! A process's variables, and changes to them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// `None` removes a variable.
pub type Variables = Vec<(OsString, Option<OsString>)>;

/// What git's `-c` options travel in. Unlike `GIT_CONFIG_KEY_0`, no harness drops it for looking like a secret.
pub const PARAMETERS_VAR: &str = "GIT_CONFIG_PARAMETERS";

pub fn set(name: impl Into<OsString>, value: impl Into<OsString>) -> (OsString, Option<OsString>) {
    (name.into(), Some(value.into()))
}

pub fn unset(name: impl Into<OsString>) -> (OsString, Option<OsString>) {
    (name.into(), None)
}

/// A setting as git writes it in [`PARAMETERS_VAR`].
pub fn config_parameter(name: &str, path: &Path) -> Vec<u8> {
    let mut quoted = format!("'{name}'='").into_bytes();
    for &byte in path.as_os_str().as_bytes() {
        if b"'!".contains(&byte) { quoted.extend([b'\'', b'\\', byte, b'\'']) } else { quoted.push(byte) }
    }
    quoted.push(b'\'');
    quoted
}

/// An empty variable counts as one that is not set.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn of_this_process() -> Self {
        Self::default().with(std::env::vars_os().map(|(name, value)| set(name, value)))
    }

    /// Only what has been set on `command`.
    pub fn of_command(command: &Command) -> Self {
        Self::default().with(command.get_envs().map(|(name, value)| (name.into(), value.map(OsString::from))))
    }

    /// What another process was started with.
    pub fn of_process(pid: i32) -> std::io::Result<Self> {
        let entries = std::fs::read(format!("/proc/{pid}/environ"))?;
        let variable = |entry: &[u8]| {
            let mut parts = entry.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            Some(set(parts.next()?, parts.next()?))
        };
        Ok(Self::default().with(entries.split(|&byte| byte == 0).filter_map(variable)))
    }

    pub fn with(mut self, changes: impl IntoIterator<Item = (OsString, Option<OsString>)>) -> Self {
        for (name, value) in changes {
            match value {
                Some(value) if !value.is_empty() => self.0.insert(name, value),
                _ => self.0.remove(&name),
            };
        }
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.0.get(name.as_ref()).map(OsString::as_os_str)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.to_str()
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    /// Those that are text.
    pub fn sent(&self) -> crate::wire::PersonsVariables {
        let text = |(name, value): (&OsString, &OsString)| {
            Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
        };
        crate::wire::PersonsVariables(self.iter().filter_map(text).collect())
    }

    pub fn home(&self) -> PathBuf {
        self.path("HOME").unwrap_or_default()
    }

    pub fn config_home(&self) -> PathBuf {
        self.path("XDG_CONFIG_HOME").unwrap_or_else(|| self.home().join(".config"))
    }
}
