//! Routes a guard that lasts for one command. Its relay is a thread of `run`.

use std::path::Path;

use super::User;
use crate::doors::git::PARAMETERS_VAR;
use crate::error::{Code, Context, Result};
use crate::route::{Environment, Routing, Variables};
use crate::secret::Secret;
use crate::wire::Forge;

/// Fills `dir`, and adds the routes to the agent's `variables`.
pub(super) fn open(
    dir: &Path,
    key: &Secret,
    forges: &[Forge],
    user: Option<&User>,
    variables: &mut Variables,
) -> Result<Routing> {
    let environment = Environment::with(variables.clone());
    user.map_or(Ok(()), |user| user.give(dir))?;
    // It copies the agent's settings, so it runs as the agent: a link among them must not lead to root's files.
    let as_the_agent = || {
        user.map_or(Ok(()), User::assume).context("can't act as the agent's user")?;
        Routing::open(dir, key, forges, &environment, None)
    };
    let routing = std::thread::scope(|threads| threads.spawn(as_the_agent).join())
        .map_err(|_| Code::Failed.because("can't route to the gateway"))??;

    let mut parameters = routing.git_parameter.clone();
    parameters.push(" ");
    parameters.push(environment.path(PARAMETERS_VAR).unwrap_or_default());
    variables.extend(routing.variables.iter().cloned().chain([(PARAMETERS_VAR.into(), Some(parameters))]));
    Ok(routing)
}
