//! The person whom an agent is sealed off from: their variables, their home and their programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::rules::{Login, RULES, is_listed};
use super::written::Written;
use crate::config::Home;
use crate::environment::Environment;
use crate::error::{Code, Context, Result};

/// What `execvp` searches when PATH is not set.
const DEFAULT_PATH: &str = "/usr/local/bin:/bin:/usr/bin";

#[derive(Clone)]
pub struct Person {
    pub environment: Environment,
    /// With its links resolved.
    pub home: PathBuf,
    pub ceiling: Home,
    pub written: Written,
    /// Each default directory that a variable of theirs replaces, and with what.
    pub(super) moved: Vec<(&'static str, PathBuf)>,
}

impl Person {
    pub fn new(ceiling: &Home, environment: Environment) -> Result<Self> {
        let home = environment
            .home()
            .canonicalize()
            .or_code(Code::BadConfig, "a seal needs HOME to name a directory")?;
        let written = Written::read(ceiling, home.clone())?;
        let mut person = Self { environment, home, ceiling: ceiling.clone(), written, moved: Vec::new() };
        for (&variable, &default) in &RULES.home.moved {
            // Go takes a list, and installs into the first.
            let first = person.environment.get(variable).and_then(|list| std::env::split_paths(list).next());
            let dir = first.filter(|dir| dir.is_absolute()).map(|dir| person.in_home(&dir));
            person.moved.extend(dir.filter(|dir| !person.home.starts_with(dir)).map(|dir| (default, dir)));
        }
        person.moved.sort_by_key(|(default, _)| std::cmp::Reverse(default.len()));
        Ok(person)
    }

    /// Spells a path in the home by where the home really is.
    pub fn in_home(&self, path: &Path) -> PathBuf {
        let rest = path.strip_prefix("~").or_else(|_| path.strip_prefix(self.environment.home()));
        rest.map_or(path.into(), |rest| self.home.join(rest)).components().collect()
    }

    /// What a path of the tables stands for. A variable may hold a list, or not be set.
    pub fn paths(&self, rule: &str) -> Vec<PathBuf> {
        let joined = |dir: &Path, rest: &str| self.in_home(&dir.join(rest.trim_start_matches('/')));
        if let Some(rule) = rule.strip_prefix('$') {
            let (variable, rest) = rule.split_once('/').unwrap_or((rule, ""));
            let dirs = self.environment.get(variable).into_iter().flat_map(std::env::split_paths);
            return dirs.filter(|dir| dir.is_absolute()).map(|dir| joined(&dir, rest)).collect();
        }
        let moved = self.moved.iter().find_map(|(default, dir)| {
            let rest = rule.strip_prefix(default).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some(joined(dir, rest))
        });
        let path = moved.unwrap_or_else(|| self.in_home(rule.as_ref()));
        if rule.contains('*') { crate::files::matching(&path) } else { vec![path] }
    }

    /// Those of `rules` that exist.
    pub fn existing<'a>(&self, rules: impl IntoIterator<Item = &'a &'static str>) -> Vec<PathBuf> {
        rules.into_iter().flat_map(|rule| self.paths(rule)).filter(|path| path.exists()).collect()
    }

    pub fn is_signed_in(&self, login: &Login) -> bool {
        let mut names = self.environment.iter().filter_map(|(name, _)| name.to_str());
        names.any(|name| is_listed(&login.variables, name)) || !self.existing(&login.paths).is_empty()
    }

    pub fn name(&self) -> String {
        self.environment
            .text("USER")
            .map_or_else(|| format!("uid {}", rustix::process::geteuid().as_raw()), String::from)
    }

    /// For a file of theirs that is left unread.
    pub fn distrust(&self, file: &Path) -> crate::error::Error {
        Code::Forbidden.because(format_args!(
            "{} lies where an agent could write, so it isn't used; a person who has checked it takes its directory out of {}",
            file.display(),
            self.written.file.display()
        ))
    }

    pub fn search_path(&self) -> &OsStr {
        self.environment.get("PATH").unwrap_or(DEFAULT_PATH.as_ref())
    }

    pub fn program(&self, name: &str) -> Result<PathBuf> {
        let found = match name.contains('/') {
            true => Some(self.in_home(name.as_ref())).filter(|path| !self.written.taints(path)),
            false => self.written.program(name, self.search_path()),
        };
        found.ok_or_else(|| {
            Code::NotFound.because(format_args!(
                "{name} is not on the person's PATH, outside what an agent could write"
            ))
        })
    }

    /// Their variables for a program of the trusted side's: none leads to what an agent could have written.
    pub fn trusted_variables(&self) -> impl Iterator<Item = (std::ffi::OsString, std::ffi::OsString)> {
        self.environment.iter().filter_map(|(name, value)| {
            let text = value.to_string_lossy();
            let is_a_search = name.as_encoded_bytes().ends_with(b"PATH");
            match () {
                () if is_a_search => Some((name.clone(), self.written.without(value))),
                () if name == "HOME" || !self.written.is_named_in(&text) => {
                    Some((name.clone(), value.clone()))
                }
                () => None,
            }
        })
    }

    /// One of their programs, to run as they would, but far from any workspace.
    pub fn command(&self, name: &str) -> Result<Command> {
        let mut command = Command::new(self.program(name)?);
        command.env_clear().envs(self.trusted_variables()).current_dir("/");
        Ok(command)
    }
}
