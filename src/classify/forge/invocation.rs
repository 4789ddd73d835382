//! Reads a gh or glab command line: expands its aliases, finds its command, and has that classified.

use super::call::Call;
use super::cli::Cli;
use super::flags::Flags;
use super::table::Kind;
use super::tree::{self, Found};
use super::{alias, api_command, commands};
use crate::classify::{Nested, Surroundings};
use crate::policy::ActionType;

/// How many aliases may expand to one another before the chain counts as a loop.
const LONGEST_ALIAS_CHAIN: usize = 16;

/// Classifies the arguments that follow the program's name.
pub fn classify(cli: Cli, args: &[String], around: &dyn Surroundings) -> Call {
    let mut call = Call { cli, ..Call::default() };
    for _ in 0..LONGEST_ALIAS_CHAIN {
        let expanded = call.expanded.clone();
        let found = tree::find(cli, expanded.as_deref().unwrap_or(args));
        call.reading.words = [cli.name().into()].into_iter().chain(found.words()).collect();
        // glab expands one alias only.
        let may_expand = cli == Cli::Gh || expanded.is_none();
        let expansion = if may_expand { alias::expand(cli, &found, around) } else { None };
        match expansion {
            Some(alias::Expansion::Arguments(args)) => call.expanded = Some(args),
            Some(alias::Expansion::Shell(line)) => {
                call.reading.runs.push(Nested::Line(line));
                return call;
            }
            Some(alias::Expansion::Unclear) => break,
            None => {
                classify_found(&mut call, &found, around);
                return call;
            }
        }
    }
    call.add_unknown(args.get(..1).unwrap_or_default());
    call
}

fn classify_found(call: &mut Call, found: &Found, around: &dyn Surroundings) {
    match found.command.kind() {
        Kind::Group if found.stray.is_none() => {}
        Kind::Does(ActionType::Terminal) => {}
        Kind::Extension => call.add_unknown(&found.name()),
        Kind::Group => {
            call.add_unknown(&found.name());
            // After a flag, the real tool might look for its command in another word.
            if found.args.starts_with(&found.name()) {
                call.unlisted = Some(found.name());
            }
        }
        Kind::Does(action_type) => {
            let flags = Flags::parse(found);
            // A command that runs another program hands it the `--help` that follows its name.
            let runs_a_program = action_type == ActionType::Unknown && !flags.operands.is_empty();
            if flags.surely("help") && !runs_a_program {
                return;
            }
            match found.command.path {
                "api" => api_command::classify(call, &flags, around),
                path => commands::classify(call, path, action_type, &flags, around),
            }
            if call.repository.is_none() && !call.reading.effects.is_empty() {
                let variable = call.cli.repository_variable();
                let named = flags.value("repo").map(String::from).or_else(|| around.var(variable));
                call.repository = named.filter(|name| !name.is_empty());
            }
        }
    }
}
