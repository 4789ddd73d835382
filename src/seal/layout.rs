//! Lays a site out: the agent's own home and `/tmp`, the workspace, and what of the person's is shown in them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::dir::Dir;
use super::person::Person;
use super::rules::{Login, logins};
use super::site::{ceilings_own, is_opened};
use super::system;
use super::walls::{Walls, What};
use crate::config::create_private_dir;
use crate::error::{Context, Result};
use crate::secret::sha256;
use crate::wire::Site;

pub struct Layout<'a> {
    pub walls: Walls,
    pub person: &'a Person,
    pub site: &'a Site,
    /// The sockets that are meant to be reached.
    sockets: Vec<PathBuf>,
}

impl<'a> Layout<'a> {
    pub fn new(person: &'a Person, site: &'a Site, cwd: &Path) -> Result<Self> {
        let walls = system::walls(cwd.into());
        let mut layout = Self { walls, person, site, sockets: vec![site.workspace.clone()] };
        for (name, at) in [("tmp", "/tmp"), ("var-tmp", "/var/tmp")] {
            create_private_dir(&site.slot.join(name))?;
            layout.walls.add(at, What::Writable(site.slot.join(name)));
        }
        layout.make_own(&person.home)?;
        layout.link(&person.environment.home(), &person.home);
        for dir in person.paths("$XDG_RUNTIME_DIR").iter().filter_map(|dir| dir.canonicalize().ok()) {
            layout.walls.add(dir, What::Scratch);
        }
        site.readable.iter().for_each(|dir| layout.open(dir, What::ReadOnly(dir.clone())));
        site.writable.iter().for_each(|dir| layout.open(dir, What::Writable(dir.clone())));

        for (_, dir) in person.moved.iter().filter(|(_, dir)| !dir.starts_with(&person.home)) {
            if let Some(real) =
                person.written.resolve(dir, &[]).filter(|real| real.is_dir() && !site.can_write(real))
            {
                layout.make_own(&real)?;
                layout.link(dir, &real);
            }
        }
        Ok(layout)
    }

    /// The home, or a directory outside it that a variable has moved a part of the home to.
    fn make_own(&mut self, dir: &Path) -> Result<()> {
        let own = if dir == self.person.home {
            self.site.home()
        } else {
            self.site.dir.join("moved").join(short_name(dir))
        };
        create_private_dir(&own)?;
        self.walls.add(dir, What::Writable(own));
        Ok(())
    }

    /// Where a path inside lies outside, if it is in the agent's own home.
    pub fn own_path(&self, inside: &Path) -> Option<PathBuf> {
        self.walls.outside(inside).filter(|outside| {
            outside.starts_with(self.site.home()) || outside.starts_with(self.site.dir.join("moved"))
        })
    }

    /// What is beside an opened directory can't be written, or a file would land where the person won't look.
    /// Tools keep their own state in a directory whose name starts with a dot, and in `~/go`.
    fn open(&mut self, dir: &Path, what: What) {
        let own = [self.person.home.as_path(), "/tmp".as_ref(), "/var/tmp".as_ref()];
        let first =
            own.into_iter().find_map(|own| Some(own.join(dir.strip_prefix(own).ok()?.iter().next()?)));
        let is_a_tools = |first: &PathBuf| {
            first.file_name().is_some_and(|name| name.as_bytes().starts_with(b".") || name == "go")
        };
        if let Some(first) =
            first.filter(|first| !is_a_tools(first) && !is_opened(self.person, self.site, first))
            && !self.walls.mounts.iter().any(|mount| mount.at == first)
        {
            self.walls.add(first, What::Empty);
        }
        self.walls.add(dir, what);
    }

    /// Lets `real` be found at `path` too, as it is outside.
    fn link(&mut self, path: &Path, real: &Path) {
        let is_plain = path.is_absolute() && !path.components().any(|part| part.as_os_str() == "..");
        let is_in_a_link =
            matches!(self.walls.mount_over(path).map(|mount| &mount.what), Some(What::Link(_)));
        if path != real && is_plain && !is_in_a_link && !self.walls.shows(path) {
            self.walls.add(path, What::Link(real.into()));
        }
    }

    /// Where one of the person's paths leads, if it exists and is theirs to show. Its link is made in the seal too.
    fn reveal(&mut self, path: &Path) -> Option<PathBuf> {
        let real = self.person.written.resolve(path, &[]).filter(|real| real.exists())?;
        if self.person.home.starts_with(&real) || real == Path::new("/tmp") {
            return None;
        }
        self.link(path, &real);
        Some(real)
    }

    /// Read only.
    pub fn show(&mut self, path: &Path) {
        if let Some(real) = self.reveal(path).filter(|real| !self.walls.shows(real)) {
            self.walls.show(&real, &real);
        }
    }

    /// With `is_needed`, it is read only where the kernel can't do this.
    pub fn show_copy_on_write(&mut self, dir: &Path, is_needed: bool) {
        let Some(from) = self.reveal(dir) else { return };
        if !from.is_dir() {
            return self.show(&from);
        }
        let is_there = match self.walls.mount_over(&from).filter(|_| self.walls.shows(&from)) {
            // A shared directory's part that must not be shared, or a toolchain of the person's in the system.
            Some(mount) if matches!(mount.what, What::Writable(_)) => self.site.can_write(&from),
            Some(mount) if matches!(mount.what, What::ReadOnly(_)) => {
                rustix::fs::access(&from, rustix::fs::Access::WRITE_OK).is_err()
            }
            Some(_) => true,
            None => false,
        };
        if !is_there {
            let changes = self.site.slot.join("changes").join(short_name(&from));
            self.walls.add(from.clone(), What::CopyOnWrite { from, changes, is_needed });
        }
    }

    /// Shares a directory of the person's both ways.
    pub fn share(&mut self, dir: &Path) -> Option<PathBuf> {
        let real = self.reveal(dir)?;
        self.walls.add(&real, What::Writable(real.clone()));
        Some(real)
    }

    /// The agent can change none of it: a login's settings may name a program that the person's tool then runs.
    pub fn lend(&mut self, login: &Login) {
        for path in self.person.existing(&login.paths) {
            // A socket can't be reached through an overlay.
            if login.is_the_machine || login.tools.is_empty() {
                self.lend_path(&path);
            } else {
                self.show_copy_on_write(&path, true);
            }
        }
    }

    pub fn lend_path(&mut self, path: &Path) {
        self.sockets.extend(path.canonicalize());
        self.show(path);
    }

    /// Covers what no other step may show. It comes last.
    pub fn finish(mut self, lent: &[&Login]) -> Result<Walls> {
        let lent_paths = self.person.existing(lent.iter().flat_map(|login| &login.paths));
        for path in self.person.existing(logins().flat_map(|login| &login.paths)) {
            let real = path.canonicalize().context(path.display())?;
            if !is_opened(self.person, self.site, &real)
                && !lent_paths.contains(&path)
                && !self.sockets.contains(&real)
            {
                self.walls.hide(&real);
            }
        }
        system::hide_sockets(&mut self.walls, &self.sockets);

        self.pin_the_way_to(&self.person.home);
        for own in ceilings_own(self.person) {
            if self.walls.shows(&own) {
                // Otherwise the agent could make it.
                if !own.exists() {
                    Dir::make(&own).context(own.display())?;
                }
                self.pin_the_way_to(&own);
                self.walls.hide(&own);
            }
        }
        Ok(self.walls)
    }

    /// Keeps anything else from being put in the place of `path`. A mount point can't be renamed, as long as the
    /// agent can't leave for a namespace in which it is none.
    fn pin_the_way_to(&mut self, path: &Path) {
        for dir in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
            let over = self.walls.mount_over(dir);
            if over.is_some_and(|mount| matches!(&mount.what, What::Writable(from) if *from == mount.at)) {
                self.walls.add(dir, What::Writable(dir.into()));
                self.walls.lets_sandboxes_nest = false;
            }
        }
    }
}

pub fn short_name(path: &Path) -> String {
    sha256(path.as_os_str().as_bytes()).chars().take(16).collect()
}
