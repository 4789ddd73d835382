//! Gives each harness its settings, and shares its sign-in and history. Nothing that it runs goes back.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::copies::Copies;
use super::databases::{Database, Part, drop_stale_index};
use super::sign_ins::SignIn;
use crate::config::create_private_dir;
use crate::error::{Context, Result, log};
use crate::repo::resolve_links;
use crate::seal::dir::{Dir, Entry, identity, leaves};
use crate::seal::layout::Layout;
use crate::seal::rules::{Harness, harnesses, logins};
use crate::seal::walls::What;

/// What crosses the walls both ways.
#[derive(Default)]
pub struct Shared {
    sign_ins: Vec<SignIn>,
    histories: Vec<(PathBuf, &'static Harness)>,
    /// The parts of those that a mount keeps from going back, each with its identity.
    covered: Vec<(PathBuf, Option<String>)>,
    /// In seconds.
    since: i64,
}

/// `program` is the one that the guard starts.
pub fn share_with_harnesses(layout: &mut Layout, copies: &mut Copies, program: &str) -> Result<Shared> {
    let mut shared = Shared { since: chrono::Utc::now().timestamp() - 1, ..Shared::default() };
    let starts_a_harness = harnesses().any(|harness| harness.name == program);
    for harness in harnesses() {
        let is_started = harness.name == program;
        let is_for_another = starts_a_harness && !is_started;
        for dir in paths(layout, &harness.servers) {
            if layout.own_path(&dir).is_some() {
                layout.walls.add(dir, What::Scratch);
            }
        }

        if !is_started && !has_been_used(layout, harness) {
            continue;
        }
        shared.add_history(layout, harness)?;
        shared.add_sign_ins(layout, harness, is_started)?;
        if !is_for_another {
            database(layout, harness).copy_unless_used(layout.site).context(harness.name)?;
        }
        if is_started {
            say_what_is_missing(layout, harness);
        }
    }
    // Last, since some lie in a directory that is shown.
    for harness in harnesses() {
        for file in paths(layout, &harness.settings) {
            copies.copy(layout, &file, "")?;
            copies.copy_if_lent(layout, &file)?;
        }
    }
    Ok(shared)
}

fn paths(layout: &Layout, rules: &[&str]) -> Vec<PathBuf> {
    rules.iter().flat_map(|rule| layout.person.paths(rule)).collect()
}

/// With this project's name filled in, as the harness spells it.
fn project_paths(layout: &Layout, harness: &Harness, rules: &[&str]) -> Vec<PathBuf> {
    let (slug, name) = (dashed(layout.walls.cwd.as_os_str()), project_name(layout, harness));
    let filled = |rule: &&str| rule.replace("{slug}", &slug).replace("{name}", &name);
    rules.iter().flat_map(|rule| layout.person.paths(&filled(rule))).collect()
}

/// Claude Code counts in UTF-16, so a character outside the basic plane makes two dashes.
fn dashed(text: &OsStr) -> String {
    let spelled =
        |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    text.to_string_lossy().encode_utf16().map(spelled).collect()
}

/// Projects whose directories have the same name are `app`, `app-1`, and so on, in the order of their first use.
fn project_name(layout: &Layout, harness: &Harness) -> String {
    let cwd = &layout.walls.cwd;
    let words = dashed(cwd.file_name().unwrap_or_default()).to_lowercase();
    let words: Vec<&str> = words.split('-').filter(|word| !word.is_empty()).collect();
    let plain = if words.is_empty() { "project".to_owned() } else { words.join("-") };
    if harness.history_of.is_empty() {
        return plain;
    }
    let is_anothers = |name: &str| {
        let files = layout.person.paths(&harness.history_of.replace("{name}", name));
        let mut owners = files.iter().filter_map(|file| std::fs::read(file).ok());
        owners.any(|owner| owner.trim_ascii() != cwd.as_os_str().as_bytes().trim_ascii())
    };
    let numbered = (1..u16::MAX).map(|number| format!("{plain}-{number}"));
    std::iter::once(plain.clone()).chain(numbered).find(|name| !is_anothers(name)).unwrap_or_default()
}

/// Whether the person has one of its directories. Otherwise none is made for it.
fn has_been_used(layout: &Layout, harness: &Harness) -> bool {
    let files = paths(layout, &harness.settings).into_iter().chain(paths(layout, &harness.copied_once));
    let files = files.chain(harness.sign_in.iter().flat_map(|sign_in| paths(layout, &[sign_in.file])));
    files
        .filter_map(|file| file.parent().map(PathBuf::from))
        .any(|dir| dir != layout.person.home && dir.is_dir())
}

/// Where a path of the person's really is, and where the agent's own file of that name lies outside.
fn on_both_sides(layout: &Layout, path: &Path) -> Option<(PathBuf, PathBuf)> {
    layout.person.written.resolve(path, &[]).zip(layout.own_path(path))
}

fn database(layout: &Layout, harness: &Harness) -> Database {
    let files = paths(layout, &harness.copied_once);
    let pairs = files.iter().filter_map(|file| on_both_sides(layout, file));
    Database(pairs.map(|(persons, agents)| Part { persons, agents }).collect())
}

fn say_what_is_missing(layout: &Layout, harness: &Harness) {
    let name = harness.name;
    if database(layout, harness).is_behind() {
        log(format_args!(
            "{name} has its own history in this seal; `{name} export` and `{name} import` carry a session across"
        ));
    }
    let has_a_login = logins().any(|login| login.name == name && layout.person.is_signed_in(login));
    let is_lent = layout.site.is_lent(name);
    let has_a_key = harness.model_keys.iter().any(|key| layout.person.environment.get(key).is_some());
    if let Some(key) = harness.model_keys.first()
        && harness.sign_in.is_empty()
        && has_a_login
        && !is_lent
        && !has_a_key
    {
        log(format_args!(
            "{name}'s sign-in is hidden, since it opens the forge too; set {key} to a token for the model alone, or pass `--lend {name}`"
        ));
    }
}

impl Shared {
    fn add_history(&mut self, layout: &mut Layout, harness: &'static Harness) -> Result<()> {
        let shown = project_paths(layout, harness, &harness.shown);
        for dir in project_paths(layout, harness, &harness.history) {
            let Some((_, agents)) = on_both_sides(layout, &dir) else { continue };
            // A name that is too long is one that the harness spells in another way.
            if create_private_dir(&dir).is_err() {
                continue;
            }
            let Some(real) = layout.share(&dir) else { continue };
            for part in shown.iter().filter_map(|shown| shown.strip_prefix(&dir).ok()) {
                if !real.join(part).is_symlink() {
                    Dir::make(&real.join(part)).context(dir.display())?;
                }
                self.covered.push((real.join(part), identity(&real.join(part))));
            }
            if !harness.history_of.is_empty() {
                claim_history(layout, harness)?;
            }
            if let ("codex", Some(home)) = (harness.name, agents.parent()) {
                drop_stale_index(layout.site, home, &real, &layout.walls.cwd).context(home.display())?;
            }
            self.histories.push((real, harness));
        }
        // A link in a history may be that of an agent which still runs.
        let is_in_a_history = |dir: &Path| {
            self.histories.iter().any(|(history, _)| resolve_links(dir.parent().unwrap_or(dir)) == *history)
        };
        for dir in shown.iter().filter(|dir| !(dir.is_symlink() && is_in_a_history(dir))) {
            layout.show_copy_on_write(dir, true);
        }
        Ok(())
    }

    fn add_sign_ins(&mut self, layout: &Layout, harness: &'static Harness, is_started: bool) -> Result<()> {
        for rule in &harness.sign_in {
            for file in paths(layout, &[rule.file]) {
                let Some((persons, agents)) = on_both_sides(layout, &file) else { continue };
                if rule.is_a_clouds && !is_started && !layout.site.is_lent(harness.name) {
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
        // The agent can rename a mount point, and put another directory there.
        for (dir, _) in
            self.covered.iter().filter(|(dir, own)| identity(dir).is_some_and(|now| Some(now) != *own))
        {
            let aside = dir.with_extension(format!(
                "replaced-{}",
                crate::secret::random(6).map_err(std::io::Error::other)?
            ));
            std::fs::rename(dir, &aside)?;
            log(format_args!(
                "{} was replaced while the agent ran; what took its place is now {}",
                dir.display(),
                aside.display()
            ));
        }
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

/// Says on both sides whose history this is, so that both use it, and no other project of that name does.
fn claim_history(layout: &Layout, harness: &Harness) -> Result<()> {
    let owner = Entry::private(layout.walls.cwd.as_os_str().as_bytes());
    for file in project_paths(layout, harness, &[harness.history_of]) {
        let Some((persons, agents)) = on_both_sides(layout, &file) else { continue };
        for file in [persons, agents].iter().filter(|file| file.symlink_metadata().is_err()) {
            owner.put_at(file).context(file.display())?;
        }
    }
    Ok(())
}
