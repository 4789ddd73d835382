//! What is known about one gh or glab command once its words are read.

use super::cli::Cli;
use crate::classify::{Reading, Surroundings};
use crate::policy::{ActionType, Change, Effect};

/// One invocation: its effects, and where to find the facts that an approval binds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    pub cli: Cli,
    pub reading: Reading,
    /// The `git push` that the command runs, which will meet the git shim.
    pub pushes_with_git: Option<NestedPush>,
    /// The arguments that an alias expanded to.
    pub expanded: Option<Vec<String>>,
    /// The command's words, if the last of them is in neither our table nor the user's aliases.
    pub unlisted: Option<Vec<String>>,
    /// The repository, if the command or its environment names one.
    pub repository: Option<String>,
    /// Set for an `api` call, which is best asked about through `api` too.
    pub endpoint: Option<Endpoint>,
    pub subject: Subject,
    /// What happens to the subject's own branch on the forge.
    pub branch_change: Option<Change>,
    /// A merge by this call is done or refused at once, and never left to happen later.
    pub merges_at_once: bool,
    pub pin: Option<Pin>,
}

/// `None` stands for the tool's own choice: its usual remote, the current branch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NestedPush {
    pub remote: Option<String>,
    pub branch: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Endpoint {
    /// The path or URL of the repository, as `api` takes it: `repos/acme/app`.
    pub repository: String,
    pub hostname: Option<String>,
}

/// The pull request that a call is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Subject {
    #[default]
    None,
    /// One to be opened from this branch, or else from the current one.
    New(Option<String>),
    /// The one with this number, URL or branch, or else the current branch's.
    Existing(Option<String>),
    /// More than one, as in `glab mr reopen 5 6`.
    Several,
}

/// How to make the forge refuse a merge of any other head.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    /// The argument that pins, up to the commit's id.
    pub prefix: &'static str,
    /// The place in the expanded arguments where it is read as a flag, and as the last one.
    pub at: usize,
    /// The commit that the agent pinned by itself.
    pub given: Option<String>,
}

impl Call {
    pub(super) fn add(&mut self, action_type: ActionType, summary: impl Into<String>) {
        self.reading.effects.push(Effect::new(action_type, summary));
    }

    pub(super) fn add_unknown(&mut self, command: &[String]) {
        self.add(ActionType::Unknown, format!("run `{} {}`", self.cli.name(), command.join(" ")));
    }

    /// Notes that the command reads `path`, and returns the name by which [`Surroundings`] knows it.
    pub(super) fn note_input<'a>(&mut self, path: &'a str) -> &'a str {
        let stdin = matches!(path, "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0");
        let name = if stdin { "-" } else { path };
        if !self.reading.inputs.iter().any(|input| input == name) {
            self.reading.inputs.push(name.into());
        }
        name
    }

    /// A file that the command sends. If we can't read it, neither can the tool, unless it is a pipe.
    pub(super) fn read(&mut self, path: &str, around: &dyn Surroundings) -> Option<Vec<u8>> {
        let name = self.note_input(path);
        let content = around.read(name);
        if content.is_none() && around.is_a_stream(name) {
            self.add(
                ActionType::Unknown,
                format!("send text from the pipe {name}, which can't be read first"),
            );
        }
        content
    }
}
