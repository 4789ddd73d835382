//! The tables in `policy/forge`, scanned in place so that an ordinary command pays for no parsing.

use super::Cli;
use crate::policy::ActionType;

/// A table's lines, without its comments.
pub fn lines(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// A line's columns. One that the line leaves out is empty.
pub fn columns<const N: usize>(line: &'static str) -> [&'static str; N] {
    let mut cells = line.split("  ").map(str::trim).filter(|cell| !cell.is_empty());
    std::array::from_fn(|_| cells.next().unwrap_or_default())
}

/// A misspelt type holds the command.
pub fn action_type(cell: &str) -> ActionType {
    cell.parse().unwrap_or(ActionType::Unknown)
}

#[derive(Clone, Copy, Debug)]
pub struct Command {
    /// Its words, with no synonyms: `pr create`. Empty for the program itself.
    pub path: &'static str,
    kind: &'static str,
    flags: &'static str,
}

pub enum Kind {
    Group,
    Extension,
    Does(ActionType),
}

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    pub long: &'static str,
    short: Option<&'static str>,
    /// What its value is, in the table's terms. `None` for a switch.
    pub takes: Option<&'static str>,
}

impl Command {
    pub fn root(cli: Cli) -> Self {
        Self { path: "", kind: "group", flags: if cli == Cli::Gh { "version" } else { "v/version" } }
    }

    pub fn child(&self, cli: Cli, word: &str) -> Option<Self> {
        let table = match cli {
            Cli::Gh => include_str!("../../../policy/forge/gh.txt"),
            Cli::Glab => include_str!("../../../policy/forge/glab.txt"),
        };
        lines(table).filter(|line| line.starts_with(self.path)).find_map(|line| {
            let [spellings] = columns(line);
            let (parent, names) = spellings.rsplit_once(' ').unwrap_or(("", spellings));
            if parent != self.path || !names.split(',').any(|name| name == word) {
                return None;
            }
            let [_, kind, flags] = columns(line);
            Some(Self { path: spellings.split(',').next().unwrap_or_default(), kind, flags })
        })
    }

    pub fn kind(&self) -> Kind {
        match self.kind {
            "group" => Kind::Group,
            "extension" => Kind::Extension,
            action => Kind::Does(action_type(action)),
        }
    }

    pub fn long_flag(&self, name: &str) -> Option<Flag> {
        self.flags().find(|flag| flag.long == name)
    }

    pub fn short_flag(&self, letter: &str) -> Option<Flag> {
        self.flags().find(|flag| flag.short == Some(letter))
    }

    /// Help comes last, because a few commands give `-h` another meaning.
    fn flags(&self) -> impl Iterator<Item = Flag> {
        self.flags.split_whitespace().chain(["h/help"]).map(|entry| {
            let (names, takes) = entry.split_once('=').map_or((entry, None), |(names, is)| (names, Some(is)));
            let (short, long) =
                names.split_once('/').map_or((None, names), |(short, long)| (Some(short), long));
            Flag { long, short, takes }
        })
    }
}
