//! A repository's config, from every source, as git itself lists it.

use super::git::{Asked, Git};
use crate::error::Result;
use crate::memory_file;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct GitConfig(Vec<Entry>);

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Entry {
    /// The section and the variable are in lower case; a subsection is as it was written.
    key: String,
    value: Option<String>,
    /// Set by `-c` or the environment, not by a file.
    for_this_command: bool,
}

impl GitConfig {
    pub fn read(git: &Git) -> Result<Self> {
        Self::finish(Self::start(git))
    }

    /// One file's settings, without those that it includes.
    pub fn of_text(git: &Git, text: &[u8]) -> Result<Self> {
        let listed = git.text_reading(
            &["config", "--file", "-", "--list", "--show-scope", "-z"],
            memory_file::holding(text)?,
        );
        Ok(Self::listed(&listed?))
    }

    pub fn push(&mut self, key: &str, value: &str) {
        self.0.push(Entry { key: key.into(), value: Some(value.into()), for_this_command: false });
    }

    pub fn start(git: &Git) -> Asked {
        git.start(&["config", "--list", "--show-scope", "-z"])
    }

    pub fn finish(asked: Asked) -> Result<Self> {
        Ok(Self::listed(&asked.text()?))
    }

    fn listed(text: &str) -> Self {
        let mut fields = text.split('\0');
        let entries = std::iter::from_fn(|| {
            let (scope, entry) = (fields.next()?, fields.next()?);
            let (key, value) =
                entry.split_once('\n').map_or((entry, None), |(key, value)| (key, Some(value.into())));
            Some(Entry { key: key.into(), value, for_this_command: scope == "command" })
        });
        Self(entries.collect())
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().map(|entry| (&*entry.key, entry.value.as_deref().unwrap_or("true")))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries().rfind(|&(name, _)| name == key).map(|(_, value)| value)
    }

    /// Every value of a list, which an empty value starts afresh.
    pub fn list(&self, key: &str) -> Vec<&str> {
        let values: Vec<&str> =
            self.entries().filter(|&(name, _)| name == key).map(|(_, value)| value).collect();
        values.rsplit(|value| value.is_empty()).next().unwrap_or_default().to_vec()
    }

    /// Anything but a spelling of false is on: `pull.rebase` can be `merges`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(|value| !matches!(&*value.to_ascii_lowercase(), "false" | "no" | "off" | "0" | ""))
    }

    /// Each `(subsection, value)` of `section.<subsection>.variable`.
    pub fn each<'a>(
        &'a self,
        section: &'a str,
        variable: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.entries().filter_map(move |(key, value)| {
            let inner = key.strip_prefix(section)?.strip_prefix('.')?;
            Some((inner.strip_suffix(variable)?.strip_suffix('.')?, value))
        })
    }

    /// `alias.NAME` ignores letter case. `alias.NAME.command`, from git 2.54 on, doesn't.
    pub fn alias(&self, word: &str) -> Option<&str> {
        let names_it = |name: &str| {
            name.strip_suffix(".command") == Some(word)
                || name.strip_prefix('.').unwrap_or(name).eq_ignore_ascii_case(word)
        };
        self.entries()
            .rfind(|(key, _)| key.strip_prefix("alias.").is_some_and(names_it))
            .map(|(_, value)| value)
    }

    /// Whether git runs its guess at a mistyped command.
    pub fn autocorrects(&self, can_prompt: bool) -> bool {
        match self.get("help.autocorrect") {
            Some("never" | "show") => false,
            Some("prompt") => can_prompt,
            _ => self.flag("help.autocorrect") == Some(true),
        }
    }

    /// A branch's remote and the refs that it merges from.
    pub fn upstream(&self, branch: &str) -> Option<(&str, Vec<&str>)> {
        Some((self.get(&format!("branch.{branch}.remote"))?, self.list(&format!("branch.{branch}.merge"))))
    }

    /// The remote that a bare `git pull` on this branch takes from.
    pub fn fetch_remote(&self, branch: &str) -> Option<&str> {
        self.default_remote(Some(branch))
    }

    /// The branch's own remote, else the only one, else `origin`.
    pub(super) fn default_remote(&self, branch: Option<&str>) -> Option<&str> {
        if let Some(branch) = branch
            && let Some(own) = self.get(&format!("branch.{branch}.remote"))
        {
            return Some(own);
        }
        let urls = self.each("remote", "url").chain(self.each("remote", "pushurl"));
        let mut names: Vec<&str> = urls.map(|(name, _)| name).collect();
        names.dedup();
        match names.as_slice() {
            [only] => Some(only),
            _ => names.into_iter().find(|&name| name == "origin"),
        }
    }

    /// Whether a pull from this remote picks a branch when none is named or tracked: that of its first refspec,
    /// or with no refspec its HEAD. Only a pattern makes git refuse to guess.
    pub fn pulls_unasked(&self, remote: &str) -> bool {
        self.list(&format!("remote.{remote}.fetch")).first().is_none_or(|refspec| !refspec.contains('*'))
    }

    /// Whether the command line or the environment gives a branch another upstream than it has.
    pub fn overrides_upstream(&self, branch: &str) -> bool {
        let keys = [format!("branch.{branch}.remote"), format!("branch.{branch}.merge")];
        self.0.iter().any(|entry| entry.for_this_command && keys.contains(&entry.key))
    }
}

/// Settings as they are written in a config file.
pub fn config_section(name: &str, subsection: Option<&str>, settings: &[(&str, &str)]) -> String {
    let quoted =
        |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let heading =
        subsection.map_or(format!("[{name}]\n"), |subsection| format!("[{name} {}]\n", quoted(subsection)));
    let lines = settings.iter().map(|(variable, value)| format!("\t{variable} = {}\n", quoted(value)));
    std::iter::once(heading).chain(lines).collect()
}

/// Includes `file` for the repository at `git_dir`, and for its worktrees.
pub fn in_repository(git_dir: &std::path::Path, file: &str) -> String {
    let escape = |c: char| if "*?[\\".contains(c) { format!("\\{c}") } else { c.into() };
    let pattern: String = git_dir.to_string_lossy().chars().map(escape).collect();
    let include =
        |end| config_section("includeIf", Some(&format!("gitdir:{pattern}{end}")), &[("path", file)]);
    ["", "/worktrees/*"].map(include).concat()
}
