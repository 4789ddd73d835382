//! The files that a command reads: copies of what the door sent, put where the arguments say that they are.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sealed::outside;
use crate::classify::Surroundings;
use crate::error::{Context, Result};
use crate::gateway::holding::Holding;
use crate::policy::Triggers;
use crate::seal::{BARE_SYSTEM, OWN_DIR, Walls};
use crate::wire::MAX_BODY;

pub const STANDARD_INPUT: &str = "-";
const CANT_COPY: &str = "can't copy a file that the command names";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredInput {
    /// As the arguments spell it.
    pub name: String,
    /// In the job's holding.
    pub file: String,
    pub size: u64,
    pub digest: String,
}

/// Where the command starts: as deep as the agent's own directory, so that `..` has somewhere to lead.
pub fn directory_for(agents: &str) -> PathBuf {
    let parts = Path::new(agents)
        .components()
        .filter(|part| matches!(part, Component::Normal(name) if *name != ".git"));
    Path::new("/work").components().chain(parts.take(64)).collect()
}

/// Each directory on the way to an input, and then the input itself. `None` if one of them is where a
/// program, a library or any settings are looked for.
fn way_to(cwd: &Path, name: &str) -> Option<Vec<PathBuf>> {
    let name = if name == STANDARD_INPUT { "/dev/stdin" } else { name };
    let (mut way, mut here) = (Vec::new(), cwd.to_path_buf());
    for part in Path::new(name).components() {
        match part {
            Component::ParentDir => _ = here.pop(),
            Component::Normal(name) if name.eq_ignore_ascii_case(".git") => return None,
            _ => here.push(part),
        }
        way.push(here.clone());
    }
    let is_reserved = |path: &PathBuf| {
        BARE_SYSTEM.iter().chain(&["/etc", "/proc", OWN_DIR]).any(|dir| path.starts_with(dir))
    };
    (!way.is_empty() && !way.iter().any(is_reserved)).then_some(way)
}

/// With two names for one file, the command would read another text than the one that was judged.
pub fn each_has_its_own_place(inputs: &[StoredInput], cwd: &Path) -> bool {
    let places: BTreeSet<PathBuf> =
        inputs.iter().filter_map(|input| way_to(cwd, &input.name)?.pop()).collect();
    places.len() == inputs.len()
}

/// The checkout has no links, so no copy lands anywhere but at its own path.
pub fn copy_in(inputs: &[StoredInput], holding: &Holding, walls: &Walls) -> Result<()> {
    for input in inputs {
        let way = way_to(&walls.cwd, &input.name).unwrap_or_default();
        let Some((file, dirs)) = way.split_last() else { continue };
        for dir in dirs {
            fs::create_dir_all(outside(walls, dir)?).context(CANT_COPY)?;
        }
        fs::copy(holding.path(&input.file), outside(walls, file)?).context(CANT_COPY)?;
    }
    Ok(())
}

/// What the classifier may see of the place where the command runs: its inputs, and no variable or alias.
pub struct Given<'a> {
    pub inputs: &'a [StoredInput],
    pub holding: &'a Holding,
    pub triggers: &'a Triggers,
}

impl Surroundings for Given<'_> {
    fn var(&self, _: &str) -> Option<String> {
        None
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let input = self.inputs.iter().find(|input| input.name == path && input.size <= MAX_BODY as u64)?;
        fs::read(self.holding.path(&input.file)).ok()
    }

    fn triggers(&self) -> &Triggers {
        self.triggers
    }
}
