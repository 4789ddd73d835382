//! Opens a relay, and writes the files and variables that lead to it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::address::RelayAddress;
use super::certificate::Certificates;
use super::hosts::Host;
use super::names::{AUTH_VAR, CA_FILE, GATEWAY_VAR, ROUTES_FILE, SECRET_FILE, SSH_COMMAND_VAR};
use super::plan::{File, InASeal, Plan};
use super::relay::{Gateway, Listeners, Relay, hide_memory};
use super::routes::Published;
use super::runtimes::Runtimes;
use super::tag::{CALL_VAR, NO_TAG};
use super::{clis, git, proxies, ssh, unrouting};
use crate::client::{Address, Client};
use crate::environment::{Environment, PARAMETERS_VAR, Variables, set};
use crate::error::{Context, Result};
use crate::secret::Secret;
use crate::wire::{Forge, direct_forge};

pub fn forges(client: &Client) -> Result<Vec<Forge>> {
    client.get("/api/agent/forges")
}

/// For a guard's start, which an authority that is away must not hold up.
pub fn forges_if_quick(client: &Client) -> Vec<Forge> {
    forges(&client.with_patience(Duration::from_secs(1))).unwrap_or_default()
}

/// The variables whose values routing builds on. No token is among them.
pub fn persons_settings() -> Result<Vec<String>> {
    let of_tools = [clis::GH.variable, clis::GLAB.variable, SSH_COMMAND_VAR, ssh::PERSONS_COMMAND_VAR];
    let mut names: Vec<String> = proxies::variable_names().chain(of_tools).map(String::from).collect();
    names.extend(Runtimes::built_in()?.variable_names().map(String::from));
    Ok(names)
}

pub struct Routing {
    /// It listens already, but answers only once it is served.
    pub relay: Relay,
    pub files: Vec<File>,
    pub variables: Variables,
    /// To go ahead of the rest of `GIT_CONFIG_PARAMETERS`.
    pub git_parameter: OsString,
}

impl Routing {
    /// The files are for `dir`, which is private to the agent's user. SSH remotes are routed only with a guard's
    /// directory.
    pub fn open(
        dir: &Path,
        gateway: Gateway,
        forges: &[Forge],
        person: &Environment,
        guard_dir: Option<&Path>,
        seal: Option<&InASeal>,
    ) -> Result<Self> {
        let hosts = Host::all_of(forges);
        let all_hosts = [hosts.clone(), Host::all_of(seal.map(|_| direct_forge()).as_slice())].concat();
        let listeners = Listeners::open(seal.map_or(dir, |seal| seal.socket_dir))?;
        let address = RelayAddress { port: listeners.port()?, secret: Secret::generate('r')? };
        let certificates = Certificates::for_hosts(&all_hosts)?;
        let plan = Plan {
            dir,
            guard_dir,
            relay: &address,
            forges,
            hosts: &hosts,
            person,
            seal,
            files: Default::default(),
        };

        plan.add(CA_FILE, &*certificates.authority);
        git::configure(&plan);
        let ssh_command = guard_dir.map(ssh::stand_in_command);
        let mut variables = [clis::configure(&plan)?, proxies::configure(&plan)].concat();
        if !hosts.is_empty() {
            variables.extend(Runtimes::built_in()?.configure(&plan, &certificates.authority));
        }
        variables
            .extend(ssh_command.iter().flat_map(|ours| ssh::wrapping(ours, person.get(SSH_COMMAND_VAR))));
        if seal.is_none() {
            variables.push(unrouting::record(person, &variables, &persons_settings()?));
        }

        let published = Published {
            relay: address.clone(),
            forges: forges.into(),
            ssh_command,
            reach: seal.map(|seal| seal.reach.clone()).unwrap_or_default(),
            takes_any_ssh_host: seal.is_some_and(|seal| !seal.has_own_ssh),
        };
        plan.add(ROUTES_FILE, serde_json::to_vec(&published).context(ROUTES_FILE)?);
        variables.push(set(AUTH_VAR, plan.add(SECRET_FILE, address.secret.expose())));
        variables.push(set(GATEWAY_VAR, address.url()));
        variables.push(set(CALL_VAR, NO_TAG));

        let (onward, files) =
            (proxies::persons_proxies(seal.map_or(person, |seal| seal.persons)), plan.files.take());
        let relay = Relay::new(listeners, address, all_hosts, certificates.server, gateway, onward);
        Ok(Self { relay, files, variables, git_parameter: OsString::from_vec(git::parameter(dir)) })
    }

    /// As [`Self::open`] with no seal, with the files written.
    pub fn fill(
        dir: &Path,
        gateway: Gateway,
        forges: &[Forge],
        person: &Environment,
        guard_dir: Option<&Path>,
    ) -> Result<Self> {
        let routing = Self::open(dir, gateway, forges, person, guard_dir, None)?;
        routing.files.iter().try_for_each(File::write).map(|()| routing)
    }

    /// Every change to `person`'s environment, git's parameters included.
    pub fn changes_to(&self, person: &Environment) -> Variables {
        let mut parameters = self.git_parameter.clone();
        if let Some(theirs) = person.get(PARAMETERS_VAR) {
            parameters.push(" ");
            parameters.push(theirs);
        }
        [self.variables.clone(), vec![set(PARAMETERS_VAR, parameters)]].concat()
    }
}

/// Runs `command` with its tools routed to `server`, through a relay on threads of this process that ends with it.
/// The caller has cleared the command's environment, and removes `dir` afterwards.
pub fn run_routed(
    dir: &Path,
    server: &Address,
    key: &Secret,
    forges: &[Forge],
    command: &mut Command,
) -> Result<ExitStatus> {
    let program = Path::new(command.get_program()).display().to_string();
    if forges.is_empty() {
        return command.status().context(format_args!("can't run {program}"));
    }
    crate::config::create_private_dir(dir)?;
    let person = Environment::of_command(command);
    let routing = Routing::fill(dir, Gateway::at(server, key)?, forges, &person, None)?;
    crate::process::change_vars(command, routing.changes_to(&person));

    hide_memory();
    let mut child = command.spawn().context(format_args!("can't run {program}"))?;
    let (running, ended) = tokio::sync::oneshot::channel::<()>();
    std::thread::scope(|threads| {
        threads.spawn(|| routing.relay.serve_until(ended));
        let status = child.wait().context(program);
        drop(running);
        status
    })
}
