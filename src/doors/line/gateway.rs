//! The commands of a line that the gateway will judge, so that the line's door makes no claim about them.

use std::collections::BTreeSet;

use crate::classify::shell::Found;
use crate::classify::{Call, Route};
use crate::doors::forge::routed::Routed;
use crate::doors::forge::submit::submit;
use crate::doors::{Gated, Scene, gate};
use crate::policy::Effect;
use crate::route::Routes;

/// Parts of the names of the variables that decide which way a request goes.
const STEERING: [&str; 9] =
    ["proxy", "git_", "gh_c", "gh_h", "glab_", "gitlab_", "ceiling_", "home", "wgetrc"];
/// Starts of curl's and wget's long flags that do.
const DETOURS: [&str; 10] =
    ["prox", "prep", "nopr", "no-pr", "socks", "connect-to", "conf", "exe", "unix", "abstract"];

/// The guard's routes, if the command at `position` will still have them when it runs.
pub fn routes_of(commands: &[Found], position: usize) -> Option<Routes> {
    let (found, so_far) = (commands.get(position)?, commands.get(..position)?);
    let steers = |name: &String| STEERING.iter().any(|part| name.to_lowercase().contains(part));
    let is_changed = found.place.vars.keys().any(steers)
        || so_far.iter().any(|earlier| {
            matches!(&*earlier.name, "source" | ".")
                || matches!(&*earlier.name, "env" | "unset") && earlier.args.iter().any(steers)
        });
    let keeps_them = found.place.route <= Route::Prefixed && !found.place.unhooked && !is_changed;
    keeps_them.then(Routes::of_this_process)?
}

/// Whether a gh, glab, curl or wget command sends all of its writes through the gateway.
pub fn is_served(scene: &Scene, commands: &[Found], position: usize) -> bool {
    let (Some(found), Some(routes)) = (commands.get(position), routes_of(commands, position)) else {
        return false;
    };
    match &found.call {
        Call::Forge(call) => Routed::find(&scene.at(&found.place), &routes, call, &found.os_args()).is_some(),
        Call::Other(reading) if matches!(&*found.name, "curl" | "wget") => {
            let is_a_detour = |arg: &String| match (arg.strip_prefix("--"), arg.strip_prefix('-')) {
                (Some(long), _) => {
                    // curl takes `--expand-` before any flag.
                    let long = long.trim_start_matches("expand-");
                    DETOURS.iter().any(|start| long.starts_with(start))
                }
                (_, short) => short.is_some_and(|short| short.contains(['x', 'K', 'e', 'Y'])),
            };
            !reading.requests.is_empty()
                && reading.requests.iter().all(|url| routes.carries_request(url))
                && !found.args.iter().any(is_a_detour)
        }
        _ => false,
    }
}

/// As [`is_served`], for a command that meets no shim. Nothing can tell the gateway of a pattern that matches it.
pub fn is_left_to_it(scene: &Scene, commands: &[Found], position: usize) -> bool {
    let is_restricted = |found: &Found| {
        let mut effects = found.reading.worded_effects();
        effects.push(Effect::ordinary(found.reading.words.clone()));
        scene.guard.restrictions().map_or(true, |all| gate::matching(all, &effects) != Default::default())
    };
    is_served(scene, commands, position) && !commands.get(position).is_some_and(is_restricted)
}

/// Has a person answer once for these steps, which are served, before the line starts.
pub fn ask_ahead(scene: &Scene, commands: &[Found], steps: &BTreeSet<usize>) -> Gated<()> {
    // One step is asked about when the line reaches it, so nothing of it is packed now.
    if steps.len() < 2 {
        return Ok(());
    }
    let packed = |&position: &usize| {
        let (found, routes) = (commands.get(position)?, routes_of(commands, position)?);
        let Call::Forge(call) = &found.call else { return None };
        Routed::find(&scene.at(&found.place), &routes, call, &found.os_args())?.packed()
    };
    let all: Vec<_> = steps.iter().filter_map(packed).collect();
    if all.len() > 1 && all.iter().all(|one| Some(one.host()) == all.first().map(|first| first.host())) {
        submit(scene, all, true, None)?;
    }
    Ok(())
}
