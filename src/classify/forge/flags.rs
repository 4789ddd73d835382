//! A command's flags and operands, read as pflag reads them.

use super::table::Flag;
use super::tree::Found;

#[derive(Default)]
pub struct Flags<'a> {
    given: Vec<(Flag, &'a str)>,
    pub operands: Vec<&'a str>,
    /// The place in the arguments where the flags end, so that one added there is read last.
    pub end: usize,
    /// A flag that the table lacks was given, and it may have taken the next word as its value.
    unsure: bool,
}

impl<'a> Flags<'a> {
    pub fn parse(found: &Found<'a>) -> Self {
        let mut flags = Self { end: found.args.len(), ..Self::default() };
        let mut words = found.rest.iter().copied();
        while let Some((at, word)) = words.next() {
            let wants_value = match (word.strip_prefix("--"), word.strip_prefix('-')) {
                (Some(""), _) => {
                    flags.end = at;
                    flags.operands.extend(words.by_ref().map(|(_, operand)| operand));
                    None
                }
                (Some(long), _) => flags.long(found, long),
                (None, Some(letters)) if !letters.is_empty() => flags.short(found, letters),
                _ => {
                    flags.operands.push(word);
                    None
                }
            };
            if let Some(flag) = wants_value {
                match words.next() {
                    Some((_, value)) => flags.given.push((flag, value)),
                    None => flags.end = at,
                }
            }
        }
        flags
    }

    /// Returns the flag if its value is the next word.
    fn long(&mut self, found: &Found, text: &'a str) -> Option<Flag> {
        let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let flag = self.known(found.command.long_flag(name))?;
        if value.is_none() && flag.takes.is_some() {
            return Some(flag);
        }
        self.given.push((flag, value.unwrap_or("true")));
        None
    }

    /// As [`Self::long`], for `-sd`, `-XPUT`, `-X=PUT` or `-sd=false`.
    fn short(&mut self, found: &Found, mut letters: &'a str) -> Option<Flag> {
        while let Some(letter) = letters.chars().next() {
            let (letter, after) = letters.split_at(letter.len_utf8());
            let flag = self.known(found.command.short_flag(letter))?;
            let (value, left) = match after.strip_prefix('=').filter(|value| !value.is_empty()) {
                Some(value) => (value, ""),
                None if flag.takes.is_none() => ("true", after),
                None if after.is_empty() => return Some(flag),
                None => (after, ""),
            };
            self.given.push((flag, value));
            letters = left;
        }
        None
    }

    fn known(&mut self, flag: Option<Flag>) -> Option<Flag> {
        self.unsure |= flag.is_none();
        flag
    }

    pub fn all(&self) -> impl Iterator<Item = (Flag, &'a str)> {
        self.given.iter().copied()
    }

    pub fn values(&self, long: &str) -> impl Iterator<Item = &'a str> {
        self.all().filter(move |(flag, _)| flag.long == long).map(|(_, value)| value)
    }

    /// The last value wins, and an empty one is as good as none.
    pub fn value(&self, long: &str) -> Option<&'a str> {
        self.values(long).last().filter(|value| !value.is_empty())
    }

    /// For a switch that adds to what a command does: true unless it is plainly off.
    pub fn has(&self, long: &str) -> bool {
        self.value(long).is_some() && !self.turns_off(long)
    }

    pub fn turns_off(&self, long: &str) -> bool {
        matches!(self.value(long), Some("0" | "f" | "F" | "false" | "False" | "FALSE"))
    }

    /// For a switch that makes a command harmless: false unless it is plainly on.
    pub fn surely(&self, long: &str) -> bool {
        if self.unsure {
            return false;
        }
        matches!(self.value(long), Some("1" | "t" | "T" | "true" | "True" | "TRUE"))
    }

    pub fn operand(&self) -> Option<&'a str> {
        self.operands.first().copied()
    }
}
