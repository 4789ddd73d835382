//! The seal in which an approved deploy runs: the workspace, a fresh home and `/tmp`, and its tool's logins.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use super::dir::leaves;
use super::git::PersonsGit;
use super::guarded::{Purpose, Seal, file_ledger};
use super::person::Person;
use crate::config::Home;
use crate::environment::{Environment, Variables, set};
use crate::error::{Context, Result};
use crate::process::Launch;
use crate::wire::Site;

#[derive(Serialize, Deserialize)]
pub struct Deploy {
    pub ceiling: Home,
    pub site: Site,
    pub cwd: PathBuf,
    pub program: PathBuf,
    pub argv: Vec<String>,
    /// The agent's, which the person was shown.
    pub variables: BTreeMap<String, String>,
    pub logins: Vec<String>,
    /// What it names in the agent's `/tmp`, each with where that lies outside.
    pub shown: Vec<(PathBuf, PathBuf)>,
}

impl Deploy {
    /// This process has the person's variables, to which `changes` are made.
    pub fn run(self, changes: Variables) -> Result<ExitStatus> {
        let person = Person::new(&self.ceiling, Environment::of_this_process().with(changes.clone()))?;
        let fresh = tempfile::tempdir_in(&self.site.dir).context("can't make a home for the command")?;
        let lent = [self.site.lent.clone(), self.logins].concat();
        let site = Site { dir: fresh.path().into(), slot: fresh.path().into(), lent, ..self.site };
        let git = PersonsGit::read(&person, &site)?;
        let filed = file_ledger(&person, &site)?;
        let mut seal = Seal::lay_out(&person, &site, &self.cwd, Purpose::Deploy, || Ok(&git))?;
        self.shown.into_iter().for_each(|(at, from)| seal.walls.show(from, at));

        let args: Vec<OsString> = self.argv.iter().skip(1).map(OsString::from).collect();
        let agents = self.variables.into_iter().map(|(name, value)| set(name, value));
        let launch = Launch::new(&self.program, &args).vars(changes).vars(agents);
        let status = seal.run(filed, || Ok(launch), || {});
        // An overlay leaves a directory that its owner can't list.
        leaves(fresh.path());
        status
    }
}
