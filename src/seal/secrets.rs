//! Puts stand-ins in place of credentials, which are known by name or by shape. Every start of a seal does this to
//! the whole environment, so it compiles no regular expression.

use std::ops::Range;

use super::rules::{RULES, harnesses};
use crate::secret::STAND_IN;

/// Shorter values turn up by chance.
const SHORTEST_KNOWN: usize = 12;
const SHORTEST_AFTER_A_SHAPE: usize = 16;

/// The values that were found to be secrets, and so are hidden wherever else they stand.
#[derive(Default)]
pub struct Scrubber(Vec<String>);

impl Scrubber {
    pub fn learn(&mut self, secret: &str) {
        self.0.extend((secret.len() >= SHORTEST_KNOWN).then(|| secret.into()));
    }

    /// One variable's value, as an agent may see it.
    pub fn variable(&self, name: &str, value: &str) -> String {
        if is_a_secret(name, value) { STAND_IN.into() } else { self.scrub(value) }
    }

    /// In a command's output, a name says too little: `secret: 3 created` holds none.
    pub fn scrub_output(&self, text: &str) -> String {
        self.hide(text, false)
    }

    pub fn scrub(&self, text: &str) -> String {
        self.hide(text, true)
    }

    /// Learns each secret in a file of settings.
    pub fn learn_from(&mut self, text: &str) {
        self.places(text, true)
            .into_iter()
            .filter_map(|place| text.get(place))
            .for_each(|secret| self.learn(secret));
    }

    fn places(&self, text: &str, goes_by_names: bool) -> Vec<Range<usize>> {
        let known = self.0.iter().flat_map(|secret| text.match_indices(secret));
        let mut places: Vec<Range<usize>> = known.map(|(at, secret)| at..at + secret.len()).collect();
        places.extend(private_keys(text));
        for (word, rest) in words(text) {
            let end = text.len() - rest.len();
            let start = end - word.len();
            // As in `${NAME:-token}`.
            let bare = word.trim_start_matches(['-', '.']);
            if has_a_tokens_shape(bare) {
                places.push(end - bare.len()..end);
            }
            let follows_a_setter = || {
                let line = text
                    .get(..start)
                    .unwrap_or_default()
                    .rsplit('\n')
                    .next()
                    .unwrap_or_default()
                    .trim_start();
                line.starts_with("set -") || line.starts_with("setenv ")
            };
            let found = password_in_url(word, rest)
                .or_else(|| goes_by_names.then(|| assigned_secret(word, rest, follows_a_setter))?);
            places.extend(found.map(|place| end + place.start..end + place.end));
        }
        places
    }

    fn hide(&self, text: &str, goes_by_names: bool) -> String {
        let mut places = self.places(text, goes_by_names);
        places.sort_by_key(|place| place.start);
        let (mut scrubbed, mut done) = (String::new(), 0);
        for place in places {
            if let Some(before) = text.get(done..place.start) {
                scrubbed.extend([before, STAND_IN]);
            }
            done = done.max(place.end);
        }
        scrubbed + text.get(done..).unwrap_or_default()
    }
}

/// Each run of the characters of a name or a token, with all that follows it.
fn words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_in_a_word = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let mut rest = text;
    std::iter::from_fn(move || {
        let from = rest.get(rest.find(is_in_a_word)?..)?;
        let word;
        (word, rest) = from.split_at(from.find(|c| !is_in_a_word(c)).unwrap_or(from.len()));
        Some((word, rest))
    })
}

fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("-----BEGIN ").filter_map(|(start, _)| {
        let rest = text.get(start..)?;
        let is_private = rest.get(11..)?.split("-----").next()?.contains("PRIVATE KEY");
        is_private.then(|| start..start + rest.find("-----END").unwrap_or(rest.len()))
    })
}

fn has_a_tokens_shape(word: &str) -> bool {
    let is_random = |rest: &str| {
        rest.len() >= SHORTEST_AFTER_A_SHAPE
            && rest.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
    };
    RULES.secrets.shapes.iter().any(|shape| word.strip_prefix(shape).is_some_and(is_random))
}

/// In `rest`, which follows a scheme. A service on loopback trusts this machine anyway.
fn password_in_url(scheme: &str, rest: &str) -> Option<Range<usize>> {
    let url = rest.strip_prefix("://")?.split([' ', '"', '\'', '\n', '\t']).next()?;
    let mut authority = url.split('/').next()?;
    // What follows a colon is a port, or else the start of a password with a slash in it.
    if !authority.contains(['@', '[', '$', '{'])
        && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err())
    {
        authority = url;
    }
    let (user, host) = authority.rsplit_once('@')?;
    let password = match user.split_once(':') {
        Some((_, password)) => password,
        None if scheme.ends_with("http") || scheme.ends_with("https") => user,
        None => return None,
    };
    // A token may stand as the user, with any password or none.
    let is_a_token = |name: &str| name.len() >= 20;
    let hidden = if user.split(':').next().is_some_and(is_a_token) { user } else { password };
    let is_a_users_name = !user.contains(':') && !is_a_token(user);
    let is_local = crate::net::is_loopback(crate::net::split_port(host).0) && !scheme.contains("http");
    let end = "://".len() + user.len();
    (!is_local && !is_a_users_name && !hidden.starts_with('$')).then(|| end - hidden.len()..end)
}

/// In `rest`, which follows `name` as in `name=x`, `"name": "x"`, `<name>x<` and `--name x`.
fn assigned_secret(name: &str, rest: &str, follows_a_setter: impl Fn() -> bool) -> Option<Range<usize>> {
    let strength = Strength::of(name)?;
    let after_name = rest.trim_start_matches(['"', '\'', '\\']).trim_start_matches([' ', '\t']);
    let value = match after_name.strip_prefix(['=', ':', '>']) {
        Some(value) => value,
        None if name.starts_with("--") => after_name.trim_start_matches([',', ' ', '\n', '\r']),
        None if follows_a_setter() => after_name,
        None => return None,
    };
    let value = value.trim_start_matches([' ', '\t']);
    let unquoted = value.trim_start_matches(['"', '\'', '\\']);
    let is_a_header = name.to_ascii_lowercase().ends_with("authorization");
    let ends: &[char] = match value.chars().next()? {
        '\'' => &['\'', '\n'],
        '"' | '\\' => &['"', '\\', '\n'],
        _ if is_a_header || after_name.starts_with('>') => &['"', '\'', '<', '\r', '\n'],
        _ => &['"', '\'', '<', '\r', '\n', ' ', '\t', ';', ','],
    };
    let secret = unquoted.split(ends).next()?;
    let start = rest.len() - unquoted.len();
    let is_bare = value.len() == unquoted.len();
    let is_a_count = after_name.len() < rest.len()
        && secret.parse::<f64>().is_ok()
        && !name.to_lowercase().contains("pass");
    let is_no_text = is_bare && (rest.starts_with("\":") || is_a_count);
    // As in the pattern `gh secret:*`.
    let is_one_word =
        is_bare && rest.starts_with(':') && !rest.starts_with(": ") && secret.len() < SHORTEST_KNOWN;
    let is_a_variable = !value.starts_with('\'')
        && secret.starts_with('$')
        && rest.starts_with('=')
        && !name.contains(char::is_lowercase);
    (!is_no_text && !is_one_word && !is_a_variable && strength.holds_for(name, secret))
        .then(|| start..start + secret.len())
}

/// Whether a variable holds a credential, going by its name. A model's key is none.
pub fn is_a_secret(name: &str, value: &str) -> bool {
    Strength::of(name).is_some_and(|strength| strength.holds_for(name, value))
}

#[derive(Clone, Copy)]
enum Strength {
    Strong,
    Weak,
}

impl Strength {
    fn of(name: &str) -> Option<Self> {
        let (rules, mut spaced, mut before) = (&RULES.secrets, String::new(), ' ');
        for c in name.chars() {
            spaced.extend((c.is_ascii_uppercase() && before.is_ascii_lowercase()).then_some('_'));
            spaced.push(c.to_ascii_lowercase());
            before = c;
        }
        let parts =
            spaced.split(['_', '-', '.']).map(|part| part.trim_end_matches(|c: char| c.is_ascii_digit()));
        let mut parts = parts.filter(|part| !part.is_empty());
        if spaced.ends_with("secret_id") {
            Some(Self::Strong)
        } else if rules.about.contains(&parts.clone().next_back()?) || name.starts_with("GIT_CONFIG_KEY_") {
            None
        } else if parts.clone().any(|part| rules.strong.iter().any(|end| part.ends_with(end))) {
            Some(Self::Strong)
        } else {
            parts.any(|part| rules.weak.contains(&part)).then_some(Self::Weak)
        }
    }

    fn holds_for(self, name: &str, value: &str) -> bool {
        let is_a_setting = value.len() < 4 && value.parse::<u16>().is_ok()
            || ["", "true", "false", "null", "yes", "no", "on", "off", "none"]
                .contains(&&*value.to_ascii_lowercase());
        let names_a_variable =
            value.contains('_') && value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let is_a_path = value.starts_with(['/', '~'])
            && std::path::Path::new(value).parent().is_some_and(|dir| dir.is_dir() && dir.parent().is_some());
        let is_code = value.starts_with(['`', '{', '[']) && !value.contains("\":") || is_an_expansion(value);
        let is_a_models = harnesses().any(|harness| harness.model_keys.contains(&name))
            || RULES.secrets.model_shapes.iter().any(|shape| value.starts_with(shape));
        let could_be_one = match self {
            Self::Strong => true,
            Self::Weak => {
                value.len() >= 16 || value.len() >= 6 && !value.contains(['+', ' ']) || name.contains("PASS")
            }
        };
        could_be_one && !(is_a_setting || names_a_variable || is_a_path || is_code || is_a_models)
    }
}

/// `$NAME`, `${NAME}` or `$(…)`, also after a header's scheme.
fn is_an_expansion(value: &str) -> bool {
    let value = value.split_once(" $").map_or(value.strip_prefix('$'), |(_, rest)| Some(rest));
    value.is_some_and(|rest| {
        rest.starts_with(['{', '(']) || rest.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    })
}
