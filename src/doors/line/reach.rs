//! Which of a line's commands will meet a shim or the hook, and which won't.

use crate::classify::Route;
use crate::classify::shell::Found;
use crate::doors::{Guard, Scene};
use crate::policy::ActionType;

/// A command, then the one that runs it, and so on outwards.
fn and_outer(commands: &[Found], position: usize) -> impl Iterator<Item = (usize, &Found)> {
    let at = |position: usize| Some((position, commands.get(position)?));
    std::iter::successors(at(position), move |(_, found)| at(found.outer?))
}

/// Whether the command, or one that runs it, will be started through a shim. That shim reads the same commands.
/// `asking` is the position of the shim that asks, which doesn't count.
pub fn meets_a_shim(guard: &Guard, commands: &[Found], position: usize, asking: Option<usize>) -> bool {
    let is_shimmed = |found: &Found| {
        // What a package manager or a virtual environment puts first is a deploy tool or a runner, never git or sudo.
        let could_be_shadowed = || {
            let runs_others =
                !found.reading.runs.is_empty() && !found.reading.has(ActionType::Sudo) && found.name != "git";
            runs_others || found.reading.has(ActionType::Deploy) && !matches!(&*found.name, "gh" | "glab")
        };
        let on_our_path =
            found.place.route == Route::Same || found.place.route == Route::Prefixed && !could_be_shadowed();
        on_our_path
            && !found.by_path
            && guard.shim_path(&found.name).exists()
            && guard.shims_lead(&found.name)
    };
    // The shims of git, gh and glab don't look into the commands that an alias or `--exec` runs.
    let reads_inside = |found: &Found| !matches!(&*found.name, "git" | "gh" | "glab");
    let mut outwards = and_outer(commands, position).take_while(|&(outer, _)| Some(outer) != asking);
    outwards.any(|(outer, found)| (outer == position || reads_inside(found)) && is_shimmed(found))
}

/// Whether a `git push` that meets no shim will still meet the guard's hook.
pub(crate) fn meets_the_hook(
    scene: &Scene,
    found: &Found,
    call: &crate::classify::git::GitCall,
    push: &crate::classify::git::PushArgs,
) -> bool {
    let sets_config = crate::text::lossy(&call.globals)
        .iter()
        .any(|word| ["hook", "include", "ceiling."].iter().any(|sign| word.to_lowercase().contains(sign)));
    scene.guard.hook_is_attached()
        && !found.place.unhooked
        && !sets_config
        && !push.skips_hook
        && !push.unsure
        && !push.request.plumbing
}

/// The literal sudo and deploy commands, if there are several. A person then answers once for them all, and
/// doesn't leave the line stopped half-way.
pub(crate) fn sudo_and_deploy_steps(
    commands: &[Found],
    of_note: &[usize],
) -> std::collections::BTreeSet<usize> {
    let is_a_step =
        |found: &Found| found.reading.has(ActionType::Sudo) || found.reading.has(ActionType::Deploy);
    let outermost_step =
        |position| and_outer(commands, position).filter(|(_, found)| is_a_step(found)).last();
    let literal = |found: &Found| found.exact && found.place.cwd_is_known;
    let steps = of_note.iter().filter_map(|&position| {
        Some((position, outermost_step(position).filter(|(_, step)| literal(step))?.0))
    });
    let several = steps.clone().filter(|(position, step)| position == step).nth(1).is_some();
    steps.filter(|_| several).map(|(position, _)| position).collect()
}
