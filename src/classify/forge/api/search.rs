//! The repositories to which a GitHub search is confined.
//!
//! GitHub has two syntaxes. The advanced one has parentheses and `OR`, and needs every other term to hold. The
//! older one has no groups, and searches each place that any `repo:`, `org:` or `user:` names. A search counts as
//! confined only if it is so in both.

/// The qualifiers that say where to search.
const PLACES: [&str; 4] = ["repo:", "org:", "user:", "owner:"];

/// Each OWNER/NAME that the search may return results from. `None` unless it is sure that there is no other.
pub fn repositories_searched(query: &str) -> Option<Vec<String>> {
    let mut repositories = Vec::new();
    let mut is_confined = false;
    let mut depth = 0_usize;
    let mut awaits_an_operand = false;
    for word in words(query)? {
        let opened = word.trim_start_matches('(');
        let term = opened.trim_end_matches(')');
        depth += word.len() - opened.len();
        let is_in_a_group = depth > 0;

        match Term::of(term)? {
            Term::None => {}
            Term::Operator if is_in_a_group => awaits_an_operand = true,
            Term::Operator => return None,
            Term::Repository(name) => {
                is_confined |= !is_in_a_group;
                repositories.push(name.to_owned());
                awaits_an_operand = false;
            }
            Term::Filter => awaits_an_operand = false,
        }

        let closed = opened.len() - term.len();
        // An operator at the end of a group might take the term after it.
        if closed > 0 && awaits_an_operand {
            return None;
        }
        depth = depth.checked_sub(closed)?;
    }
    if depth > 0 || !is_confined {
        return None;
    }
    repositories.sort_unstable();
    repositories.dedup();
    Some(repositories)
}

/// Splits at the spaces outside quotes. `None` if GitHub might split elsewhere.
fn words(query: &str) -> Option<Vec<&str>> {
    let is_odd_space = |letter: char| letter != ' ' && (letter.is_whitespace() || letter.is_control());
    let has_odd_quotes = query.contains("\\\"") || query.contains(['“', '”']);
    if has_odd_quotes || query.contains(is_odd_space) {
        return None;
    }
    let mut is_quoted = false;
    let ends_a_word = |letter: char| {
        is_quoted ^= letter == '"';
        letter == ' ' && !is_quoted
    };
    let words = query.split(ends_a_word).collect();
    if is_quoted { None } else { Some(words) }
}

/// A word without the parentheses around it.
enum Term<'a> {
    None,
    /// `OR` or `NOT`.
    Operator,
    Repository(&'a str),
    /// Text, or a qualifier that can only narrow the search.
    Filter,
}

impl<'a> Term<'a> {
    /// `None` for a term that may widen the search, or change how its neighbours are read.
    fn of(term: &'a str) -> Option<Self> {
        if let Some(name) = term.strip_prefix("repo:") {
            return is_repository_name(name).then_some(Self::Repository(name));
        }
        match term.to_ascii_lowercase().as_str() {
            "" => Some(Self::None),
            "or" | "not" | "||" | "-" | "!" => Some(Self::Operator),
            term => only_narrows(term).then_some(Self::Filter),
        }
    }
}

fn is_repository_name(name: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let is_part = |part: &str| !matches!(part, "" | "." | "..") && part.chars().all(is_plain);
    name.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

fn only_narrows(term: &str) -> bool {
    let term = term.strip_prefix('-').unwrap_or(term);
    let (qualifier, value) = match term.split_once(":\"") {
        Some((qualifier, _)) => term.split_at(qualifier.len() + 1),
        None => ("", term),
    };
    let phrase = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match phrase {
        // A word, or `label:bug`.
        None => is_plain(term),
        Some(phrase) if phrase.contains('"') => false,
        Some(phrase) if qualifier.is_empty() => !names_a_place(phrase),
        // `label:"user: new"`
        Some(_) => is_plain(qualifier),
    }
}

fn is_plain(text: &str) -> bool {
    // `@name` may be short for `user:name`, and the others may open a quotation.
    let has_a_special_start = text.starts_with(['@', '\'', '`', '/']) || text.contains(":'");
    let has_syntax = text.contains(['"', '(', ')', '\\']);
    !has_a_special_start && !has_syntax && !names_a_place(text)
}

fn names_a_place(text: &str) -> bool {
    PLACES.iter().any(|place| text.contains(place))
}
