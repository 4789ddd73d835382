//! Git's doors: the shim, the same shim in git's own exec-path, and the hooks.

mod hooks;
mod local;
pub mod pre_push;
mod programs;
pub(crate) mod push;
mod steps;

use std::ffi::OsString;
use std::path::Path;

pub(crate) use hooks::{HOOK_NAMES, hook, hooks_var, is_attached, parameter as hooks_parameter};
pub(crate) use local::{gather as gather_local, stays_in_scratch};
pub(crate) use programs::Programs;

use super::gate::{self, Gate};
use super::real::Real;
use super::{Gated, Guard, Scene};
use crate::classify::git::{GitCall, Kind, resolve};
use crate::policy::{ActionType, Effect};
use crate::process::end_like;
use crate::repo::{self, Git, Range};
use crate::text;
use crate::wire::{Door, Evidence};

/// `git`, found on PATH.
pub(crate) fn shim(guard: &Guard, real: Real, args: &[OsString]) -> Gated<u8> {
    let door = if real.again { Door::GitAgain } else { Door::Git };
    enter(&Scene::with_programs(guard, Programs::new(guard, real)), door, args)
}

/// `git` or `git-NAME`, found in the private exec-path by a child of git.
pub(crate) fn nested(guard: &Guard, exec_path: &Path, name: &str, args: &[OsString]) -> Gated<u8> {
    let args: Vec<OsString> =
        name.strip_prefix("git-").map(OsString::from).into_iter().chain(args.iter().cloned()).collect();
    enter(&Scene::with_programs(guard, Programs::behind(guard, exec_path)), Door::Git, &args)
}

fn enter(scene: &Scene, door: Door, args: &[OsString]) -> Gated<u8> {
    let guard = scene.guard;
    let call = resolve(args, scene);
    let restricted = guard.restricts(&Effect::ordinary(call.words()));
    let gate = Gate { guard, door, attended: true };
    let ordinary = || Ok(scene.programs().launch(&call).exec());
    match &call.kind {
        Kind::Ordinary | Kind::Runs(_) if !restricted => return ordinary(),
        _ if steps::is_a_step_of_its_parent(&call) => return ordinary(),
        // Its last step is a `git push`, which knows the exact commit.
        Kind::SubtreePush if !restricted => return ordinary(),
        Kind::Push(push) if !push.dry_run => return push::shim(scene, gate, &call, push, command_line(args)),
        _ => {}
    }

    let git = scene.git(&call.globals);
    let location = scene.location(&call.globals);
    let has_no_effect =
        call.reading().effects.is_empty() || local::stays_in_scratch(scene, &call, location.as_ref());
    if has_no_effect && !restricted {
        return ordinary();
    }
    let permit = gate::patiently(guard, gate::patience()?, || {
        let effects = local::gather(scene, &call, has_no_effect)?;
        let action =
            gate::action(command_line(args), location.as_ref().map(|location| &*location.top), effects);
        gate.pass(action, &|action| evidence_of(&git, &action.effects))
    })?;
    Ok(end_like(permit.run(scene.programs().launch(&call))))
}

fn command_line(args: &[OsString]) -> String {
    format!("git {}", text::quoted(&text::lossy(args)))
}

impl GitCall {
    fn args(&self) -> Vec<String> {
        text::lossy(self.command.get(1..).unwrap_or_default())
    }
}

/// The commits that these effects would send, or else propose or merge.
pub(crate) fn evidence_of(git: &Git, effects: &[Effect]) -> Evidence {
    let pushes = effects
        .iter()
        .filter(|effect| effect.action_type == ActionType::GitPush)
        .filter_map(|effect| effect.push.as_ref());
    let updates =
        pushes.flat_map(|push| &push.updates).filter(|update| update.new.is_some() || update.old.is_some());
    let mut ranges: Vec<Range> = updates
        .map(|update| Range {
            old: update.old.clone(),
            new: update.new.clone(),
            drops: update.change.loses_commits(),
        })
        .collect();
    let mut known = "refs/remotes".to_owned();
    if let Some(effect) = effects.iter().find(|effect| effect.pull_request.is_some()) {
        // A pull request is read against its base, however much of it is pushed already.
        let head = effect
            .pull_request
            .as_ref()
            .map(|pr| pr.head.clone())
            .filter(|head| head.bytes().all(|byte| byte.is_ascii_hexdigit()));
        ranges = vec![Range { old: None, new: head, drops: false }];
        known = effect
            .binds
            .get("base")
            .map_or("refs/remotes/*/HEAD refs/remotes/*/main refs/remotes/*/master".into(), |base| {
                format!("refs/remotes/*/{base}")
            });
    }
    if ranges.is_empty() {
        return local::evidence(git, effects);
    }
    let args: Vec<&str> =
        ["for-each-ref", "--format=%(objectname)", "--"].into_iter().chain(known.split(' ')).collect();
    let known: Vec<String> = git.text(&args).unwrap_or_default().lines().map(String::from).collect();
    repo::evidence(git, ranges, &known)
}
