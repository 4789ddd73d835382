//! Turns a command's words into effects. It runs nothing, and sees the world only through [`Surroundings`].

pub mod catalogue;
pub mod forge;
pub mod git;
mod http;
pub mod shell;
mod wrappers;

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::catalogue::Tool;
use self::git::{GitCall, GitFacts};
use crate::policy::{Effect, Triggers};
use crate::text;

/// Everything that any classifier may ask.
pub trait World: Surroundings + GitFacts {
    /// The owner's entry for a program, which goes before a built-in one.
    fn own_tool(&self, name: &str) -> Option<Tool>;
}

/// One command, as the classifier for its program read it.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "one is made for a command, and none is stored")]
pub enum Call {
    Git(GitCall),
    Forge(forge::Call),
    Other(Reading),
}

/// `name` is the program's, without a directory. Every door comes through here.
pub fn classify(name: &str, args: &[OsString], world: &dyn World) -> Call {
    if name == "git" {
        return Call::Git(git_call(args, world));
    }
    if let Some(subcommand) = name.strip_prefix("git-") {
        return Call::Git(git_call(&[&[subcommand.into()], args].concat(), world));
    }
    let args = text::lossy(args);
    if let Some(cli) = forge::Cli::named(name) {
        return Call::Forge(forge::classify(cli, &args, world));
    }
    Call::Other(match world.own_tool(name) {
        Some(tool) => tool.classify(name, &args, world),
        None => built_in(name, &args, world),
    })
}

fn git_call(args: &[OsString], world: &dyn World) -> GitCall {
    let mut call = git::resolve(args, world);
    if let git::Kind::Push(push) = &mut call.kind {
        push.learn_triggers(world);
    }
    call
}

/// Reads a command by its entry in the catalogue, and then by the code for what an entry can't say.
pub fn built_in(name: &str, args: &[String], around: &dyn Surroundings) -> Reading {
    let tool = catalogue::builtin(name);
    let mut reading = match &tool {
        Some(tool) => tool.classify(name, args, around),
        None => Reading { words: [&[name.to_owned()], args].concat(), ..Reading::default() },
    };
    match (name, &tool) {
        ("curl", Some(tool)) => http::curl(&mut reading, tool, args, around),
        ("wget", Some(tool)) => http::wget(&mut reading, &tool.arguments(args), around),
        ("http" | "https" | "xh" | "xhs", Some(tool)) => {
            http::httpie(&mut reading, &tool.arguments(args), around)
        }
        ("xargs", Some(tool)) => wrappers::xargs(&mut reading, tool, args),
        ("parallel", Some(_)) => wrappers::parallel(&mut reading),
        ("cargo", Some(_)) => wrappers::cargo_alias(&mut reading, around),
        ("find" | "gfind", _) => wrappers::find(&mut reading, args),
        ("node" | "nodejs", _) => wrappers::node(&mut reading, args),
        _ if wrappers::is_python(name) => wrappers::python(&mut reading, args),
        _ => {}
    }
    reading
}

impl Call {
    pub fn reading(&self) -> Reading {
        match self {
            Self::Git(call) => call.reading(),
            Self::Forge(call) => call.reading.clone(),
            Self::Other(reading) => reading.clone(),
        }
    }
}

/// What a classifier may ask about the place where a command would run.
pub trait Surroundings {
    /// A variable of the command's environment.
    fn var(&self, name: &str) -> Option<String>;

    /// A regular file, by a path from the command's directory; `-` is its standard input.
    /// `None` if it can't be read, or isn't known yet.
    fn read(&self, path: &str) -> Option<Vec<u8>>;

    /// The names of the directories in a directory.
    fn directories(&self, _path: &str) -> Vec<String> {
        Vec::new()
    }

    /// Whether a path that [`Self::read`] gave nothing for may still give the command something, as a pipe does.
    fn is_a_stream(&self, path: &str) -> bool {
        path.starts_with("/dev/fd/") || path.starts_with("/proc/")
    }

    fn triggers(&self) -> &Triggers;
}

/// What one command would do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The program's name and its arguments, with global options and aliases resolved.
    pub words: Vec<String>,
    /// Empty for an ordinary command. The gate copies `words` into each.
    pub effects: Vec<Effect>,
    /// Files that it reads although no argument names them, and `-` if it is told to read standard input.
    pub inputs: Vec<String>,
    /// Other commands that it would run.
    pub runs: Vec<Nested>,
    /// Where and how it runs them.
    pub setting: Setting,
}

/// What a command changes for the commands that it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    pub route: Route,
    /// Their directory, from this command's own.
    pub chdir: Option<String>,
    /// Variables that it sets, or with `None` removes.
    pub vars: Vec<(String, Option<String>)>,
    /// They run in a container, where `sudo` changes nothing on this machine.
    pub container: bool,
}

/// How a command finds the programs that it runs, from the most likely to meet a shim to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// On the same PATH, as `timeout` does.
    #[default]
    Same,
    /// With a directory of its own ahead of the shims, as `npm run` and `bundle exec` do.
    Prefixed,
    /// On this machine but not by our PATH, as `sudo`, `npx` and `python -m` do.
    Unshimmed,
    /// On another machine or in a container, as `ssh` and `docker exec` do.
    Remote,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Nested {
    Argv(Vec<String>),
    /// A line for a shell.
    Line(String),
}
