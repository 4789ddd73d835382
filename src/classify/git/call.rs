//! A git command once it is read, and what the classifier asks of the repository to read it.

use std::ffi::OsString;

use super::push::PushArgs;
use crate::classify::{Nested, Reading};
use crate::policy::{ActionType, Effect, Push};
use crate::text;

/// What the classifier asks of the repository. `globals` are the call's own `-C`, `-c` and so on.
pub trait GitFacts {
    /// The value of the alias that git would run for this word.
    fn alias(&self, globals: &[OsString], word: &str) -> Option<String>;

    /// Whether git has a command by this name: a builtin, or `git-NAME` in its exec-path or on PATH.
    fn has_command(&self, word: &str) -> bool;

    /// The command that autocorrect would run for a word that is neither a command nor an alias.
    fn correction(&self, globals: &[OsString], word: &str) -> Option<String>;

    /// Whether `git pull` rebases when its command line doesn't say.
    fn pull_rebases(&self, globals: &[OsString]) -> bool;

    /// Whether `git pull` with these operands takes only the current branch's upstream.
    fn is_upstream(&self, globals: &[OsString], operands: &[String]) -> bool;
}

/// A git command with its aliases expanded. Running [`Self::argv`] does what was classified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitCall {
    pub globals: Vec<OsString>,
    /// The subcommand and its arguments.
    pub command: Vec<OsString>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Ordinary,
    /// Ordinary in itself, but runs commands that its caller chose: a `!` alias, `rebase --exec`.
    Runs(Vec<Nested>),
    Commit,
    /// Merges these revisions, or the upstream if there are none.
    Merge(Vec<String>),
    /// A pull that merges something other than the upstream: its operands.
    Pull(Vec<String>),
    /// Changes where pushes go, in this config file.
    RemoteChange(ConfigFile),
    Push(PushArgs),
    /// `git subtree push`, a script that ends in a `git push`.
    SubtreePush,
    LfsPush,
    /// Writes to a remote by means that can't be followed. The text says why not.
    BlindPush(&'static str),
    /// The subcommand can't be told. The text says why not.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConfigFile {
    Repository,
    Global,
    System,
    At(String),
}

impl GitCall {
    /// What follows the subcommand.
    pub fn args(&self) -> Vec<String> {
        crate::text::lossy(self.command.get(1..).unwrap_or_default())
    }

    pub fn subcommand(&self) -> &str {
        self.command.first().and_then(|word| word.to_str()).unwrap_or_default()
    }

    pub fn argv(&self) -> Vec<OsString> {
        [&*self.globals, &self.command].concat()
    }

    pub fn words(&self) -> Vec<String> {
        ["git".to_owned()].into_iter().chain(text::lossy(&self.command)).collect()
    }

    /// The effects as far as the words tell. Where a `git push` goes takes the repository to work out.
    pub fn reading(&self) -> Reading {
        let words = self.words();
        let line = || text::quoted(&words);
        let one = |kind, summary| vec![Effect::new(kind, summary)];
        let pushing = |push, summary| vec![Effect::pushing(push, summary)];
        let effects = match &self.kind {
            Kind::Ordinary | Kind::Runs(_) => Vec::new(),
            Kind::Commit => one(ActionType::GitCommit, "make a commit".into()),
            Kind::Merge(what) if what.is_empty() => {
                one(ActionType::GitMerge, "merge the upstream branch".into())
            }
            Kind::Merge(what) | Kind::Pull(what) => {
                one(ActionType::GitMerge, format!("merge {}", what.join(" ")))
            }
            Kind::RemoteChange(_) => pushing(Push::default(), format!("change a remote: {}", line())),
            Kind::LfsPush => pushing(Push::default(), "upload LFS objects".into()),
            Kind::Push(args) => args.effects_by_words(line()),
            Kind::SubtreePush => one(ActionType::GitPush, line()),
            Kind::BlindPush(why) => pushing(Push { doubt: Some((*why).into()), ..Push::default() }, line()),
            Kind::Unknown(why) => one(ActionType::Unknown, format!("run git with {why}")),
        };
        let runs = if let Kind::Runs(runs) = &self.kind { runs.clone() } else { Vec::new() };
        Reading { words, effects, runs, ..Reading::default() }
    }
}
