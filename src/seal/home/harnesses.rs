//! Gives each harness its settings, and shares its sign-in and history. Nothing that it runs goes back.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::copies::Copies;
use super::sign_ins::SignIn;
use crate::config::create_private_dir;
use crate::error::{Context, Result};
use crate::seal::dir::{Dir, Entry, leaves, split};
use crate::seal::layout::Layout;
use crate::seal::rules::{Harness, harnesses};
use crate::seal::walls::What;
use crate::secret::sha256;

/// What crosses the walls both ways.
#[derive(Default)]
pub struct Shared {
    sign_ins: Vec<SignIn>,
    histories: Vec<(PathBuf, &'static Harness)>,
    /// In seconds.
    since: i64,
}

/// `program` is the one that the guard starts.
pub fn share_with_harnesses(layout: &mut Layout, copies: &mut Copies, program: &str) -> Result<Shared> {
    let mut shared = Shared { since: chrono::Utc::now().timestamp() - 1, ..Shared::default() };
    for harness in harnesses() {
        for dir in paths(layout, &harness.servers) {
            if layout.own_path(&dir).is_some() {
                layout.walls.add(dir, What::Scratch);
            }
        }
        for file in paths(layout, &harness.settings) {
            copies.copy(layout, &file, "")?;
        }
        let is_in_use = harness.name == program || has_been_used(layout, harness);
        if is_in_use {
            shared.add(
                layout,
                harness,
                harnesses().any(|other| other.name == program && other.name != harness.name),
            )?;
        }
    }
    Ok(shared)
}

/// With this project's name filled in, as each harness spells it.
fn paths(layout: &Layout, rules: &[&str]) -> Vec<PathBuf> {
    let cwd = &layout.walls.cwd;
    let dashed =
        |text: &std::ffi::OsStr| text.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name = dashed(cwd.file_name().unwrap_or_default()).to_lowercase();
    let name = Vec::from_iter(name.split('-').filter(|part| !part.is_empty())).join("-");
    let filled = |rule: &&str| match rule.contains('{') {
        false => (*rule).to_owned(),
        true => rule
            .replace("{slug}", &dashed(cwd.as_os_str()))
            .replace("{sha256}", &sha256(cwd.as_os_str().as_bytes()))
            .replace("{name}", &name),
    };
    rules.iter().flat_map(|rule| layout.person.paths(&filled(rule))).collect()
}

/// Whether the person has one of its directories. Otherwise none is made for it.
fn has_been_used(layout: &Layout, harness: &Harness) -> bool {
    let files = paths(layout, &harness.settings).into_iter().chain(paths(layout, &harness.copied_once));
    let files = files.chain(harness.sign_in.iter().flat_map(|sign_in| paths(layout, &[sign_in.file])));
    files
        .filter_map(|file| file.parent().map(PathBuf::from))
        .any(|dir| dir != layout.person.home && dir.is_dir())
}

impl Shared {
    fn add(&mut self, layout: &mut Layout, harness: &'static Harness, is_for_another: bool) -> Result<()> {
        let written = &layout.person.written;
        let is_the_persons = |layout: &Layout, path: &Path| {
            layout.own_path(path).is_some() && written.resolve(path, &[]).is_some()
        };
        let shown = paths(layout, &harness.shown);
        let is_anothers = |file: &PathBuf| {
            std::fs::read(file).is_ok_and(|dir| dir.trim_ascii() != layout.walls.cwd.as_os_str().as_bytes())
        };
        let is_anothers =
            !harness.history_of.is_empty() && paths(layout, &[harness.history_of]).iter().any(is_anothers);
        for dir in paths(layout, &harness.history).into_iter().filter(|_| !is_anothers) {
            // A name that is too long is one that the harness spells in another way.
            if !is_the_persons(layout, &dir) || create_private_dir(&dir).is_err() {
                continue;
            }
            let Some(real) = layout.share(&dir) else { continue };
            for part in shown.iter().filter_map(|shown| shown.strip_prefix(&dir).ok()) {
                Dir::make(&real.join(part)).context(dir.display())?;
            }
            self.histories.push((real, harness));
        }
        shown.iter().for_each(|dir| layout.show_copy_on_write(dir, true));

        let once: Vec<_> = paths(layout, &harness.copied_once)
            .into_iter()
            .filter_map(|file| Some((layout.own_path(&file)?, written.resolve(&file, &[])?)))
            .collect();
        // They belong together, as a database and its log do.
        if once.iter().all(|(copy, _)| copy.symlink_metadata().is_err()) {
            for (copy, original) in once.iter().filter(|(_, original)| original.is_file()) {
                let copied = split(copy).and_then(|(dir, name)| Dir::make(dir)?.copy_in(original, name));
                copied.context(original.display())?;
            }
        }
        for rule in &harness.sign_in {
            for file in paths(layout, &[rule.file]) {
                let Some((persons, agents)) = written.resolve(&file, &[]).zip(layout.own_path(&file)) else {
                    continue;
                };
                if rule.is_a_clouds && is_for_another {
                    Entry::remove(&agents).context(agents.display())?;
                    continue;
                }
                let mut sign_in = SignIn::new(persons, agents, &rule.keys);
                sign_in.reconcile().context(file.display())?;
                self.sign_ins.push(sign_in);
            }
        }
        Ok(())
    }

    pub fn reconcile(&mut self) -> std::io::Result<()> {
        self.sign_ins.iter_mut().try_for_each(SignIn::reconcile)
    }

    /// The person's harness appends to its history, and would follow the agent's link to any file of theirs.
    pub fn clean_histories(&self) -> std::io::Result<()> {
        for (dir, harness) in &self.histories {
            for path in leaves(dir) {
                let below = path.strip_prefix(dir).unwrap_or(&path);
                let programs = below
                    .ancestors()
                    .filter(|part| harness.never_back.iter().any(|name| part.ends_with(name)))
                    .last();
                let is_new =
                    |path: &Path| path.symlink_metadata().is_ok_and(|about| about.ctime() >= self.since);
                let must_go = match programs {
                    // A directory that was moved there holds files that look old.
                    Some(programs) => below
                        .ancestors()
                        .take_while(|part| part.starts_with(programs))
                        .any(|part| is_new(&dir.join(part))),
                    None => path.symlink_metadata().is_ok_and(|about| !about.is_file()) && is_new(&path),
                };
                if must_go {
                    Entry::remove(&path)?;
                }
            }
        }
        Ok(())
    }
}
