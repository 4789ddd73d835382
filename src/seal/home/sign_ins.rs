//! Keeps a harness's sign-in the same on both sides, since refreshing it on one may void it on the other.
//! Only the named keys of its file ever cross.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::seal::dir::Entry;

type Object = Map<String, Value>;

pub struct SignIn {
    persons: PathBuf,
    agents: PathBuf,
    keys: &'static [&'static str],
    /// What both sides had when they were last compared.
    agreed: Option<Object>,
}

impl SignIn {
    /// Both paths have their links resolved.
    pub fn new(persons: PathBuf, agents: PathBuf, keys: &'static [&'static str]) -> Self {
        Self { persons, agents, keys, agreed: None }
    }

    /// At first, and if both have changed, the person's counts. Signing out in the seal signs nobody else out.
    pub fn reconcile(&mut self) -> std::io::Result<()> {
        let (Some(persons), Some(agents)) = (
            object_at(&self.persons),
            object_at(&self.agents).or_else(|| self.agreed.is_none().then(Object::new)),
        ) else {
            // One is being written.
            return Ok(());
        };
        let shared = |all: &Object| -> Object {
            // opencode fetches its config from where an entry of this type says.
            let is_shared = |(key, value): &(&String, &Value)| {
                self.keys.contains(&key.as_str()) && value.get("type").is_none_or(|kind| kind != "wellknown")
            };
            all.iter().filter(is_shared).map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        let (theirs, ours) = (shared(&persons), shared(&agents));
        let (file, mut whole, newer) = match &self.agreed {
            _ if theirs == ours => {
                self.agreed = Some(theirs);
                return Ok(());
            }
            Some(agreed) if *agreed == theirs && ours.is_empty() => return Ok(()),
            Some(agreed) if *agreed == theirs => {
                (&self.persons, persons, theirs.into_iter().chain(ours).collect())
            }
            _ => (&self.agents, agents, theirs),
        };
        let newer: Object = newer;
        if shared(&whole) != newer {
            whole.retain(|key, _| !self.keys.contains(&key.as_str()));
            whole.extend(newer.clone());
            Entry::private(serde_json::to_vec_pretty(&whole)?).put_at(file)?;
        }
        self.agreed = Some(newer);
        Ok(())
    }
}

fn object_at(file: &std::path::Path) -> Option<Object> {
    Entry::at(file).map_or(Some(Object::new()), |entry| serde_json::from_slice(entry.content()?).ok())
}
