//! Remembers what routing replaced, so that entering a guard again starts from the person's own settings.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

use super::git;
use super::names::{AUTH_VAR, GATEWAY_VAR};
use super::tag::CALL_VAR;
use crate::environment::{Environment, PARAMETERS_VAR, Variables, set, unset};
use crate::secret::sha256;

const REPLACED_VAR: &str = "CEILING_REPLACED";

#[derive(Serialize, Deserialize)]
struct Replaced {
    #[serde(skip_serializing_if = "Option::is_none")]
    theirs: Option<String>,
    /// A [`digest`] of what took its place.
    ours: String,
}

fn digest(value: Option<&OsStr>) -> String {
    sha256(value.unwrap_or_default().as_bytes()).chars().take(8).collect()
}

/// The variable that records what `changes` do to those of `person`'s variables that are in `names`.
pub fn record(person: &Environment, changes: &Variables, names: &[String]) -> (OsString, Option<OsString>) {
    let routed = person.clone().with(changes.clone());
    let changed = names.iter().filter(|&name| routed.get(name) != person.get(name));
    let replaced =
        |name| Replaced { theirs: person.text(name).map(String::from), ours: digest(routed.get(name)) };
    let all: BTreeMap<_, _> = changed.map(|name| (name, replaced(name))).collect();
    set(REPLACED_VAR, serde_json::to_string(&all).unwrap_or_default())
}

/// Whether `environment` leads to a relay that has ended.
pub fn is_stale(environment: &Environment) -> bool {
    environment.path(AUTH_VAR).is_some_and(|file| !file.exists())
}

/// The changes that take the routes out of `environment`. A variable that has been given a new value keeps it.
pub fn unrouting(environment: &Environment) -> Variables {
    let (Some(secret_file), Some(relay)) = (environment.path(AUTH_VAR), environment.text(GATEWAY_VAR)) else {
        return Vec::new();
    };
    let end_of_proxy_url = relay.replace("http://", "@");
    let recorded = environment.text(REPLACED_VAR).unwrap_or_default();
    let mut variables: Variables = [REPLACED_VAR, AUTH_VAR, GATEWAY_VAR, CALL_VAR].map(unset).into();
    for (name, replaced) in serde_json::from_str::<BTreeMap<String, Replaced>>(recorded).unwrap_or_default() {
        let is_a_tagged_proxy = environment.text(&name).is_some_and(|url| url.ends_with(&end_of_proxy_url));
        if is_a_tagged_proxy || digest(environment.get(&name)) == replaced.ours {
            variables.push((name.into(), replaced.theirs.map(OsString::from)));
        }
    }

    let mut parameters = environment.get(PARAMETERS_VAR).unwrap_or_default().as_bytes().to_vec();
    let include = git::parameter(secret_file.parent().unwrap_or(&secret_file));
    if let Some(at) = memchr::memmem::find(&parameters, &include) {
        parameters.drain(at..at + include.len());
        variables.push(set(PARAMETERS_VAR, OsString::from_vec(parameters.trim_ascii().into())));
    }
    variables
}
