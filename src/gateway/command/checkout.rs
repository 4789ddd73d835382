//! A clean checkout for a command to run in. All of it comes from the mirrors, and none from the agent's own.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::error::{Context, Result};
use crate::gateway::access::Access;
use crate::gateway::mirrors::isolated_git;
use crate::repo::{Git, Limits};
use crate::seal::{OWN_DIR, Walls};

use super::sealed::outside;

/// Past either, the command gets the history and no files. A push of a few bytes can describe millions.
const MOST_FILES: usize = 100_000;
const MOST_BYTES: u64 = 1 << 30;
const CANT_MAKE: &str = "can't make a checkout for the command";

#[derive(Clone, Debug)]
pub struct Checkout {
    pub repository: Option<String>,
    /// The repository that holds the branch.
    pub source: Option<String>,
    pub branch: Option<String>,
    /// As the command sees it.
    pub cwd: PathBuf,
}

impl Checkout {
    /// Each remote's name and repository. The last is the one that the command is about.
    fn remotes(&self) -> Vec<(&str, &str)> {
        let origin = self.source.as_deref().map(|source| ("origin", source));
        let upstream = self.repository.as_deref().map(|repository| ("upstream", repository));
        origin.into_iter().chain(if self.repository == self.source { None } else { upstream }).collect()
    }

    /// `history_for` are the arguments of a command that reads commits. Any other gets only the remotes and
    /// the branch's name, and so costs no clone.
    pub fn make(&self, access: &Access, walls: &mut Walls, history_for: Option<&[String]>) -> Result<()> {
        let dir = outside(walls, &self.cwd)?;
        fs::create_dir_all(&dir).context(CANT_MAKE)?;
        let git = Git { cwd: Some(dir.clone()), ..isolated_git(&access.gateway.home) };
        let branch = self.branch.as_deref().unwrap_or("main");
        git.bytes(&["init", "--quiet", "--template=", &format!("--initial-branch={branch}")])?;

        // With no links in it, nothing that is written into the checkout can land outside.
        let mut settings = vec![("core.symlinks".to_owned(), "false".to_owned())];
        for (name, repository) in self.remotes() {
            settings.push((format!("remote.{name}.url"), access.upstream.forge.url_of(repository)));
            settings.push((format!("remote.{name}.fetch"), format!("+refs/heads/*:refs/remotes/{name}/*")));
        }
        if let Some((name, _)) = self.remotes().last() {
            settings
                .extend(["gh", "glab"].map(|tool| (format!("remote.{name}.{tool}-resolved"), "base".into())));
            settings.push((format!("branch.{branch}.remote"), "origin".into()));
            settings.push((format!("branch.{branch}.merge"), format!("refs/heads/{branch}")));
        }
        for (key, value) in settings {
            git.bytes(&["config", "--", &key, &value])?;
        }
        match history_for {
            Some(args) => self.add_history(access, walls, &git, branch, args),
            None => Ok(()),
        }
    }

    fn add_history(
        &self,
        access: &Access,
        walls: &mut Walls,
        git: &Git,
        branch: &str,
        args: &[String],
    ) -> Result<()> {
        let (mut outside, mut inside, mut refs, mut head) =
            (String::new(), String::new(), BTreeMap::new(), None);
        for (remote, repository) in self.remotes() {
            let mirror = access.mirror(repository);
            // A token may reach the API and not git. The command then says what it lacks.
            let Ok(forge) = mirror.sync(false) else { continue };
            let shown_at = format!("{OWN_DIR}/objects/{remote}");
            outside += &format!("{}\n", mirror.objects().display());
            inside += &format!("{shown_at}\n");
            walls.show(mirror.objects().canonicalize().context(CANT_MAKE)?, shown_at);

            let default = forge.default_branch().unwrap_or_default();
            let is_named =
                |name: &str| name == branch || name == default || args.iter().any(|arg| arg.ends_with(name));
            for (name, id) in &forge.tips {
                match (name.strip_prefix("refs/heads/"), name.strip_prefix("refs/tags/")) {
                    (Some(short), _) if is_named(short) => {
                        refs.insert(format!("refs/remotes/{remote}/{short}"), id.clone());
                        // `gh pr create --fill` compares local branches.
                        refs.entry(name.clone()).or_insert_with(|| id.clone());
                    }
                    (_, Some(short)) if is_named(short) && remote == "origin" => {
                        refs.insert(name.clone(), id.clone());
                    }
                    _ => {}
                }
            }
            let tip_of = |name: &str| forge.tips.get(&format!("refs/heads/{name}")).cloned();
            head = head.or_else(|| tip_of(branch)).or_else(|| tip_of(&default));
        }
        let Some(head) = head else { return Ok(()) };

        let alternates = super::sealed::outside(walls, &self.cwd)?.join(".git/objects/info/alternates");
        fs::write(&alternates, outside).context(CANT_MAKE)?;
        let updates: String = refs.iter().map(|(name, id)| format!("update {name} {id}\n")).collect();
        git.text_from(&["update-ref", "--stdin"], &updates)?;
        git.bytes(&["update-ref", "HEAD", &head])?;
        if is_small_enough(git, &head) {
            // An attribute such as `ident` or `working-tree-encoding` makes a file larger than its object.
            git.without_attributes().bytes(&["reset", "--quiet", "--hard"])?;
        }
        fs::write(&alternates, inside).context(CANT_MAKE)
    }
}

fn is_small_enough(git: &Git, commit: &str) -> bool {
    let git = git.within(Limits::FOR_A_LOOK);
    let Ok(sizes) = git.text(&["ls-tree", "-r", "-t", "--format=%(objectsize)", commit]) else {
        return false;
    };
    let bytes = sizes.lines().filter_map(|size| size.parse::<u64>().ok()).fold(0, u64::saturating_add);
    sizes.lines().count() <= MOST_FILES && bytes <= MOST_BYTES
}
