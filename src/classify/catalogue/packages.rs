//! Finds JavaScript packages and their workspaces by reading files.

use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::classify::Surroundings;
use crate::text;

/// How many directories up a file is looked for.
const MOST_PARENTS: usize = 16;

/// The few parts of a package.json that matter here. Package managers put up with any type in them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Package {
    #[serde(skip)]
    pub dir: String,
    name: Value,
    scripts: Value,
    workspaces: Value,
}

/// `dir` and the directories above it.
pub fn upwards(dir: &str) -> impl Iterator<Item = String> {
    std::iter::successors(Some(dir.to_owned()), |dir| Some(join(dir, ".."))).take(MOST_PARENTS)
}

fn join(dir: &str, path: &str) -> String {
    if dir == "." { path.into() } else { format!("{}/{path}", dir.trim_end_matches('/')) }
}

impl Package {
    pub fn nearest(start: &str, around: &dyn Surroundings) -> Option<Self> {
        upwards(start).find_map(|dir| Self::at(dir, around))
    }

    fn at(dir: String, around: &dyn Surroundings) -> Option<Self> {
        let bytes = around.read(&join(&dir, "package.json"))?;
        let text = text::decode(&bytes);
        Some(Self { dir, ..serde_json::from_str(&text).unwrap_or_default() })
    }

    pub fn manifest(&self) -> String {
        join(&self.dir, "package.json")
    }

    pub fn scripts(&self) -> impl Iterator<Item = &str> {
        self.scripts.as_object().into_iter().flat_map(|scripts| scripts.keys()).map(String::as_str)
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.scripts.get(name)?.as_str()
    }

    /// The workspaces with these names or paths.
    pub fn workspaces(&self, selectors: &[&str], around: &dyn Surroundings) -> Vec<Self> {
        let root = upwards(&self.dir).find_map(|dir| Some((members(&dir, around)?, dir)));
        let (members, root) = root.unwrap_or_default();
        let dirs = members
            .iter()
            .filter(|member| !member.starts_with('!'))
            .flat_map(|member| matching(&root, member, around));
        let dirs: Vec<String> = dirs.chain([root.clone()]).collect();
        let mut found = Vec::new();
        for selector in selectors {
            // pnpm's `app...` adds the dependencies, and `{dir}` is a path.
            let selector =
                selector.trim_start_matches("...").trim_end_matches("...").trim_matches(['{', '}', '^']);
            let patterns = [WildMatch::new(selector), WildMatch::new(&format!("@*/{selector}"))];
            let fits = |name: &str| patterns.iter().any(|pattern| pattern.matches(name));
            let named = dirs.iter().filter_map(|dir| Self::at(dir.clone(), around));
            found.extend(named.filter(|package| fits(package.name.as_str().unwrap_or_default())));
            found.extend(
                matching(&self.dir, selector, around).into_iter().filter_map(|dir| Self::at(dir, around)),
            );
        }
        found.dedup_by(|one, other| one.dir == other.dir);
        found
    }
}

/// The directories that a pattern such as `packages/*` names. A `**` is followed one or two levels down.
fn matching(from: &str, pattern: &str, around: &dyn Surroundings) -> Vec<String> {
    if pattern.contains("**") && pattern.matches('*').count() < 4 {
        return ["*", "*/*"]
            .iter()
            .flat_map(|levels| matching(from, &pattern.replace("**", levels), around))
            .collect();
    }
    pattern.split('/').filter(|part| !matches!(*part, "" | ".")).fold(vec![from.into()], |dirs, part| {
        let inside = |dir: &String| match part.contains('*') {
            true => around
                .directories(dir)
                .iter()
                .filter(|name| *name != "node_modules" && WildMatch::new(part).matches(name))
                .map(|name| join(dir, name))
                .collect(),
            false => vec![join(dir, part)],
        };
        dirs.iter().flat_map(inside).collect()
    })
}

/// The patterns for a root's workspaces; `None` if the directory is no root.
fn members(dir: &str, around: &dyn Surroundings) -> Option<Vec<String>> {
    let listed: Value = match around.read(&join(dir, "pnpm-workspace.yaml")) {
        Some(bytes) => serde_norway::from_slice(&bytes).ok()?,
        None => Package::at(dir.into(), around)?.workspaces,
    };
    Vec::deserialize(listed.get("packages").unwrap_or(&listed)).ok()
}
