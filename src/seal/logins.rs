//! Which of the person's logins a seal hides, and which commands need one.

use super::person::Person;
use super::rules::{Login, Needs, RULES, logins};
use crate::wire::Site;

pub fn lent_logins(site: &Site) -> Vec<&'static Login> {
    logins().filter(|login| site.is_lent(login.name)).collect()
}

/// The logins that the person has, and that the agent is not lent.
pub fn hidden_logins(person: &Person, site: &Site) -> Vec<&'static Login> {
    let is_hidden = |login: &&Login| !site.is_lent(login.name);
    logins().filter(is_hidden).filter(|login| !login.tools.is_empty() && person.is_signed_in(login)).collect()
}

/// Whether a command that is no deploy needs its tool's login all the same. `argv` starts with the tool's name.
pub fn needs_a_login(argv: &[String]) -> bool {
    let Some((tool, args)) = argv.split_first() else { return false };
    let Some(needs) = RULES.logins.needs.get(&**tool) else { return false };
    // Past a few words, such a flag may be that of a command which the tool runs.
    let only_asks = args.len() <= 4 && args.iter().any(|arg| arg == "--help" || arg == "--version");
    // gh asks ssh what an alias stands for, and git runs its own commands through it.
    let is_for_git =
        tool == "ssh" && args.iter().any(|arg| arg == "-G" || arg.starts_with("git-") && arg.contains(' '));
    let mut words = args.iter().map(String::as_str).filter(|arg| !arg.starts_with('-'));
    match needs {
        _ if only_asks || is_for_git => false,
        Needs::Except(listed) => words.next().is_some_and(|first| !listed.contains(&first)),
        // A flag's value may come before the command.
        Needs::Only(listed) if args.first().is_some_and(|arg| arg.starts_with('-')) => {
            words.take(3).any(|word| listed.contains(&word))
        }
        Needs::Only(listed) => words.next().is_some_and(|first| listed.contains(&first)),
    }
}
