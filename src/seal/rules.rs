//! What is shown, copied and replaced: the tables in `policy/seal/`, whose comments explain each key.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

type Words = Vec<&'static str>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub struct Rules {
    pub system: System,
    pub home: HomeRules,
    pub logins: Logins,
    pub harnesses: Harnesses,
    pub secrets: Secrets,
    pub git: GitRules,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub struct System {
    pub shown: Words,
    pub name_service: Words,
    pub devices: Words,
    pub settings: Words,
    pub dropped: Words,
    pub not_handed_over: Words,
    pub handed_over: Words,
    pub may_read_input: Words,
    pub reads_the_workspace: Words,
    pub not_forges: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub struct HomeRules {
    pub toolchains: Words,
    pub caches: Words,
    pub settings: Words,
    pub moved: BTreeMap<&'static str, &'static str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub struct Logins {
    pub login: Vec<Login>,
    pub needs: BTreeMap<&'static str, Needs>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    pub name: &'static str,
    pub tools: Words,
    pub paths: Words,
    pub variables: Words,
    pub is_the_machine: bool,
}

/// Which of a tool's commands need its login.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", bound(deserialize = "'de: 'static"))]
pub enum Needs {
    Except(Words),
    Only(Words),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub struct Harnesses {
    pub harness: Vec<Harness>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Harness {
    pub name: &'static str,
    pub model_keys: Words,
    pub settings: Words,
    pub shown: Words,
    pub history: Words,
    pub never_back: Words,
    pub history_of: &'static str,
    pub copied_once: Words,
    pub servers: Words,
    pub switches: BTreeMap<&'static str, &'static str>,
    pub detaches: Words,
    pub sign_in: Vec<SignIn>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub file: &'static str,
    pub keys: Words,
    #[serde(default)]
    pub is_a_clouds: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub struct Secrets {
    pub strong: Words,
    pub weak: Words,
    pub about: Words,
    pub shapes: Words,
    pub model_shapes: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub struct GitRules {
    pub harmless: Words,
    pub tracking: Words,
    pub files: Words,
}

#[expect(clippy::expect_used, reason = "the tables are constant, and every test of the seal reads them")]
pub static RULES: LazyLock<Rules> = LazyLock::new(|| {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/seal.json"))).expect("valid tables")
});

pub fn harnesses() -> std::slice::Iter<'static, Harness> {
    RULES.harnesses.harness.iter()
}

pub fn logins() -> std::slice::Iter<'static, Login> {
    RULES.logins.login.iter()
}

/// Whether an approved command gets this variable of the agent's.
pub fn is_handed_over(name: &str) -> bool {
    !is_listed(&RULES.system.not_handed_over, name) || is_listed(&RULES.system.handed_over, name)
}

/// Whether `text` is one of `patterns`, each of which may have one `*`.
pub fn is_listed(patterns: &[&str], text: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => *pattern == text,
    })
}
