//! The door for gh and glab.

mod lookup;
pub(crate) mod routed;
pub(crate) mod served;
pub(crate) mod submit;

use std::ffi::OsString;
use std::path::Path;

use self::lookup::{FromHere, RealTool};
use crate::classify::forge::{Call, facts};
use crate::policy::{ActionType, Effect};
use crate::repo::Git;

pub struct Gathered {
    pub effects: Vec<Effect>,
    /// What to run, without the program's name.
    pub argv: Vec<OsString>,
}

/// Whether the real tool would only answer that it has no such command. Runs neither the command nor an extension.
pub fn real_tool_lacks(real: &Path, call: &Call) -> bool {
    let (Some(words), None) = (&call.unlisted, &call.expanded) else { return false };
    // Any other word may have lost bytes on its way to being text.
    words.iter().all(|word| word.is_ascii()) && RealTool { real, call }.lacks(words) == Some(true)
}

/// The call's effects with the facts that an approval binds. `argv` is what the agent typed, without the
/// program's name.
pub fn gather(real: &Path, git: &Git, call: &Call, argv: &[OsString]) -> Gathered {
    let facts::Gathered { mut effects, pin } =
        facts::gather(call, &FromHere::new(RealTool { real, call }, git));
    let Some((at, argument)) = pin else { return Gathered { effects, argv: argv.into() } };
    let pinned = with_pin(call, argv, at, argument.into());
    if pinned.is_none() {
        let merges = effects.iter_mut().filter(|effect| effect.action_type == ActionType::GitMerge);
        merges.for_each(|merge| merge.bind("pin", facts::UNPINNED));
    }
    Gathered { effects, argv: pinned.unwrap_or_else(|| argv.into()) }
}

/// An alias might drop an added argument, so the pin goes into its expansion, and that is what runs.
fn with_pin(call: &Call, argv: &[OsString], at: usize, pin: OsString) -> Option<Vec<OsString>> {
    let args = match &call.expanded {
        Some(_) if argv.iter().any(|arg| arg.to_str().is_none()) => return None,
        Some(expanded) => expanded.iter().map(OsString::from).collect(),
        None => argv.to_vec(),
    };
    let (before, after) = args.split_at_checked(at)?;
    Some([before, &[pin], after].concat())
}
