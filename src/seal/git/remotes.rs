//! The recorded remotes: those that the workspace had when this agent first started there, and those that a person
//! has since approved. The gateway uses the person's credentials for no other.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::config::{Setting, settings_in, with_settings};
use super::settings::{PersonsGit, config_editor};
use crate::error::{Code, Context, Result};
use crate::files::replace;
use crate::seal::dir::Entry;
use crate::seal::layout::short_name;
use crate::seal::person::Person;
use crate::text::without_credentials;
use crate::wire::Site;

pub struct Remotes<'a> {
    pub person: &'a Person,
    pub site: &'a Site,
}

fn lines<T: serde::de::DeserializeOwned>(file: &Path) -> Vec<T> {
    fs::read_to_string(file)
        .unwrap_or_default()
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

fn append(file: &Path, value: &impl serde::Serialize) -> Result<()> {
    let line = serde_json::to_string(value).context(file.display())? + "\n";
    let opened = File::options().create(true).append(true).open(file);
    opened.and_then(|mut opened| opened.write_all(line.as_bytes())).context(file.display())
}

/// The settings that a person has approved for a repository, whichever agent asked.
pub fn approved(person: &Person, common_dir: &Path) -> Vec<Setting> {
    lines(&approved_file(person, common_dir))
}

fn approved_file(person: &Person, common_dir: &Path) -> PathBuf {
    person.ceiling.seals().join(format!("approved-{}", short_name(common_dir)))
}

fn agents_file(person: &Person) -> PathBuf {
    person.ceiling.seals().join("agents-remotes")
}

/// A repository that an agent has cloned keeps its URL. A later first start in it must not take that for the person's.
pub fn note_as_an_agents(person: &Person, git_dir: &Path, url: &str) -> Result<()> {
    let note = (short_name(git_dir), without_credentials(url));
    if lines(&agents_file(person)).contains(&note) { Ok(()) } else { append(&agents_file(person), &note) }
}

impl Remotes<'_> {
    fn file(&self) -> PathBuf {
        self.site.dir.join("remotes")
    }

    /// At the agent's first start. `named` are the person's own word at this start: remotes' names, or URLs.
    pub fn record(&self, git: &PersonsGit, named: &[String]) -> Result<()> {
        if !self.file().exists() {
            let agents: Vec<(String, String)> = lines(&agents_file(self.person));
            let here = self.site.repository.as_ref().map(|it| short_name(&it.common_dir)).unwrap_or_default();
            let mut urls: BTreeSet<String> = git.remotes().map(|(_, url)| without_credentials(url)).collect();
            urls.retain(|url| !agents.contains(&(here.clone(), url.clone())));
            let text: String =
                urls.iter().map(|url| format!("{}\n", serde_json::Value::from(&**url))).collect();
            replace(&self.file(), text.as_bytes(), 0o600)?;
        }
        for name in named {
            let mut urls: Vec<&str> =
                git.remotes().filter(|(of, _)| of == name).map(|(_, url)| url).collect();
            if urls.is_empty() && !name.contains(['/', ':']) {
                return Err(
                    Code::Invalid.because(format_args!("--remote: the workspace has no remote `{name}`"))
                );
            }
            urls.extend(urls.is_empty().then_some(name.as_str()));
            for url in urls.into_iter().map(without_credentials).filter(|url| !self.all().contains(url)) {
                append(&self.file(), &url)?;
            }
        }
        Ok(())
    }

    /// As they are written, but without credentials.
    pub fn all(&self) -> Vec<String> {
        let approved = self.site.repository.iter().flat_map(|it| approved(self.person, &it.common_dir));
        lines(&self.file()).into_iter().chain(approved.map(|(_, url)| url)).collect()
    }

    /// Gives the workspace's remote `name` this URL, as a person has approved.
    pub fn set(&self, name: &str, url: &str) -> Result<()> {
        let repository =
            self.site.repository.as_ref().ok_or_else(|| Code::Failed.because("there is no repository"))?;
        let setting = (format!("remote.{name}.url"), url.to_owned());
        append(&approved_file(self.person, &repository.common_dir), &setting)?;

        let (git, file) = (config_editor(self.person)?, repository.common_dir.join("config"));
        let Some(Entry::File { content, mode }) = Entry::at(&file) else {
            return Err(Code::Failed.because("the repository's config can't be read"));
        };
        let fetch = (format!("remote.{name}.fetch"), format!("+refs/heads/*:refs/remotes/{name}/*"));
        let is_new = !settings_in(&git, &content)?.iter().any(|(key, _)| *key == fetch.0);
        let settings: Vec<Setting> = [setting].into_iter().chain(is_new.then_some(fetch)).collect();
        let content =
            with_settings(&git, &content, &settings.iter().map(|(key, _)| key).collect(), &settings)?;
        Entry::File { content, mode }.put_at(&file).context(file.display())
    }
}
