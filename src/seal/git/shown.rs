//! What a seal has of git's: copies of the person's settings, hooks of the agent's own, and worktrees to keep.

use std::path::{Path, PathBuf};

use super::aside::{self, Aside, INDEX, SHOWN_AT};
use super::ledger::{ALTERNATES, Ledgers, covered_hooks};
use super::settings::PersonsGit;
use super::survey::{hooks_in, stores_in};
use crate::config::create_private_dir;
use crate::error::{Context, Result};
use crate::files::entries;
use crate::repo::{config_section, pointed_to};
use crate::seal::dir::{Dir, Entry};
use crate::seal::home::Copies;
use crate::seal::layout::Layout;
use crate::seal::rules::{RULES, is_listed};
use crate::seal::walls::What;
use crate::wire::Repository;

/// Git asks this last, and only about a host that the gateway doesn't serve.
const NO_CREDENTIAL: &str = "!f() { test $1 != get || echo 'ceiling: the seal has no credential for this host; a \
                             person has the gateway serve it with `ceiling run --remote URL`' >&2; }; f";

pub fn show_git(layout: &mut Layout, copies: &mut Copies, git: &PersonsGit) -> Result<()> {
    let (person, site) = (layout.person, layout.site);
    create_private_dir(&aside::dir(site))?;
    aside::write_index(site)?;
    layout.walls.add(SHOWN_AT, What::Writable(aside::dir(site)));

    let global = person.paths("$GIT_CONFIG_GLOBAL").pop().unwrap_or(person.home.join(".gitconfig"));
    let include = config_section("include", None, &[("path", &format!("{SHOWN_AT}/{INDEX}"))]);
    let include = format!(
        "\n{}{include}",
        config_section("credential", Some("https://"), &[("helper", NO_CREDENTIAL)])
    );
    let named = git.all.entries().filter(|(key, _)| is_listed(&RULES.git.files, key));
    let mut named: Vec<PathBuf> = named.map(|(_, value)| person.in_home(value.as_ref())).collect();
    named.extend(
        git.config
            .get("user.signingkey")
            .filter(|key| key.ends_with(".pub"))
            .map(|key| person.in_home(key.as_ref())),
    );
    // A file that an agent could have written may name anything of the person's.
    let is_the_persons = |path: &PathBuf| {
        git.distrusted.is_empty()
            || git.config.entries().any(|(_, value)| person.in_home(value.as_ref()) == *path)
    };
    for path in named
        .into_iter()
        .filter(is_the_persons)
        .chain(git.files.iter().filter(|_| git.distrusted.is_empty()).map(|file| person.in_home(file)))
    {
        match path.is_absolute() && path != global {
            true if path.is_dir() => layout.show(&path),
            true => copies.copy(layout, &path, "")?,
            false => {}
        }
    }
    copies.copy(layout, &global, &include)?;
    site.repository.iter().try_for_each(|repository| show_repository(layout, copies, repository))
}

fn show_repository(layout: &mut Layout, copies: &mut Copies, repository: &Repository) -> Result<()> {
    let (site, common_dir) = (layout.site, &repository.common_dir);
    // A mount point can't be renamed or removed.
    layout.walls.add(common_dir, What::Writable(common_dir.clone()));
    let dot_git = site.workspace.join(".git");
    if dot_git.symlink_metadata().is_ok_and(|found| found.is_file()) {
        layout.walls.show(&dot_git, &dot_git);
    }

    let alternates = Ledgers::persons(layout.person, &common_dir.join(ALTERNATES));
    for store in stores_in(common_dir, alternates.as_ref()).filter(|store| store.join("pack").is_dir()) {
        layout.show(&store);
    }

    let _ = std::fs::create_dir(common_dir.join("hooks"));
    if let Some(hooks) = covered_hooks(site) {
        let own = Aside::of(site, common_dir).hooks();
        Dir::make(&own).context(own.display())?;
        for hook in hooks_in(common_dir) {
            let copy = own.join(hook.strip_prefix(&hooks).unwrap_or(&hook));
            copies.renew(Some(&hook), &copy, "", || Ok(Entry::at(&hook).unwrap_or(Entry::Other)))?;
        }
        layout.walls.add(hooks, What::Writable(own));
    }

    for other in entries(&common_dir.join("worktrees"))
        .filter(|dir| *dir != repository.git_dir && Dir::open(dir).is_ok())
    {
        let Some(checkout) = pointed_to(&other.join("gitdir"), "").and_then(|file| file.canonicalize().ok())
        else {
            continue;
        };
        if !layout.walls.shows(&checkout) {
            keep_from_pruning(layout, &other, &checkout);
        }
    }
    Ok(())
}

/// Git prunes a worktree whose `.git` file it can't find, so it is shown an empty one. Where that can't be, the
/// worktree's git directory is read only, which also stops `git gc`.
fn keep_from_pruning(layout: &mut Layout, git_dir: &Path, dot_git: &Path) {
    let is_unused = |dir: &Path| !layout.walls.mounts.iter().any(|mount| mount.at.starts_with(dir));
    match dot_git.parent() {
        Some(checkout) if dot_git.ends_with(".git") && is_unused(checkout) => {
            layout.walls.add(checkout, What::Empty);
            layout.walls.add(dot_git, What::File(Vec::new()));
        }
        _ => layout.walls.show(git_dir, git_dir),
    }
}
