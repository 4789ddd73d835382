//! Copies the person's settings into the agent's home, with stand-ins for their secrets. The agent's changes to a
//! copy last until the person's own file changes.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::files::replace;
use crate::seal::dir::Entry;
use crate::seal::layout::Layout;
use crate::seal::secrets::Scrubber;
use crate::seal::walls::What;

pub struct Copies<'a> {
    scrubber: &'a Scrubber,
    /// These are shown as they are.
    lent: Vec<PathBuf>,
    file: PathBuf,
    /// For each copy, by its path outside, how the original stood.
    before: BTreeMap<String, String>,
    now: BTreeMap<String, String>,
}

impl<'a> Copies<'a> {
    /// `dir` remembers what has been copied.
    pub fn in_dir(dir: &Path, scrubber: &'a Scrubber, lent: Vec<PathBuf>) -> Self {
        let file = dir.join("copies.json");
        let before =
            fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Self { scrubber, lent, file, before, now: BTreeMap::new() }
    }

    /// `more` is added to the copy, which is then made even if the person has no such file.
    pub fn copy(&mut self, layout: &mut Layout, path: &Path, more: &str) -> Result<()> {
        if more.is_empty() && !path.is_file() || self.lent.iter().any(|lent| path.starts_with(lent)) {
            return Ok(());
        }
        let (person, site, scrubber) = (layout.person, layout.site, self.scrubber);
        let original = person.written.resolve(path, &site.writable).filter(|real| real.is_file());
        let scrubbed = || -> Result<(Vec<u8>, bool)> {
            let bytes = original.as_ref().map_or(Ok(Vec::new()), fs::read).context(path.display())?;
            let text = crate::text::decode(&bytes);
            let is_a_keyring = path.extension().is_some_and(|kind| kind == "kbx" || kind == "gpg");
            let clean = if is_a_keyring { text.to_string() } else { scrubber.scrub(&text) };
            let (content, is_changed) =
                if clean == text { (bytes.as_slice(), false) } else { (clean.as_bytes(), true) };
            Ok(([content, more.as_bytes()].concat(), is_changed || !more.is_empty()))
        };
        if let Some(copy) = layout.own_path(path) {
            return self.renew(original.as_deref(), &copy, more, || Ok(Entry::private(scrubbed()?.0)));
        }
        // It lies in the system, in a toolchain, or where the seal has nothing.
        let Some(original) = original.as_ref().filter(|real| !site.can_write(real)) else { return Ok(()) };
        let (content, is_changed) = scrubbed()?;
        match layout.walls.shows(path) {
            true if is_changed && layout.walls.shows(original) => {
                layout.walls.add(original, What::File(content))
            }
            true => {}
            false => layout.walls.add(path, What::File(content)),
        }
        Ok(())
    }

    /// Gives a lent file as a copy, in place of its mount. Copilot exits if it can't rename over its config.
    pub fn copy_if_lent(&mut self, layout: &mut Layout, path: &Path) -> Result<()> {
        if !self.lent.iter().any(|lent| lent == path) {
            return Ok(());
        }
        let Some(original) = layout.person.written.resolve(path, &[]).filter(|real| real.is_file()) else {
            return Ok(());
        };
        let Some((dir, name)) = path.parent().and_then(|dir| layout.own_path(dir)).zip(path.file_name())
        else {
            return Ok(());
        };
        layout.walls.mounts.retain(|mount| mount.at != path);
        // With this in its stamp, the next guard that isn't lent the file replaces the copy.
        self.renew(Some(&original), &dir.join(name), "lent", || {
            Ok(Entry::private(fs::read(&original).context(path.display())?))
        })
    }

    /// Makes `copy` anew if it is missing, or `original` has changed.
    pub fn renew(
        &mut self,
        original: Option<&Path>,
        copy: &Path,
        more: &str,
        content: impl FnOnce() -> Result<Entry>,
    ) -> Result<()> {
        let about = original.and_then(|original| original.symlink_metadata().ok());
        let stamp =
            format!("{:?} {more}", about.map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec())));
        let name = copy.to_string_lossy().into_owned();
        if self.before.get(&name) != Some(&stamp) || copy.symlink_metadata().is_err() {
            content()?.put_at(copy).context(copy.display())?;
        }
        self.now.insert(name, stamp);
        Ok(())
    }

    /// Removes the copies whose originals have gone.
    pub fn finish(self) -> Result<()> {
        for gone in self.before.keys().filter(|copy| !self.now.contains_key(*copy)) {
            Entry::remove(gone.as_ref()).context(gone)?;
        }
        if self.now == self.before {
            return Ok(());
        }
        replace(&self.file, &serde_json::to_vec(&self.now).context(self.file.display())?, 0o600)
    }
}
