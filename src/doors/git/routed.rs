//! What a door does about a push that the gateway will judge.

use std::process::ExitStatus;

use crate::doors::gate::{self, Gate};
use crate::doors::tagged::{self, Tagged};
use crate::doors::{Gated, Guard, Scene, tracking};
use crate::policy::{Action, Change, Push, RefUpdate, Verdict};
use crate::process::Launch;
use crate::route::Routes;
use crate::wire::{LfsPush, RepeatedPush};

/// Says so if an approval has sent this push already. With a status, git must not run: it would fail on a ref
/// that is gone by now, or send once more what leaves no ref behind.
pub fn repeat(scene: &Scene, routes: &Routes, push: &Push) -> Gated<Option<ExitStatus>> {
    let guard = scene.guard;
    let asked = RepeatedPush {
        url: push.url.clone(),
        refs: push.updates.iter().map(|update| (update.name.clone(), update.new.clone())).collect(),
        options: push.options.clone(),
        call: Some(Tagged::new(guard, routes)?.tag.id),
    };
    let Some(sent) = tagged::heed(guard.client()?.post("/api/agent/repeated-pushes", &asked)?)? else {
        return Ok(None);
    };
    let stays = |update: &RefUpdate| update.change != Change::Delete && !update.is_for_review();
    let git_finds_it_done = sent.exit_status() == 0 && push.updates.iter().all(stays);
    if git_finds_it_done {
        return Ok(None);
    }
    tracking::catch_up(scene, &sent);
    Ok(Some(tagged::replay(&sent)))
}

/// The gateway copies a repository before it judges the first push to it, and git says nothing meanwhile.
pub fn show_progress(client: crate::client::Client) {
    const EVERY: std::time::Duration = std::time::Duration::from_secs(2);
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(EVERY);
            let Ok(Some(bytes)) = client.get::<Option<u64>>("/api/agent/first-copies") else { return };
            eprintln!(
                "ceiling: the gateway is making its first copy of the repository: {} MiB so far",
                bytes >> 20
            );
        }
    });
}

/// For the hook of a git that met no shim, and so can't be tagged: whether only a pattern would stop the push.
pub fn is_left_to_patterns(guard: &Guard, routes: &Routes, action: &Action) -> Gated<bool> {
    let matched = gate::matching(guard.restrictions()?, &action.effects);
    if !matched.deny.is_empty() {
        return Ok(true);
    }
    if matched.ask.is_empty() || routes.tag().is_some_and(|tag| tag.asks.is_some()) {
        return Ok(false);
    }
    let mut unworded = action.effects.clone();
    unworded.iter_mut().for_each(|effect| effect.words.clear());
    Ok(gate::preview(guard, &unworded)?.iter().all(|decision| decision.policy == Verdict::AutoApprove))
}

/// `git lfs push` only uploads to the gateway, which is then asked to send the objects on.
pub fn lfs_push(
    gate: Gate,
    routes: &Routes,
    action: &Action,
    url: &str,
    launch: Launch,
) -> Gated<ExitStatus> {
    Tagged::restricted(gate, routes, action)?;
    let (guard, since) = (gate.guard, chrono::Utc::now());
    let status = launch.run();
    if !status.success() {
        return Ok(status);
    }
    let asked = LfsPush {
        url: url.into(),
        since,
        restrictions: gate::matching(guard.restrictions()?, &action.effects),
    };
    let sent = gate::patiently(guard, gate::patience()?, || {
        tagged::heed(guard.client()?.carrying_out().post("/api/agent/lfs-pushes", &asked)?)
    })?;
    Ok(sent.map_or(status, |sent| tagged::replay(&sent)))
}
