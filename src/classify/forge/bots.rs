//! The effects of text and labels that command a forge or a bot.

use crate::policy::{ActionType, Effect, Triggers};

pub fn in_text(text: &str, triggers: &Triggers) -> Vec<Effect> {
    let mut effects = in_lines(text, triggers);
    // A bot may take a carriage return for a line break, but GitLab deletes it before it looks for commands.
    if text.contains('\r') {
        effects.extend(in_lines(&text.replace('\r', ""), triggers));
    }
    distinct(effects)
}

/// Takes one label, or several as a line of CSV.
pub fn in_labels(labels: &str, triggers: &Triggers) -> Vec<Effect> {
    let each = labels.split(',').map(|label| label.trim().trim_matches('"'));
    distinct(each.flat_map(|label| label_effects(label, triggers)))
}

/// The effects of adding the label with this name.
pub fn label_effects(name: &str, triggers: &Triggers) -> Vec<Effect> {
    as_effects(triggers.in_label(name), "add the label")
}

/// The effects of giving a label this name, which all that bear the label then bear.
pub fn in_label_name(name: &str, triggers: &Triggers) -> Vec<Effect> {
    as_effects(triggers.in_label(name), "name a label")
}

/// Keeps the first of each effect, so that repeating a command doesn't lengthen an action.
pub fn distinct(effects: impl IntoIterator<Item = Effect>) -> Vec<Effect> {
    let mut kept = Vec::new();
    for effect in effects {
        if !kept.contains(&effect) {
            kept.push(effect);
        }
    }
    kept
}

fn in_lines(text: &str, triggers: &Triggers) -> Vec<Effect> {
    let mut effects = as_effects(triggers.in_comment(text), "post the command");
    for line in text.lines().map(str::trim) {
        let (command, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match command.to_ascii_lowercase().as_str() {
            "/label" | "/labels" | "/relabel" => effects.extend(in_label_command(arguments, triggers)),
            "/copy_metadata" => effects.push(unnamed_labels()),
            _ => {}
        }
    }
    effects
}

/// GitLab takes `/label ~a ~"b c"` and `/label a "b c"`. Prow takes `/label a`.
fn in_label_command(arguments: &str, triggers: &Triggers) -> Vec<Effect> {
    let references: Vec<&str> = arguments.split('~').skip(1).collect();
    let mut names: Vec<&str> = arguments.split(['~', '"', ',']).collect();
    if references.is_empty() {
        names.extend(arguments.split_whitespace());
    }
    names.extend(references.iter().map(|reference| unquoted_name(reference)));

    let mut effects = distinct(names.iter().flat_map(|name| label_effects(name, triggers)));
    if references.iter().any(|reference| is_an_id(reference)) || has_markup(arguments) {
        effects.push(unnamed_labels());
    }
    effects
}

/// The name at the start of what follows a `~`, without the punctuation of the sentence around it.
fn unquoted_name(reference: &str) -> &str {
    let ends_name = |letter: char| !letter.is_ascii_alphanumeric() && !"_-?.&:".contains(letter);
    let name = reference.split(ends_name).next().unwrap_or_default();
    name.trim_end_matches(|letter: char| letter.is_ascii_punctuation())
}

/// `~12` names a label by its id. `~2fa`, `~1.2` and `~3-high` are names.
fn is_an_id(reference: &str) -> bool {
    let rest = reference.trim_start_matches(|letter: char| letter.is_ascii_digit());
    if rest.len() == reference.len() {
        return false;
    }
    let rest = rest.strip_prefix(['.', '-']).unwrap_or(rest);
    !rest.starts_with(|letter: char| letter.is_ascii_alphanumeric())
}

/// GitLab finds references in rendered Markdown, where an escape, a tag or an entity may spell any name.
fn has_markup(arguments: &str) -> bool {
    let has_an_entity = arguments.contains('&') && arguments.contains(';');
    has_an_entity || arguments.contains(['\\', '<'])
}

fn unnamed_labels() -> Effect {
    Effect::new(ActionType::Unknown, "add labels whose names can't be told")
}

fn as_effects(found: Vec<(ActionType, &str)>, deed: &str) -> Vec<Effect> {
    found
        .into_iter()
        .map(|(action_type, text)| Effect::new(action_type, format!("{deed} `{text}`")))
        .collect()
}
