//! The person's git settings, as their git has them in the workspace, less all that an agent could have written.

use std::path::PathBuf;
use std::process::{Child, Stdio};

use super::ledger::Ledgers;
use crate::error::{Context, Result};
use crate::repo::{Git, GitConfig};
use crate::seal::dir::Entry;
use crate::seal::person::Person;
use crate::wire::Site;

/// The name under which git is given the repository's config.
const STANDARD_INPUT: &str = "/dev/stdin";

#[derive(Clone, Default)]
pub struct PersonsGit {
    pub config: GitConfig,
    /// Every file of theirs that git read, whoever could have written it.
    pub files: Vec<PathBuf>,
    /// Those that are left out of `config`.
    pub distrusted: Vec<PathBuf>,
    /// Every setting in `files`.
    pub(super) all: GitConfig,
}

/// A git that is still listing them.
pub struct Reading(Option<Child>);

/// A git that reads no repository and no config of its own accord.
pub(super) fn config_editor(person: &Person) -> Result<Git> {
    Ok(Git { cwd: Some("/".into()), ..Git::isolated(person.program("git")?) }
        .within(crate::repo::Limits::FOR_A_LOOK))
}

impl Reading {
    pub fn start(person: &Person, site: &Site) -> Result<Self> {
        let Ok(mut git) = person.command("git") else { return Ok(Self(None)) };
        let config =
            site.repository.as_ref().and_then(|it| Ledgers::persons(person, &it.common_dir.join("config")));
        let config =
            crate::memory_file::holding(config.as_ref().and_then(Entry::content).unwrap_or_default())?;
        // Only so that `includeIf` can tell which repository this is. What git reads there is dropped.
        git.env_remove("GIT_DIR")
            .env_remove("GIT_CONFIG")
            .envs(site.repository.iter().map(|it| ("GIT_DIR", &it.git_dir)));
        git.args([
            "-c",
            &format!("include.path={STANDARD_INPUT}"),
            "config",
            "--list",
            "--show-scope",
            "--show-origin",
            "-z",
        ]);
        let started = git.stdin(config).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        started.map(|git| Self(Some(git))).context("can't run git")
    }

    /// If git can't read its config, the agent's git will say so.
    pub fn finish(self, person: &Person) -> Result<PersonsGit> {
        let listed =
            self.0.map(|git| crate::deadline::output_within(git, std::time::Duration::from_secs(10)));
        let listed = listed.transpose().context("can't read git's config")?.unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        let (mut fields, mut git) = (listed.split('\0'), PersonsGit::default());
        while let (Some(scope), Some(origin), Some(entry)) = (fields.next(), fields.next(), fields.next()) {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            if matches!(scope, "local" | "worktree") || value == STANDARD_INPUT {
                continue;
            }
            let file = origin.strip_prefix("file:").filter(|file| *file != STANDARD_INPUT).map(PathBuf::from);
            if let Some(file) = file.as_ref().filter(|file| !git.files.contains(file)) {
                git.distrusted.extend(person.written.taints(file).then(|| file.clone()));
                git.files.push(file.clone());
            }
            git.all.push(key, value);
            let is_a_url = key.ends_with("url") || key.ends_with("insteadof") || key.starts_with("safe.");
            if !file.is_some_and(|file| git.distrusted.contains(&file))
                && (is_a_url || !person.written.is_named_in(value))
            {
                git.config.push(key, value);
            }
        }
        Ok(git)
    }
}

impl PersonsGit {
    pub fn read(person: &Person, site: &Site) -> Result<Self> {
        Reading::start(person, site)?.finish(person)
    }

    pub fn signs(&self) -> bool {
        let is_on = |key: &&str| self.config.flag(key) == Some(true);
        self.config.get("user.signingkey").is_some() || ["commit.gpgsign", "tag.gpgsign"].iter().any(is_on)
    }

    /// Each remote's and each submodule's name, with a URL of its as it is written.
    pub fn remotes(&self) -> impl Iterator<Item = (&str, &str)> {
        let keys = [("remote", "url"), ("remote", "pushurl"), ("submodule", "url")];
        keys.into_iter().flat_map(|(section, variable)| self.config.each(section, variable))
    }

    /// Their git with these settings and no others, in no repository. It asks nobody anything.
    pub fn git(&self, person: &Person) -> Result<Git> {
        let mut git = Git { cwd: Some("/".into()), ..Git::isolated(person.program("git")?) };
        let own = |name: &std::ffi::OsStr| {
            let name = name.to_string_lossy();
            name.starts_with("GIT_")
                && !["GIT_ASKPASS", "GIT_SSL", "GIT_SSH"].iter().any(|kept| name.starts_with(kept))
        };
        git.vars.extend(
            person
                .trusted_variables()
                .filter(|(name, _)| !own(name))
                .map(|(name, value)| (name, Some(value))),
        );
        let settings =
            self.config.entries().filter(|(key, _)| !key.starts_with("include") && *key != "core.askpass");
        Ok(git.with_configs(settings).without_prompts())
    }
}
