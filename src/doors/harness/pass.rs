//! The gate, for a harness's own tools.

use super::call::Call;
use crate::doors::gate::{self, Gate, Gather};
use crate::doors::{Gated, Guard};
use crate::policy::{Action, Effect};
use crate::wire::Door;

/// Takes a tool's effects through the gate. The action has no command, since no shell could repeat it.
pub fn pass(guard: &Guard, call: &Call, effects: Vec<Effect>, gather: Gather) -> Gated<()> {
    if effects.is_empty() {
        return Ok(());
    }
    let cwd = call.directory().display().to_string();
    let action = Action { cwd, ..gate::action(String::new(), None, effects) };
    Gate { guard, door: Door::Harness, attended: false }.pass(action, gather).map(drop)
}
