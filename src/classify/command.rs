//! Hands a command to the classifier for its program.

use std::ffi::OsString;

use super::catalogue::{self, Tool};
use super::git::{self, GitCall, GitFacts};
use super::reading::Reading;
use super::surroundings::Surroundings;
use super::{forge, http, wrappers};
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
