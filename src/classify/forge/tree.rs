//! Finds the command among the arguments as cobra does, which lets any flag stand before or between its words.

use super::Cli;
use super::table::{Command, Kind};

pub struct Found<'a> {
    pub command: Command,
    pub args: &'a [String],
    /// The arguments that aren't the command's words, each with its place in `args`.
    pub rest: Vec<(usize, &'a str)>,
    /// The place in `rest` of the word that would name a subcommand, if the table had it.
    pub stray: Option<usize>,
}

pub fn find(cli: Cli, args: &[String]) -> Found<'_> {
    let mut command = Command::root(cli);
    let mut rest: Vec<(usize, &str)> = args.iter().map(String::as_str).enumerate().collect();
    loop {
        let next = next_word(cli, &command, &rest);
        match next.and_then(|(at, word)| Some((at, command.child(cli, word)?))) {
            Some((at, child)) => {
                rest.remove(at);
                command = child;
            }
            None => return Found { command, args, rest, stray: next.map(|(at, _)| at) },
        }
    }
}

/// A flag that `command` doesn't know as a switch hides the next word, whatever the final command makes of it.
fn next_word<'a>(cli: Cli, command: &Command, rest: &[(usize, &'a str)]) -> Option<(usize, &'a str)> {
    let mut words = rest.iter().map(|&(_, word)| word).enumerate();
    while let Some((at, word)) = words.next() {
        let hides = match word.strip_prefix("--") {
            Some("") => return None,
            Some(long) => command.long_flag(long).is_none_or(|flag| flag.takes.is_some()),
            // gh shows help for `-h` without having such a flag.
            None if word == "-h" => cli == Cli::Gh,
            None if word.starts_with('-') => {
                let flag = word.get(1..).and_then(|letter| command.short_flag(letter));
                word.len() == 2 && flag.is_none_or(|flag| flag.takes.is_some())
            }
            None if word.is_empty() => false,
            None => return Some((at, word)),
        };
        if hides && !word.contains('=') {
            words.next();
        }
    }
    None
}

impl Found<'_> {
    /// The word after a group's name that is none of its commands: an alias, an extension or a mistake.
    pub fn stray_word(&self) -> Option<&str> {
        let &(_, word) = self.rest.get(self.stray?)?;
        matches!(self.command.kind(), Kind::Group).then_some(word)
    }

    /// The command's words.
    pub fn name(&self) -> Vec<String> {
        self.command.path.split_whitespace().chain(self.stray_word()).map(String::from).collect()
    }

    /// Every argument but the command's words.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        let named = if self.stray_word().is_some() { self.stray } else { None };
        self.rest.iter().enumerate().filter(move |&(at, _)| Some(at) != named).map(|(_, &(_, word))| word)
    }

    /// The arguments with the command's words first, so that a pattern can match them.
    pub fn words(&self) -> impl Iterator<Item = String> {
        self.name().into_iter().chain(self.arguments().map(String::from))
    }
}
