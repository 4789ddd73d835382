//! The user's aliases. Both tools expand them inside their own process, where no shim would see the result.

use serde_norway::Value;

use super::Cli;
use super::tree::Found;
use crate::classify::Surroundings;

pub enum Expansion {
    Arguments(Vec<String>),
    /// A `!` alias.
    Shell(String),
    Unclear,
}

/// `None` if the command is no alias. The config is read only if it could be one.
pub fn expand(cli: Cli, found: &Found, around: &dyn Surroundings) -> Option<Expansion> {
    let (definition, args): (_, Vec<&str>) = match cli {
        Cli::Gh => (gh_alias(found, around)?, found.arguments().collect()),
        Cli::Glab => {
            let (first, args) = found.args.split_first()?;
            if !found.command.path.is_empty() {
                return shadows_glab_command(found, first, around).then_some(Expansion::Unclear);
            }
            (glab_alias(first, around)?, args.iter().map(String::as_str).collect())
        }
    };
    Some(match definition.strip_prefix('!') {
        Some(line) => Expansion::Shell(line.into()),
        None => substitute(definition, &args).map_or(Expansion::Unclear, Expansion::Arguments),
    })
}

fn gh_alias(found: &Found, around: &dyn Surroundings) -> Option<String> {
    let word = found.stray_word()?;
    // An extension wins over an alias of the same name.
    let data = directory("XDG_DATA_HOME", ".local/share", around).unwrap_or_default();
    let extension = format!("{data}/gh/extensions/gh-{word}/gh-{word}");
    if found.command.path.is_empty() && around.read(&extension).is_some() {
        return None;
    }
    let config = gh_directory(around).and_then(|directory| around.read(&format!("{directory}/config.yml")));
    let config = match config.as_deref() {
        Some(text) if !text.trim_ascii().is_empty() => text,
        _ => b"aliases: {co: pr checkout}",
    };
    definition(serde_norway::from_slice::<Value>(config).ok()?.get("aliases")?, &found.name())
}

fn gh_directory(around: &dyn Surroundings) -> Option<String> {
    set("GH_CONFIG_DIR", around).or_else(|| Some(directory("XDG_CONFIG_HOME", ".config", around)? + "/gh"))
}

fn glab_directory(around: &dyn Surroundings) -> Option<String> {
    if let Some(named) = set("GLAB_CONFIG_DIR", around) {
        return Some(named);
    }
    // A config in ~/.config wins over XDG_CONFIG_HOME.
    if let Some(home) = set("HOME", around)
        && around.read(&format!("{home}/.config/glab-cli/config.yml")).is_some()
    {
        return Some(home + "/.config/glab-cli");
    }
    Some(directory("XDG_CONFIG_HOME", ".config", around)? + "/glab-cli")
}

fn glab_alias(word: &str, around: &dyn Surroundings) -> Option<String> {
    let aliases =
        glab_directory(around).and_then(|directory| around.read(&format!("{directory}/aliases.yml")));
    let aliases = aliases.as_deref().unwrap_or(b"co: mr checkout");
    definition(&serde_norway::from_slice(aliases).ok()?, &[word.into()])
}

/// glab prefers an alias to its own command if it fails to parse a flag that stands between the command's words.
/// `ci: pipeline ci` is an alias that it ships with.
fn shadows_glab_command(found: &Found, first: &str, around: &dyn Surroundings) -> bool {
    let length = found.command.path.split(' ').count();
    let has_a_flag_between = found.rest.first().is_some_and(|&(at, _)| at < length);
    if !has_a_flag_between {
        return false;
    }
    glab_alias(first, around).is_some_and(|definition| definition != "pipeline ci")
}

fn set(variable: &str, around: &dyn Surroundings) -> Option<String> {
    around.var(variable).filter(|value| !value.is_empty())
}

fn directory(variable: &str, in_home: &str, around: &dyn Surroundings) -> Option<String> {
    set(variable, around).or_else(|| Some(format!("{}/{in_home}", set("HOME", around)?)))
}

/// `None` also if the name is defined twice, since gh then takes either.
fn definition(aliases: &Value, name: &[String]) -> Option<String> {
    let names_it = |key: &Value| key.as_str().and_then(split).is_some_and(|words| words == name);
    let mut definitions = aliases.as_mapping()?.iter().filter(|(key, _)| names_it(key));
    let (_, definition) = definitions.next()?;
    if definitions.next().is_some() {
        return None;
    }
    definition.as_str().map(String::from)
}

/// `$1` is pasted in before the text is split, and once no `$` is left the other arguments are appended.
fn substitute(mut text: String, args: &[&str]) -> Option<Vec<String>> {
    const LONGEST: usize = 1 << 20;
    let mut appended = Vec::new();
    for (number, &arg) in (1..).zip(args) {
        if !text.contains('$') {
            appended.push(arg.into());
            continue;
        }
        let placeholder = format!("${number}");
        if text.len() + text.matches(&placeholder).count().saturating_mul(arg.len()) > LONGEST {
            return None;
        }
        text = text.replace(&placeholder, arg);
    }
    Some([split(&text)?, appended].concat())
}

/// Splits as Go's shlex does. Unlike a shell, it drops every backslash inside double quotes.
fn split(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => word.get_or_insert_default().push(chars.next()?),
            (None, '"' | '\'') => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (None, ' ' | '\t' | '\r' | '\n') => words.extend(word.take()),
            (None, '#') if word.is_none() => _ = chars.find(|&c| c == '\n'),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
