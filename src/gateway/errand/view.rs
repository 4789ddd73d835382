//! What the trusted side may see of the place where an agent's command would run. A link of the agent's leads it to
//! nothing that the agent can't see itself.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::binding::Whereabouts;
use crate::classify::catalogue::Tool;
use crate::classify::git::GitFacts;
use crate::classify::shell::{Place, Stage};
use crate::classify::{Route, Surroundings, World};
use crate::config::Settings;
use crate::policy::Triggers;
use crate::repo::Git;
use crate::seal::rules::logins;
use crate::seal::{Person, open_without_links};
use crate::wire::{MAX_BODY, Site};

#[derive(Clone)]
pub struct View<'a> {
    pub person: &'a Person,
    pub site: &'a Site,
    pub settings: &'a Settings,
    /// Runs in a seal.
    pub git: &'a Git,
    pub cwd: PathBuf,
    pub variables: Rc<BTreeMap<String, String>>,
    pub input: &'a [u8],
}

impl View<'_> {
    fn tmp(&self) -> PathBuf {
        self.site.slot.join("tmp")
    }

    /// Whether the agent and the person have the same file at `path`, which has its links resolved.
    pub fn is_shared(&self, path: &Path) -> bool {
        crate::seal::site::is_opened(self.person, self.site, path)
    }

    /// Whether a link that the agent can change leads from `path` to something that it could neither see nor read.
    pub fn is_led_outside(&self, path: &Path) -> bool {
        let mut steps = crate::seal::trace(path);
        let end = steps.pop().unwrap_or_default();
        // As a virtual environment's `python` does.
        let is_a_program =
            end.starts_with("/usr") && end.is_file() && end.parent().is_some_and(|dir| dir.ends_with("bin"));
        let is_steered = steps.iter().any(|link| self.site.can_write(link));
        is_steered
            && (!self.is_shared(&end) && !is_a_program || steps.iter().any(|link| link.starts_with("/proc")))
    }

    /// Where a path inside the seal lies outside, if it is in the agent's own `/tmp`.
    pub fn in_own_tmp(&self, path: &Path) -> Option<PathBuf> {
        let rest = path
            .strip_prefix("/tmp")
            .ok()
            .filter(|rest| !self.is_shared(path) && rest.iter().next().is_some())?;
        self.tmp().join(rest).canonicalize().ok().filter(|real| real.starts_with(self.tmp()))
    }

    /// A tool's settings say what a deploy is aimed at. Only named settings are ever taken from them.
    fn in_a_login(&self, path: &Path) -> Option<File> {
        let path = self.person.written.resolve(path, &[])?;
        let mut logins = self.person.existing(logins().flat_map(|login| &login.paths)).into_iter();
        logins
            .any(|login| login.canonicalize().is_ok_and(|login| path.starts_with(login)))
            .then(|| open_without_links(&path))?
    }
}

impl Whereabouts for View<'_> {
    fn directory(&self) -> PathBuf {
        self.cwd.clone()
    }

    fn git(&self) -> Git {
        Git { cwd: Some(self.cwd.clone()), ..self.git.clone() }
    }

    fn locate(&self, name: &str) -> Option<PathBuf> {
        let path = self.cwd.join(name);
        self.in_own_tmp(&path).or_else(|| path.canonicalize().ok().filter(|real| self.is_shared(real)))
    }

    fn open_stream(&self, name: &str) -> Option<File> {
        (crate::binding::descriptor_named(name) == Some(0))
            .then(|| crate::memory_file::holding(self.input).ok())?
    }

    fn open_file(&self, path: &Path) -> Option<File> {
        let real =
            path.canonicalize().ok().filter(|real| self.is_shared(real) || real.starts_with(self.tmp()))?;
        open_without_links(&real)
    }

    fn is_the_agents(&self, _: &Path, _: bool) -> bool {
        true
    }
}

impl Surroundings for View<'_> {
    /// The value of a variable that holds a credential is in no fact.
    fn var(&self, name: &str) -> Option<String> {
        let of_the_person = || {
            self.person
                .environment
                .text(name)
                .map(|value| crate::seal::Scrubber::default().variable(name, value))
        };
        self.variables.get(name).cloned().or_else(of_the_person)
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        let named = || self.open_file(&self.locate(name)?);
        let file = self.open_stream(name).or_else(named).or_else(|| self.in_a_login(&self.cwd.join(name)))?;
        let mut bytes = Vec::new();
        file.take(MAX_BODY as u64).read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    fn directories(&self, name: &str) -> Vec<String> {
        let entries = self
            .locate(name)
            .into_iter()
            .flat_map(|dir| crate::files::entries(&dir))
            .filter(|path| path.is_dir());
        let mut names: Vec<String> =
            entries.filter_map(|path| Some(path.file_name()?.to_str()?.into())).collect();
        names.sort();
        names
    }

    fn triggers(&self) -> &Triggers {
        &self.settings.triggers
    }
}

/// A git command inside another is read by its words alone. The person is shown those.
impl GitFacts for View<'_> {
    fn alias(&self, _: &[OsString], _: &str) -> Option<String> {
        None
    }

    fn has_command(&self, _: &str) -> bool {
        false
    }

    fn correction(&self, _: &[OsString], _: &str) -> Option<String> {
        None
    }

    fn pull_rebases(&self, _: &[OsString]) -> bool {
        false
    }

    fn is_upstream(&self, _: &[OsString], _: &[String]) -> bool {
        false
    }
}

impl World for View<'_> {
    fn own_tool(&self, name: &str) -> Option<Tool> {
        self.settings.tools.iter().find(|tool| tool.names.iter().any(|own| own == name)).cloned()
    }
}

impl Stage for View<'_> {
    fn directory(&self) -> PathBuf {
        self.cwd.clone()
    }

    fn var(&self, name: &str) -> Option<String> {
        Surroundings::var(self, name)
    }

    fn world(&self, place: &Place) -> Box<dyn World + '_> {
        let cwd = if place.route == Route::Remote { "/nonexistent".into() } else { place.cwd.to_path_buf() };
        let variables =
            self.variables.iter().chain(place.vars.iter()).map(|(name, value)| (name.clone(), value.clone()));
        Box::new(Self { cwd, variables: Rc::new(variables.collect()), ..self.clone() })
    }
}
