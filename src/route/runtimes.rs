//! Gives each runtime the guard's certificate authority, as `policy/runtimes.toml` says.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::plan::Plan;
use crate::environment::{Environment, Variables, set};
use crate::error::{Context, Result};

/// The variable whose bundle a settings file names.
const MAIN_BUNDLE: &str = "SSL_CERT_FILE";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runtimes {
    switches: BTreeMap<String, String>,
    bundle: Vec<Bundle>,
    settings_file: Vec<SettingsFile>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Bundle {
    variable: String,
    inherits: Vec<String>,
    adds: bool,
    only_if_set: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SettingsFile {
    variable: String,
    in_home: String,
    line: String,
}

impl Runtimes {
    pub fn built_in() -> Result<Self> {
        toml::from_str(include_str!("../../policy/runtimes.toml")).context("runtimes.toml")
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &str> {
        let bundles = self.bundle.iter().map(|bundle| &bundle.variable);
        let files = self.settings_file.iter().map(|file| &file.variable);
        self.switches.keys().chain(bundles).chain(files).map(String::as_str)
    }

    /// `authority` is PEM.
    pub fn configure(&self, plan: &Plan, authority: &str) -> Variables {
        let is_set = |name: &str| plan.person.get(name).is_some();
        let switches = self.switches.iter().filter(|(name, _)| !is_set(name));
        let mut variables: Variables = switches.map(|(name, value)| set(name, value)).collect();

        // Most variables name the same certificates, and so share one file.
        let mut written = BTreeMap::<Option<PathBuf>, PathBuf>::new();
        for bundle in self.bundle.iter().filter(|bundle| !bundle.only_if_set || is_set(&bundle.variable)) {
            let source = bundle.source(plan.person);
            if !written.contains_key(&source) {
                let theirs = source.as_deref().map(|path| certificates_at(plan, path)).unwrap_or_default();
                let file =
                    plan.add(format!("bundle-{}.pem", written.len()), format!("{theirs}\n{authority}"));
                written.insert(source.clone(), file);
            }
            variables.extend(written.get(&source).map(|file| set(&bundle.variable, file)));
        }

        let main_bundle =
            Environment::default().with(variables.clone()).path(MAIN_BUNDLE).unwrap_or_default();
        for file in &self.settings_file {
            let theirs = plan.person.path(&file.variable).unwrap_or(plan.person.home().join(&file.in_home));
            let line = file.line.replace("{bundle}", &main_bundle.to_string_lossy());
            let ours = plan.add(&file.in_home, format!("{}\n{line}\n", plan.settings(&theirs)));
            variables.push(set(&file.variable, ours));
        }
        variables
    }
}

impl Bundle {
    /// Where the certificates are that the runtime trusted before.
    fn source(&self, person: &Environment) -> Option<PathBuf> {
        let theirs = [&self.variable].into_iter().chain(&self.inherits).find_map(|name| person.path(name));
        if self.adds { theirs } else { theirs.or_else(system_bundle) }
    }
}

fn system_bundle() -> Option<PathBuf> {
    const USUAL: [&str; 5] = [
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ];
    USUAL.into_iter().map(PathBuf::from).find(|file| file.is_file())
}

/// Python's requests also takes a directory, in which OpenSSL reads the files that are named by a hash and a number.
fn certificates_at(plan: &Plan, path: &Path) -> String {
    // A bundle may have a client's key in it too.
    let read = |file: &Path| {
        if plan.read(file).contains("PRIVATE KEY") { plan.settings(file) } else { plan.read(file) }
    };
    let Ok(entries) = std::fs::read_dir(path) else { return read(path) };
    let is_numbered =
        |file: &PathBuf| file.extension().is_some_and(|end| end.to_string_lossy().parse::<u8>().is_ok());
    let files = entries.flatten().map(|entry| entry.path()).filter(is_numbered);
    files.map(|file| read(&file) + "\n").collect()
}
