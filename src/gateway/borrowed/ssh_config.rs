//! What the gateway reads in the person's `~/.ssh/config` itself. All else is ssh's to read.

use std::collections::BTreeMap;

use crate::endpoint::SshHost;
use crate::error::Result;
use crate::files::matching;
use crate::route::text_or_nothing;
use crate::seal::Person;

/// The keywords that can name a program or a library.
const RUN: [&str; 5] =
    ["proxycommand", "match", "knownhostscommand", "pkcs11provider", "securitykeyprovider"];
/// As many as ssh follows.
const DEEPEST: usize = 16;

/// GitHub and GitLab also take SSH on port 443 of a host of its own.
pub fn web_name(name: &str) -> &str {
    match name {
        "ssh.github.com" => "github.com",
        "altssh.gitlab.com" => "gitlab.com",
        name => name,
    }
}

/// Fails if ssh would read or run a file that an agent could have written.
pub fn check(person: &Person) -> Result<()> {
    let mut pending = vec![(person.home.join(".ssh/config"), 0)];
    while let Some((file, depth)) = pending.pop() {
        if person.written.taints(&file) && file.exists() {
            return Err(person.distrust(&file));
        }
        for line in text_or_nothing(&file).lines() {
            let (keyword, rest) = line.trim().split_once([' ', '\t', '=']).unwrap_or_default();
            let keyword = keyword.to_lowercase();
            if (keyword == "include" || RUN.contains(&&*keyword)) && person.written.is_named_in(rest) {
                return Err(person.distrust(rest.trim().as_ref()));
            }
            if keyword == "include" && depth < DEEPEST {
                let patterns = shell_words::split(rest.trim_start_matches([' ', '='])).unwrap_or_default();
                let patterns =
                    patterns.iter().map(|it| person.home.join(".ssh").join(person.in_home(it.as_ref())));
                pending.extend(patterns.flat_map(|pattern| matching(&pattern)).map(|file| (file, depth + 1)));
            }
        }
    }
    Ok(())
}

/// The `HostName` in each plain `Host` block for one of `hosts`, by which gh and glab know a remote's forge.
/// The gateway itself asks ssh.
pub fn aliases(person: &Person, hosts: &[SshHost]) -> BTreeMap<String, String> {
    let (file, mut aliases, mut block) = (person.home.join(".ssh/config"), BTreeMap::new(), Vec::new());
    if hosts.is_empty() || person.written.taints(&file) {
        return aliases;
    }
    for line in text_or_nothing(&file).to_lowercase().lines() {
        let mut words = line.split([' ', '\t', '=', '"']).filter(|word| !word.is_empty());
        match words.next() {
            Some("host" | "match") => {
                block = words
                    .filter(|word| hosts.iter().any(|host| host.name == *word))
                    .map(String::from)
                    .collect()
            }
            Some("hostname") => {
                let Some(name) = words.next().filter(|name| !name.contains('%')) else { continue };
                for alias in &block {
                    aliases.entry(alias.clone()).or_insert_with(|| web_name(name).to_owned());
                }
            }
            _ => {}
        }
    }
    aliases.retain(|alias, name| alias != name);
    aliases
}
