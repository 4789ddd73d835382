//! A door tags the requests of one command, so that it can ask the authority what became of them.

/// Holds the tag for glab, which sends it, and for the ssh stand-in. The relay looks it up in gh's process.
pub const CALL_VAR: &str = "CEILING_CALL";
/// The variable's value outside a tagged command. glab stops if it is empty.
pub const NO_TAG: &str = "~";
const LONGEST: usize = 2000;

pub fn is_a_tag(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=LONGEST).contains(&text.len()) && text.bytes().all(is_allowed)
}
