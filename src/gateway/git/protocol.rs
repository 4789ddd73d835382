//! The few lines of git's push protocol that come before the pack, and the report that answers them.

use std::collections::HashSet;
use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Context, Result};
use crate::gateway::done::Report;

const MAX_REFS: usize = 5000;
const MAX_OPTIONS: usize = 100;
const FLUSH: &[u8] = b"0000";

/// One ref to move. An id of all zeros is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Debug, Default)]
pub struct Commands {
    pub refs: Vec<Command>,
    pub options: Vec<String>,
    capabilities: Vec<String>,
}

fn malformed(why: impl std::fmt::Display) -> crate::error::Error {
    Code::Invalid.because(format_args!("not a push that the gateway can read: {why}"))
}

/// Each line up to the next flush.
fn read_lines(from: &mut impl Read, most: usize) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    loop {
        let mut head = [0; 4];
        from.read_exact(&mut head).map_err(malformed)?;
        if head == FLUSH {
            return Ok(lines);
        }
        if lines.len() == most {
            return Err(Code::Limit
                .because(format_args!("a push is limited to {MAX_REFS} refs and {MAX_OPTIONS} options")));
        }
        let length =
            str::from_utf8(&head).ok().and_then(|hex| usize::from_str_radix(hex, 16).ok()?.checked_sub(4));
        let mut line =
            vec![0; length.filter(|&length| length < 4096).ok_or_else(|| malformed("a line's length"))?];
        from.read_exact(&mut line).map_err(malformed)?;
        lines.push(
            String::from_utf8(line).or_code(Code::Invalid, "a ref's name")?.trim_end_matches('\n').into(),
        );
    }
}

impl Command {
    /// A name goes into a refspec and an id onto a command line, so neither may be anything more.
    pub fn new(name: &str, old: Option<&str>, new: Option<&str>) -> Result<Self> {
        let is_an_id = |id: &str| {
            matches!(id.len(), 40 | 64) && id.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
        };
        if !old.into_iter().chain(new).all(is_an_id) {
            return Err(malformed("an object's id"));
        }
        if !name.starts_with("refs/") || gix_validate::reference::name(name.into()).is_err() {
            return Err(malformed(format_args!("`{name}` is no ref's name")));
        }
        Ok(Self { name: name.into(), old: old.map(String::from), new: new.map(String::from) })
    }
}

fn unless_zero(id: &str) -> Option<&str> {
    id.bytes().any(|digit| digit != b'0').then_some(id)
}

impl Commands {
    /// Leaves `from` at the start of the pack.
    pub fn read(from: &mut impl Read) -> Result<Self> {
        let mut commands = Self::default();
        let mut names = HashSet::new();
        for line in read_lines(from, MAX_REFS)?.iter().filter(|line| !line.starts_with("shallow ")) {
            let (command, capabilities) = line.split_once('\0').unwrap_or((line, ""));
            commands.capabilities.extend(capabilities.split_whitespace().map(String::from));
            let [old, new, name] = *command.splitn(3, ' ').collect::<Vec<_>>() else {
                return Err(malformed(command));
            };
            if !names.insert(name.to_owned()) {
                return Err(malformed("a ref is named twice"));
            }
            commands.refs.push(Command::new(name, unless_zero(old), unless_zero(new))?);
        }
        if commands.has("push-options") {
            commands.options = read_lines(from, MAX_OPTIONS)?;
        }
        if commands.options.iter().any(|option| option.contains(['\0', '\n'])) {
            return Err(malformed("a push option has a line break or a NUL in it"));
        }
        Ok(commands)
    }

    fn has(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|offered| offered == capability)
    }

    pub fn refuse_all(&self, said: String, why: &str) -> Report {
        Report { said, refused: self.refs.iter().map(|command| (command.name.clone(), why.into())).collect() }
    }

    pub fn answer(&self, report: &Report) -> Vec<u8> {
        // Before a large push, git tries an empty one.
        if self.refs.is_empty() {
            return Vec::new();
        }
        let status = |command: &Command| match report.refused.get(&command.name) {
            Some(why) => {
                format!("ng {} {}\n", command.name, crate::text::shorten(&why.replace('\n', " "), 500))
            }
            None => format!("ok {}\n", command.name),
        };
        let lines = ["unpack ok\n".into()].into_iter().chain(self.refs.iter().map(status));
        let statuses: Vec<u8> =
            lines.flat_map(|line| packet(&[line.as_bytes()])).chain(FLUSH.iter().copied()).collect();
        if !self.has("side-band-64k") {
            return statuses;
        }
        let on_band = |band: u8, bytes: &[u8]| {
            bytes.chunks(60_000).flat_map(|chunk| packet(&[&[band], chunk])).collect::<Vec<u8>>()
        };
        [on_band(2, report.said.as_bytes()), on_band(1, &statuses), FLUSH.into()].concat()
    }
}

fn packet(parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [format!("{:04x}", body.len() + 4).into_bytes(), body].concat()
}

pub fn advertisement(refs: &[u8]) -> Vec<u8> {
    [&packet(&[b"# service=git-receive-pack\n"]), FLUSH, refs].concat()
}
