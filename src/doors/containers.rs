//! Asks a container engine whether a removal would touch only containers that are newer than the guard.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use chrono::DateTime;
use serde_json::Value;

use crate::classify::catalogue::{self, Invocation};
use crate::deadline::run_within;
use crate::policy::Time;

/// How long the engine has for all of its answers.
const PATIENCE: Duration = Duration::from_secs(4);

/// Flags of a removal that can't add containers to it. `--filter` only narrows a prune.
const HARMLESS: &[&str] = &["--force", "--volumes", "--ignore", "--stop", "--time", "--timeout", "--rmi"];

/// True only if the engine names at least one container that the command would remove, and says of every one
/// that it was created at or after `since`. `real` is the real tool that `name` stands for.
pub fn all_created_since(real: &Path, name: &str, args: &[String], since: Time) -> bool {
    let Some(tool) = catalogue::builtin(name) else { return false };
    let invocations = tool.invocations(name, args).unwrap_or_default();
    let [removal] = invocations.as_slice() else { return false };
    creation_times(real, args, removal)
        .is_some_and(|times| !times.is_empty() && times.iter().all(|&created| created >= since))
}

fn creation_times(real: &Path, args: &[String], removal: &Invocation) -> Option<Vec<Time>> {
    let (command, named) = removal.words.split_at_checked(removal.command_len)?;
    // Compose takes its project's flags between `compose` and the verb, so only the verb is replaced.
    let replaced = if command.first() == Some(&"compose") { 1 } else { command.len() };
    let globals = args.get(..removal.command_end.checked_sub(replaced)?)?;
    let engine = Engine { real, globals, deadline: Instant::now() + PATIENCE };
    let has_only = |more: &[&str]| {
        let mut own = removal.flags.iter().filter(|flag| flag.at >= globals.len());
        own.all(|flag| {
            flag.at >= removal.command_end && HARMLESS.iter().chain(more).any(|name| flag.is(name))
        })
    };

    let containers = match command {
        ["rm"] | ["container", "rm"] if has_only(&[]) => engine.inspect(named)?,
        ["container" | "system", "prune"] if has_only(&["--all", "--filter"]) => {
            engine.stopped(removal.values("--filter"))?
        }
        // The whole project, orphans included, is at least what goes.
        ["compose", "down" | "rm"] if has_only(&["--remove-orphans"]) => {
            objects(&engine.ask(&["ps", "--all", "--format", "json"])?)?
        }
        _ => return None,
    };
    containers.iter().map(created).collect()
}

struct Engine<'a> {
    real: &'a Path,
    globals: &'a [String],
    deadline: Instant,
}

impl Engine<'_> {
    fn inspect(&self, names: &[&str]) -> Option<Vec<Value>> {
        if names.is_empty() || names.iter().any(|name| name.starts_with('-')) {
            return None;
        }
        let containers = objects(&self.ask(&[&["container", "inspect"], names].concat())?)?;
        (containers.len() == names.len()).then_some(containers)
    }

    /// What a prune would take. Only `label=` means the same to `ps`; without the other filters, more is listed.
    fn stopped<'a>(&self, filters: impl Iterator<Item = &'a str>) -> Option<Vec<Value>> {
        let mut question = vec!["ps", "--all", "--quiet", "--no-trunc"];
        question.extend(
            filters.filter(|filter| filter.starts_with("label=")).flat_map(|label| ["--filter", label]),
        );
        let ids = self.ask(&question)?;
        let mut containers = self.inspect(&ids.split_whitespace().collect::<Vec<_>>())?;
        containers.retain(|container| container.pointer("/State/Running") != Some(&Value::Bool(true)));
        Some(containers)
    }

    /// The engine's answer, if it succeeds in time.
    fn ask(&self, question: &[&str]) -> Option<String> {
        let mut command = Command::new(self.real);
        command.args(self.globals).args(question).stdin(Stdio::null());
        let answer =
            run_within(&mut command, self.deadline.saturating_duration_since(Instant::now())).ok()?;
        answer.status.success().then(|| String::from_utf8_lossy(&answer.stdout).into_owned())
    }
}

/// Engines print a JSON array, or one object a line.
fn objects(answer: &str) -> Option<Vec<Value>> {
    let mut objects = Vec::new();
    for value in serde_json::Deserializer::from_str(answer).into_iter() {
        match value.ok()? {
            Value::Array(items) => objects.extend(items),
            object => objects.push(object),
        }
    }
    Some(objects)
}

/// `inspect` gives RFC 3339. Compose gives Unix seconds before 2.21, and since then Go's own format.
fn created(container: &Value) -> Option<Time> {
    let time = match container.get("Created") {
        Some(Value::Number(seconds)) => return DateTime::from_timestamp(seconds.as_i64()?, 0),
        Some(text) => DateTime::parse_from_rfc3339(text.as_str()?),
        None => DateTime::parse_and_remainder(container.get("CreatedAt")?.as_str()?, "%F %T%.f %z")
            .map(|(time, _zone)| time),
    };
    Some(time.ok()?.to_utc())
}
