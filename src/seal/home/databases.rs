//! Keeps up a harness's databases in the agent's home. They can't be shared, since they hold settings too.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::files::entries;
use crate::seal::dir::{Dir, Entry, leaves, listing, open_without_links, split};
use crate::wire::Site;

/// A session's first line names its directory within this many bytes.
const HEAD: u64 = 4 << 10;

/// Files that belong together, as a database and its log do.
pub struct Database(pub Vec<Part>);

pub struct Part {
    pub persons: PathBuf,
    pub agents: PathBuf,
}

impl Database {
    /// Copies it, unless the agent has written to its own. A copy is dated 1970, so that a write shows.
    pub fn copy_unless_used(&self, site: &Site) -> io::Result<()> {
        let has_a_copy = self.0.iter().any(|part| part.agents.symlink_metadata().is_ok());
        if has_a_copy && (self.is_used() || !self.is_behind() || !is_alone(site)) {
            return Ok(());
        }
        for Part { persons, agents } in &self.0 {
            Entry::remove(agents)?;
            if persons.is_file() {
                let (dir, name) = split(agents)?;
                Dir::make(dir)?.copy_in(persons, name)?;
                open_without_links(agents).map_or(Ok(()), |copy| copy.set_modified(UNIX_EPOCH))?;
            }
        }
        Ok(())
    }

    /// Whether the person's has changed since the agent's last did.
    pub fn is_behind(&self) -> bool {
        let changed = |file: &Path| file.symlink_metadata().ok().map(|it| (it.ctime(), it.ctime_nsec()));
        let persons = self.0.iter().filter_map(|part| changed(&part.persons)).max();
        let agents = self.0.iter().filter_map(|part| changed(&part.agents)).max();
        persons > agents
    }

    fn is_used(&self) -> bool {
        self.0.iter().filter_map(|part| modified(&part.agents)).any(|time| time != UNIX_EPOCH)
    }
}

/// Codex takes `resume --last` from an index, which it fills from its sessions only when it has none. So the agent's
/// index, in `codex_home`, goes once the person has had a later session in `cwd`.
pub fn drop_stale_index(site: &Site, codex_home: &Path, sessions: &Path, cwd: &Path) -> io::Result<()> {
    let names = listing(codex_home).into_iter().filter_map(|(name, _)| name.into_string().ok());
    let index: Vec<PathBuf> = names
        .filter(|name| name.starts_with("state_") && name.contains(".sqlite"))
        .map(|name| codex_home.join(name))
        .collect();
    let Some(indexed) = index.iter().filter_map(|file| modified(file)).max() else { return Ok(()) };

    let is_later = |session: &&PathBuf| modified(session).is_some_and(|time| time > indexed);
    let is_stale = leaves(sessions).iter().filter(is_later).any(|session| was_held_in(session, cwd));
    if is_stale && is_alone(site) {
        index.iter().try_for_each(|file| Entry::remove(file))?;
    }
    Ok(())
}

fn was_held_in(session: &Path, cwd: &Path) -> bool {
    let Some(file) = open_without_links(session) else { return false };
    let mut head = Vec::new();
    let _ = BufReader::new(file.take(HEAD)).read_until(b'\n', &mut head);
    let field = format!("\"cwd\":{}", serde_json::Value::from(cwd.to_string_lossy()));
    memchr::memmem::find(&head, field.as_bytes()).is_some()
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(file).and_then(|about| about.modified()).ok()
}

/// Whether no other guard is using the agent's home. Each holds a lock on its slot.
fn is_alone(site: &Site) -> bool {
    let is_a_slot =
        |dir: &PathBuf| dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"slot-"));
    let mut others = entries(&site.dir).filter(|dir| is_a_slot(dir) && *dir != site.slot);
    others.all(|slot| File::open(slot).is_ok_and(|slot| slot.try_lock().is_ok()))
}
