//! Tells the harmless changes to a repository's config from the rest. The real git reads and edits each text, so
//! nothing hangs on our reading it as git does.

use std::collections::BTreeSet;
use std::path::Path;

use crate::error::{Context, Result};
use crate::repo::{Git, GitConfig, config_section};
use crate::seal::rules::{RULES, is_listed};

/// A key as git lists it, and a value.
pub type Setting = (String, String);

pub fn settings_in(git: &Git, text: &[u8]) -> Result<Vec<Setting>> {
    Ok(GitConfig::of_text(git, text)?.entries().map(|(key, value)| (key.into(), value.into())).collect())
}

fn values<'a>(settings: &'a [Setting], wanted: &'a str) -> impl Iterator<Item = &'a String> {
    settings.iter().filter(move |(key, _)| key == wanted).map(|(_, value)| value)
}

/// `text`, in which `keys` have just the values that they have in `settings`.
pub fn with_settings(
    git: &Git,
    text: &[u8],
    keys: &BTreeSet<&String>,
    settings: &[Setting],
) -> Result<Vec<u8>> {
    let file = tempfile::NamedTempFile::new().context("can't edit a git config")?;
    std::fs::write(&file, text).context("can't edit a git config")?;
    let present: BTreeSet<String> = settings_in(git, text)?.into_iter().map(|(key, _)| key).collect();
    for key in keys.iter().filter(|key| present.contains(**key)) {
        git.bytes(&[
            "config".as_ref(),
            "--file".as_ref(),
            file.path(),
            "--unset-all".as_ref(),
            "--".as_ref(),
            key.as_ref(),
        ])?;
    }
    let mut text = std::fs::read(&file).context("can't edit a git config")?;
    text.extend(text.last().filter(|&&last| last != b'\n').map(|_| *b"\n\n").into_iter().flatten());
    for (key, value) in settings.iter().filter(|(key, _)| keys.contains(key)) {
        let (place, variable) = key.rsplit_once('.').unwrap_or_default();
        let (name, subsection) =
            place.split_once('.').map_or((place, None), |(name, rest)| (name, Some(rest)));
        text.extend(config_section(name, subsection, &[(variable, value)]).bytes());
    }
    Ok(text)
}

/// A URL that leads to a server by git's own protocols, and so to no program or repository on this machine.
pub fn is_on_a_server(url: &str) -> bool {
    let is_an_option = |host: &str| host.is_empty() || host.starts_with('-');
    crate::endpoint::Endpoint::of(url).is_some_and(|endpoint| {
        !is_an_option(endpoint.name()) && !url.contains("//-") && !url.starts_with('-')
    })
}

/// What is known of the repository whose config has changed.
pub struct Change<'a> {
    pub before: &'a [Setting],
    pub after: &'a [Setting],
    /// The agent made it, so no remote of the person's is changed.
    pub is_new: bool,
    /// Whether a path, which starts at the git directory, is one that is swept too.
    pub is_swept: &'a dyn Fn(&Path) -> bool,
    pub is_a_submodule: bool,
    pub approved: &'a [Setting],
}

impl Change<'_> {
    /// The keys whose values differ: those that reach the person, and those that don't.
    pub fn sorted(&self) -> (BTreeSet<&String>, BTreeSet<&String>) {
        let mut lists = std::collections::BTreeMap::<&String, [Vec<&String>; 2]>::new();
        for (side, settings) in [self.before, self.after].into_iter().enumerate() {
            for (key, value) in settings {
                lists.entry(key).or_default().get_mut(side).into_iter().for_each(|list| list.push(value));
            }
        }
        let (mut harmless, mut others) = (BTreeSet::new(), BTreeSet::new());
        for (key, [before, after]) in lists.into_iter().filter(|(_, [before, after])| before != after) {
            let is_harmless = match after.as_slice() {
                [] => self.may_go(key) && !self.is_of_a_removed_remote(key),
                _ => after
                    .iter()
                    .all(|value| self.is_harmless(key, value) || before.contains(value) && self.may_go(key)),
            };
            if is_harmless {
                harmless.insert(key)
            } else {
                others.insert(key)
            };
        }
        (harmless, others)
    }

    /// Of two settings the later counts, so the person's must also keep their order.
    pub fn keeps_the_order(&self, harmless: &BTreeSet<&String>) -> bool {
        let fixed = |(key, _): &&Setting| !harmless.contains(key) && !self.may_go(key);
        self.before.iter().filter(fixed).eq(self.after.iter().filter(fixed))
    }

    /// The person keeps that whole.
    fn is_of_a_removed_remote(&self, key: &str) -> bool {
        let url = format!("{}.url", key.rsplit_once('.').unwrap_or_default().0);
        is_listed(&["remote.*.url"], &url) && !self.is_new && values(self.after, &url).next().is_none()
    }

    fn may_go(&self, key: &str) -> bool {
        let rules = &RULES.git;
        is_listed(&rules.harmless, key)
            || is_listed(&rules.tracking, key)
            || is_listed(&["submodule.*.url"], key)
            // With no URL, git takes a remote's name for a path.
            || self.is_new && is_listed(&["remote.*.url"], key)
    }

    fn is_harmless(&self, key: &str, value: &str) -> bool {
        let (section, rest) = key.split_once('.').unwrap_or_default();
        let (subsection, variable) = rest.rsplit_once('.').unwrap_or(("", rest));
        let is_plain = || is_on_a_server(value) || value.starts_with('/') && (self.is_swept)(value.as_ref());
        match (section, variable) {
            // Git passes these on as arguments.
            _ if subsection.starts_with('-') || value.starts_with('-') => false,
            ("remote", "url") => {
                self.is_new && is_plain()
                    || self.is_a_new_name(key, value)
                    || self.approved.iter().any(|it| it.0 == key && it.1 == value)
            }
            ("remote", "mirror") => self.is_new,
            ("remote", _) => is_listed(&RULES.git.harmless, key) && self.has_the_remote(subsection),
            ("submodule", "url") => is_plain() && values(self.before, key).next().is_none(),
            ("core", "worktree") => {
                self.is_a_submodule && !value.contains(".git") && (self.is_swept)(value.as_ref())
            }
            _ if is_listed(&RULES.git.tracking, key) => value == "." || self.has_the_remote(value),
            _ => is_listed(&RULES.git.harmless, key),
        }
    }

    /// As by `git remote rename`.
    fn is_a_new_name(&self, key: &str, url: &str) -> bool {
        let is_a_remotes = |(key, value): &Setting| is_listed(&["remote.*.url"], key) && value == url;
        values(self.before, key).next().is_none() && self.before.iter().any(is_a_remotes)
    }

    fn has_the_remote(&self, name: &str) -> bool {
        let key = format!("remote.{name}.url");
        let mut added = values(self.after, &key).peekable();
        values(self.before, &key).next().is_some()
            || added.peek().is_some() && added.all(|url| self.is_harmless(&key, url))
    }
}
