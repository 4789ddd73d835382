//! An action's title. It names every effect, so that none can hide behind another.

use std::collections::BTreeSet;

use crate::policy::{Action, ActionType, Effect, fact};
use crate::text::shorten;

const LONGEST: usize = 400;
/// Past this many effects, the rest are named by their types.
const MOST_PHRASES: usize = 6;

pub fn title(action: &Action) -> String {
    let (first, rest) = action.effects.split_at(action.effects.len().min(MOST_PHRASES));
    if first.is_empty() {
        return shorten(&format!("run {}", action.command), LONGEST).into();
    }
    let room = LONGEST / first.len();
    let mut phrases: Vec<String> =
        first.iter().map(|effect| shorten(&phrase(effect, action), room).into()).collect();
    if !rest.is_empty() {
        let types: BTreeSet<&str> = rest.iter().map(|effect| effect.action_type.into()).collect();
        phrases.push(format!("and {} more ({})", rest.len(), Vec::from_iter(types).join(", ")));
    }
    phrases.join("; ")
}

fn phrase(effect: &Effect, action: &Action) -> String {
    let command = effect.binds.get(fact::ARGUMENTS).unwrap_or(&action.command);
    match (effect.summary.trim(), effect.action_type) {
        ("", ActionType::Terminal) => format!("run {command}"),
        ("", kind) => format!("go ahead with {}", kind.noun()),
        (summary, _) => summary.into(),
    }
}
