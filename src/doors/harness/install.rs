//! Adds the ready settings in `hooks/` to a harness's own.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use super::Harness;
use super::instructions::target_of;
use super::splice::{Splice, replaced};
use crate::error::{Code, Context, Result};

impl Harness {
    fn ready_settings(self) -> &'static str {
        match self {
            Self::Claude => include_str!("../../../hooks/claude.json"),
            Self::Codex => include_str!("../../../hooks/codex.json"),
            Self::Gemini => include_str!("../../../hooks/gemini.json"),
            Self::Cursor => include_str!("../../../hooks/cursor.json"),
            Self::Copilot => include_str!("../../../hooks/copilot.json"),
        }
    }

    /// The user's settings file, or that of the repository that the current directory is in.
    pub fn settings_file(self, project: bool) -> Result<PathBuf> {
        let (dir, moved_by, file) = match self {
            Self::Claude => (".claude", Some("CLAUDE_CONFIG_DIR"), "settings.json"),
            Self::Codex => (".codex", Some("CODEX_HOME"), "hooks.json"),
            Self::Gemini => (".gemini", None, "settings.json"),
            Self::Cursor => (".cursor", None, "hooks.json"),
            Self::Copilot if project => (".github", None, "hooks/ceiling.json"),
            Self::Copilot => (".copilot", Some("COPILOT_HOME"), "hooks/ceiling.json"),
        };
        let moved = moved_by.and_then(std::env::var_os).filter(|dir| !project && !dir.is_empty());
        let top = if project { crate::doors::workspace_by_files() } else { std::env::home_dir() };
        let dir = moved.map(PathBuf::from).or(top.map(|top| top.join(dir)));
        Ok(dir
            .ok_or_else(|| Code::BadConfig.because("can't find the settings: name them with --file"))?
            .join(file))
    }

    /// Returns whether the file had to change.
    pub fn install(self, file: &Path) -> Result<bool> {
        let untouched = format!("{} was left as it is", file.display());
        let old = match fs::read_to_string(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.or_code(Code::BadConfig, &untouched)?,
        };
        let new = self.merged_into(&old).or_code(Code::BadConfig, &untouched)?;
        if new != old {
            write_atomically(&target_of(file), &new).context(&untouched)?;
        }
        Ok(new != old)
    }

    fn merged_into(self, old: &str) -> serde_json::Result<String> {
        let json = old.trim_start_matches('\u{feff}');
        if json.trim().is_empty() {
            return Ok(self.ready_settings().into());
        }
        // Read whole first, so that an error has the file's own line number.
        serde_json::from_str::<super::call::Fields>(json)?;
        let newline = if old.contains("\r\n") { "\r\n" } else { "\n" };
        let splice = Splice { marker: &format!("ceiling hook {self}"), newline };
        Ok(replaced(old, json.trim(), &splice.merge(json.trim(), self.ready_settings().trim(), 0)?))
    }
}

fn write_atomically(file: &Path, text: &str) -> std::io::Result<()> {
    let dir = file.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(dir)?;
    let mut new = tempfile::NamedTempFile::new_in(dir)?;
    new.write_all(text.as_bytes())?;
    match fs::metadata(file) {
        Ok(old) => {
            fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
            new.as_file().set_permissions(old.permissions())?;
        }
        // An agent that runs as another user has to read it, and ours holds no secret.
        Err(_) => new.as_file().set_permissions(fs::Permissions::from_mode(0o644))?,
    }
    new.as_file().sync_all()?;
    new.persist(file)?;
    Ok(())
}
