//! The effects of a command other than git, with what an approval binds and what a person reads.

use std::ffi::OsString;

use super::real::Real;
use super::{Scene, containers, forge, git};
use crate::binding;
use crate::classify::Call;
use crate::error::Result;
use crate::policy::{ActionType, Effect};
use crate::text;
use crate::wire::Evidence;

/// No effect, or one that the real tool would only refuse, or the removal of the guard's own containers.
pub(crate) fn is_harmless(scene: &Scene, real: &Real, name: &str, args: &[OsString], call: &Call) -> bool {
    match call {
        Call::Forge(call) => call.reading.effects.is_empty() || forge::real_tool_lacks(&real.path, call),
        Call::Other(reading)
            if reading.effects.iter().all(|effect| effect.action_type == ActionType::ContainerRemove) =>
        {
            let since = scene.guard.manifest.started_at;
            reading.effects.is_empty()
                || containers::all_created_since(&real.path, name, &text::lossy(args), since)
        }
        _ => false,
    }
}

/// A call's effects with the facts that an approval binds, and the arguments that hold the tool to them.
pub(crate) fn gather(
    scene: &Scene,
    real: Option<&Real>,
    name: &str,
    args: &[OsString],
    call: &Call,
) -> Result<(Vec<Effect>, Vec<OsString>)> {
    let reading = call.reading();
    let (mut effects, pinned) = match (call, real) {
        (Call::Forge(call), Some(real)) => {
            let mut gathered = forge::gather(&real.path, &scene.git(&[]), call, args);
            if let Some(nested) = &call.pushes_with_git {
                git::push::foresee_nested(scene, nested, &mut gathered.effects);
            }
            (gathered.effects, gathered.argv)
        }
        _ => (reading.effects.clone(), args.to_vec()),
    };
    if effects.is_empty() {
        effects.push(Effect::default());
    }
    binding::bind(&mut effects, &[&[name.into()], args].concat(), &reading, scene)?;
    Ok((effects, pinned))
}

/// What a person reads of these effects: the commits that they send, open or merge, or the state of the checkout.
pub(crate) fn evidence(scene: &Scene, effects: &[Effect]) -> Evidence {
    let git = scene.git(&[]);
    if effects.iter().any(|effect| effect.action_type == ActionType::Deploy) {
        return binding::checkout_evidence(&git);
    }
    git::evidence_of(&git, effects)
}
