//! Puts an agent's seal together, and runs a command in it.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::thread::JoinHandle;

use super::dir::Entry;
use super::enter::enter;
use super::git::{Filed, Ledgers, PersonsGit, Sweep, show_git};
use super::home::{Copies, Shared, share_with_harnesses, show_toolchains};
use super::job::be_first;
use super::layout::Layout;
use super::logins::lent_logins;
use super::person::Person;
use super::rules::{RULES, harnesses};
use super::secrets::Scrubber;
use super::site::ceilings_own;
use super::variables;
use super::walls::{Walls, What};
use super::warden::{self, Watch};
use crate::environment::{Variables, set};
use crate::error::{Code, Context, Result};
use crate::process::{Launch, Signals};
use crate::wire::Site;

/// A seal that has been laid out, and is yet to be entered.
pub struct Seal<'a> {
    pub walls: Walls,
    /// The changes to the person's variables.
    pub variables: Variables,
    pub scrubber: Scrubber,
    person: &'a Person,
    site: &'a Site,
    shared: Shared,
    waits_for_all: bool,
    /// Finding them takes a fifth of a start, so it goes on beside the rest.
    private_files: JoinHandle<Vec<PathBuf>>,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// To run the agent, with this command.
    Agent(&'a [String]),
    Deploy,
}

/// Notes how the site's repositories stand. What a guard that was killed left unswept is swept first.
pub fn file_ledger(person: &Person, site: &Site) -> Result<Filed> {
    let ledgers = Ledgers::lock(person)?;
    for abandoned in ledgers.abandoned() {
        let swept = warden::finish(&ledgers, &abandoned, Sweep::new(person, &abandoned.ledger));
        if abandoned.ledger.overlaps(site) {
            swept?;
        }
    }
    let closed = ceilings_own(person).chain([person.home.clone()]);
    ledgers.file(person, site, closed.collect())
}

impl<'a> Seal<'a> {
    /// The person's git settings are asked for once the rest is laid out.
    pub fn lay_out<'g>(
        person: &'a Person,
        site: &'a Site,
        cwd: &Path,
        purpose: Purpose,
        git: impl FnOnce() -> Result<&'g PersonsGit>,
    ) -> Result<Self> {
        let private_files = std::thread::spawn(|| super::system::private_files("/etc".as_ref()));
        let lent = lent_logins(site);
        let (mut variables, scrubber) = variables::hidden(person, &lent, &site.lent);
        variables.push(set("TMPDIR", "/tmp"));
        // uv warns that it can't link from its cache, which is another mount.
        variables
            .extend(person.environment.get("UV_LINK_MODE").is_none().then(|| set("UV_LINK_MODE", "copy")));
        let mut layout = Layout::new(person, site, cwd)?;
        show_toolchains(&mut layout);
        lent.iter().for_each(|login| layout.lend(login));
        for path in site.lent.iter().filter(|name| name.starts_with(['/', '~'])) {
            layout.lend_path(&person.in_home(path.as_ref()));
        }

        let mut copies =
            Copies::in_dir(&site.dir, &scrubber, person.existing(lent.iter().flat_map(|login| &login.paths)));
        for file in
            RULES.home.settings.iter().chain(&RULES.system.settings).flat_map(|rule| person.paths(rule))
        {
            copies.copy(&mut layout, &file, "")?;
        }
        let (mut shared, mut waits_for_all) = (Shared::default(), false);
        if let Purpose::Agent([program, args @ ..]) = purpose {
            if program.contains('/') {
                show_the_program(&mut layout, cwd.join(program));
            }
            let name = program.rsplit('/').next().unwrap_or_default();
            shared = share_with_harnesses(&mut layout, &mut copies, name)?;
            waits_for_all = harnesses()
                .any(|it| it.name == name && args.iter().any(|arg| it.detaches.contains(&arg.as_str())));
        }
        show_git(&mut layout, &mut copies, git()?)?;
        copies.finish()?;
        Ok(Self {
            walls: layout.finish(&lent)?,
            variables,
            scrubber,
            person,
            site,
            shared,
            waits_for_all,
            private_files,
        })
    }

    /// A remote that the gateway pushes to. Git fetches from it by itself.
    pub fn show_repository(&mut self, git_dir: &Path) {
        let checkout = git_dir.parent().filter(|_| git_dir.ends_with(".git"));
        if let Some(checkout) = checkout.filter(|dir| {
            self.walls.mount_over(dir).is_some_and(|mount| mount.at != *dir) && !self.walls.shows(dir)
        }) {
            self.walls.add(checkout, What::Empty);
        }
        self.walls.show(git_dir, git_dir);
    }

    pub fn put_in_the_home(&mut self, name: &str, text: String) -> Result<()> {
        let own =
            self.walls.outside(&self.person.home.join(name)).filter(|own| own.starts_with(self.site.home()));
        let entry = Entry::private(text);
        own.filter(|own| Entry::at(own).as_ref() != Some(&entry))
            .map_or(Ok(()), |own| entry.put_at(&own).context(name))
    }

    /// Returns once nothing is left in the seal, and its repositories are swept. `furnish` runs inside, with the
    /// agent's variables, and returns the command. `meanwhile` runs outside, and may start threads.
    pub fn run(
        mut self,
        filed: Filed,
        furnish: impl FnOnce() -> Result<Launch>,
        meanwhile: impl FnOnce(),
    ) -> Result<ExitStatus> {
        let private_files =
            self.private_files.join().map_err(|_| Code::Failed.because("can't look through /etc"))?;
        let is_opened = |path: &PathBuf| super::site::is_opened(self.person, self.site, path);
        private_files.iter().filter(|path| !is_opened(path)).for_each(|path| self.walls.hide(path));
        let (signals, waits_for_all) = (Signals::block(&Signals::STOPPING), self.waits_for_all);
        let furnish = || {
            take_on(&self.variables);
            furnish()
        };
        let mut sealed = enter(&self.walls, furnish, |launch, channel| {
            be_first(launch, &signals, channel, waits_for_all)
        })?;
        let warden = Watch { person: self.person, filed, shared: self.shared }.start(sealed.first)?;
        meanwhile();
        if let Err(why) = sealed.release() {
            let _ = rustix::process::kill_process(sealed.first, rustix::process::Signal::KILL);
            warden.wait();
            return Err(why);
        }
        let status = sealed.attend(&signals);
        match warden.wait() {
            true => Ok(status),
            false => Err(Code::Failed
                .because("what the agent wrote under .git may not have been swept")
                .hint("Run no git there until a `ceiling run -- true` has ended well.")),
        }
    }
}

fn show_the_program(layout: &mut Layout, path: PathBuf) {
    if let Some(real) = layout.person.written.resolve(&path, &[]).filter(|real| real.is_file()) {
        real.parent().into_iter().for_each(|dir| super::home::show_installation(layout, dir));
        layout.show(&path.components().collect::<PathBuf>());
    }
}

#[expect(unsafe_code, reason = "the seal's first process has only one thread")]
fn take_on(variables: &Variables) {
    for (name, value) in variables {
        // SAFETY: no other thread reads the environment.
        unsafe {
            value.as_ref().map_or_else(|| std::env::remove_var(name), |value| std::env::set_var(name, value))
        }
    }
}
