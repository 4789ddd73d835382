//! Runs the repository's own hook, in whose place git has started the guard's.

use std::ffi::OsString;
use std::path::Path;

use super::hooks::{can_run, hooks_var, own_hooks_dir};
use crate::doors::{Scene, layout};
use crate::process::Launch;

/// Any of the guard's hooks but `pre-push`.
pub(crate) fn pass_on(scene: &Scene, name: &str, args: &[OsString]) -> u8 {
    // A hook that can't find its repository, as during `git init`, has nothing to chain to.
    let own = own_hooks_dir(&scene.git(&[])).ok();
    own.and_then(|dir| chain(scene, &dir, name, args)).map_or(0, Launch::exec)
}

/// The repository's own hook by this name, if it has one.
pub(crate) fn chain(scene: &Scene, dir: &Path, name: &str, args: &[OsString]) -> Option<Launch> {
    let own = dir.join(name);
    let is_ours = crate::doors::real::is_shim(&own);
    (can_run(&own) && !is_ours).then(|| {
        let every_hook = scene.guard.dir().map(|dir| hooks_var(dir, Some(layout::HOOKS)));
        scene.programs().cover_children(Launch::new(own, args).vars(every_hook))
    })
}
