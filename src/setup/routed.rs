//! Routes a guard that lasts for one command. Its relay is a thread of `run`.

use std::path::Path;

use super::User;
use crate::environment::{Environment, Variables};
use crate::error::{Code, Context, Result};
use crate::route::{Gateway, Keeper, Routing, unrouting};
use crate::wire::Forge;

/// Fills `dir`, and adds the routes to the agent's `variables`.
pub(super) fn open(
    dir: &Path,
    guard_dir: &Path,
    gateway: Gateway,
    forges: &[Forge],
    user: Option<&User>,
    variables: &mut Variables,
) -> Result<(Routing, Keeper)> {
    // This may be a guard inside another.
    variables.extend(unrouting(&Environment::of_this_process().with(variables.clone())));
    let person = Environment::of_this_process().with(variables.clone());
    user.map_or(Ok(()), |user| user.give(dir))?;
    // It copies the agent's settings, so it runs as the agent: a link among them must not lead to root's files.
    let as_the_agent = || -> Result<_> {
        user.map_or(Ok(()), User::assume).context("can't act as the agent's user")?;
        let keeper = Keeper::start(dir, None)?;
        Ok((Routing::fill(dir, gateway, forges, &person, Some(guard_dir))?, keeper))
    };
    let (routing, keeper) = std::thread::scope(|threads| threads.spawn(as_the_agent).join())
        .map_err(|_| Code::Failed.because("can't route to the gateway"))??;
    variables.extend(routing.changes_to(&person));
    Ok((routing, keeper))
}
