//! Proves that the guard is live, by trying each of its parts.

mod credentials;
mod doors;
mod finding;
mod gateway;
mod seal;
mod separation;

use std::path::Path;

pub use finding::{Finding, Health};
use finding::{fails, holds, named};
use serde::Serialize;

use crate::doors::Guard;
use crate::error::{Code, Result};
use crate::wire::Standing;

/// An error is a failure, and its hint is the fix.
type Check = fn(&Guard, &Path) -> Result<Finding>;

const CHECKS: &[(&str, Check)] = &[
    ("shell", doors::shell),
    ("login shell", doors::login_shell),
    ("shims", doors::shims),
    ("pre-push hook", doors::pre_push_hook),
    ("authority", authority),
    ("config", config),
];

const SEAL_CHECKS: &[(&str, Check)] = &[
    ("walls", seal::walls),
    ("sockets", seal::sockets),
    ("lent", seal::lent),
    ("gateway", seal::gateway),
    ("secrets", seal::secrets),
];

const SEPARATION_CHECKS: &[(&str, Check)] = &[
    ("guard's files", separation::guards_files),
    ("owner's files", separation::owners_files),
    ("ways to root", separation::ways_to_root),
];

/// With a forge and a separate user, these are what it takes for no route round the shims to write.
const GATEWAY_CHECKS: &[(&str, Check)] = &[
    ("gateway", gateway::routes),
    ("remotes", gateway::remotes),
    ("forge credentials", credentials::readable),
];

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Setup {
    Unguarded,
    OneUser,
    Sealed,
    SeparateUser,
    Gateway,
}

#[derive(Serialize)]
pub struct Report {
    pub ok: bool,
    pub setup: Setup,
    pub checks: Vec<Finding>,
}

pub fn examine() -> Report {
    let unguarded = |why| Report { ok: false, setup: Setup::Unguarded, checks: vec![named("guard", why)] };
    let guard = match Guard::find() {
        Ok(guard) => guard,
        Err(why) => return unguarded(Err(why.hint("Start or install the guard again."))),
    };
    let Some((guard, dir)) = guard.as_ref().and_then(|guard| Some((guard, guard.dir()?))) else {
        let start = "Start one with `ceiling run -- CMD`, or enter an installed one with `. DIR/env`.";
        return unguarded(fails("this shell is not in a guard", start));
    };
    let run = |checks: &[(&'static str, Check)]| {
        Vec::from_iter(checks.iter().map(|(name, check)| named(name, check(guard, dir))))
    };
    let report = |setup, checks: Vec<Finding>| Report {
        ok: checks.iter().all(|check| check.status != Health::Failed),
        setup,
        checks,
    };
    if guard.manifest.is_sealed {
        return report(Setup::Sealed, run(&[CHECKS, SEAL_CHECKS].concat()));
    }
    let (mut checks, of_gateway) = (run(&[CHECKS, SEPARATION_CHECKS].concat()), run(GATEWAY_CHECKS));
    let all_hold = of_gateway.iter().all(|check| check.status == Health::Ok);
    let setup = match separation::is_whole(guard, dir) {
        true if all_hold && !gateway::forges(guard).is_empty() => Setup::Gateway,
        true => Setup::SeparateUser,
        false => Setup::OneUser,
    };
    checks.extend(of_gateway);
    report(setup, checks)
}

fn authority(guard: &Guard, _: &Path) -> Result<Finding> {
    match guard.client()?.get::<Standing>("/api/agent/status") {
        Ok(now) => holds(format_args!(
            "{} knows this key as {}, in {} mode",
            guard.manifest.server, now.agent, now.mode
        )),
        Err(why) if why.code == Code::Unauthorized => {
            fails(why, "A person makes a new key with `ceiling agent rotate NAME`.")
        }
        Err(why) => Err(why),
    }
}

fn config(guard: &Guard, _: &Path) -> Result<Finding> {
    guard.settings()?;
    guard.restrictions()?;
    crate::config::Settings::read(&guard.manifest.config_dir.join(crate::config::POLICY_FILE))?;
    holds("the settings and every permissions.json parse")
}
