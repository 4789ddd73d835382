//! The commands that were found in a line, and where each would run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::classify::{Call, Reading, Route, World};

/// Where the line would run.
pub trait Stage {
    fn directory(&self) -> PathBuf;

    /// A variable of the environment that the line starts with.
    fn var(&self, name: &str) -> Option<String>;

    /// What the classifiers see from one command's place.
    fn world(&self, place: &Place) -> Box<dyn World + '_>;
}

/// A command's directory, environment and input, as far as the line tells them.
#[derive(Clone, Debug)]
pub struct Place {
    pub cwd: Rc<Path>,
    /// False after a `cd` to somewhere unknown. `cwd` is then the last place that was known.
    pub cwd_is_known: bool,
    /// What the line has exported.
    pub vars: Rc<BTreeMap<String, String>>,
    pub stdin: Option<Rc<str>>,
    pub route: Route,
    /// The line has touched the variables that attach git's hook.
    pub unhooked: bool,
}

/// One simple command.
#[derive(Clone, Debug)]
pub struct Found {
    /// The program's name, without a directory.
    pub name: String,
    /// A part that only running the line would tell stands as shell text, such as `$BRANCH`.
    pub args: Vec<String>,
    /// The arguments have no such part.
    pub exact: bool,
    /// Called by a path, so not looked for on PATH.
    pub by_path: bool,
    pub place: Place,
    /// The position of the command that runs this one, such as `sudo` or `npx`.
    pub outer: Option<usize>,
    pub call: Call,
    pub reading: Reading,
}

impl Found {
    pub fn os_args(&self) -> Vec<OsString> {
        self.args.iter().map(OsString::from).collect()
    }
}

#[derive(Debug, Default)]
pub struct Survey {
    /// In the order in which they would run. A command comes before those that it runs.
    pub commands: Vec<Found>,
    /// The files that output is redirected to.
    pub written: Vec<PathBuf>,
}
