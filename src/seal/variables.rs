//! The agent's environment: the person's, with stand-ins for credentials and without what leads outside.

use super::person::Person;
use super::rules::{Login, RULES, is_listed, logins};
use super::secrets::{Scrubber, is_a_secret};
use crate::environment::{Variables, set, unset};
use crate::secret::STAND_IN;

/// The changes to the person's variables, and a scrubber that knows the secrets among them.
/// `lent` are logins, and `named` may have variables.
pub fn hidden(person: &Person, lent: &[&Login], named: &[String]) -> (Variables, Scrubber) {
    let is_lent = |name: &str| {
        named.iter().any(|lent| lent == name) || lent.iter().any(|login| is_listed(&login.variables, name))
    };
    let all = person
        .environment
        .iter()
        .map(|(name, value)| (name, name.to_string_lossy(), value.to_string_lossy()));
    let (mut changes, mut scrubber, mut others) = (Variables::new(), Scrubber::default(), Vec::new());
    for (key, name, value) in all.filter(|(_, name, _)| !is_lent(name)) {
        let login = logins().find(|login| is_listed(&login.variables, &name));
        let leads_outside = login.is_some_and(|login| login.is_the_machine || login.name == "display");
        if leads_outside || is_listed(&RULES.system.dropped, &name) {
            changes.push(unset(key));
        } else if login.is_some() || is_a_secret(&name, &value) {
            scrubber.learn(&value);
            changes.push(set(key, STAND_IN));
        } else {
            others.push((key, value));
        }
    }
    for (key, value) in others {
        let clean = scrubber.scrub(&value);
        changes.extend((clean != value).then(|| set(key, clean)));
    }
    (changes, scrubber)
}

impl Scrubber {
    /// Knows the secrets in the person's variables, and in the small files of their logins.
    pub fn of_the_secrets_of(person: &Person) -> Self {
        let (_, mut scrubber) = hidden(person, &[], &[]);
        let files = person.existing(logins().flat_map(|login| &login.paths)).into_iter().flat_map(|path| {
            let inside: Vec<_> = crate::files::entries(&path).take(100).collect();
            inside.into_iter().chain([path])
        });
        for file in
            files.filter(|file| file.metadata().is_ok_and(|about| about.is_file() && about.len() < 256 << 10))
        {
            scrubber.learn_from(&String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()));
        }
        scrubber
    }
}
