//! The directories that a sealed agent could write, in this run or an earlier one. The trusted side takes no
//! program, path or host from any of them.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::config::{Home, create_private_dir};
use crate::error::{Code, Context, Result};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

#[derive(Clone, Debug)]
pub struct Written {
    pub file: PathBuf,
    dirs: Vec<PathBuf>,
    /// A directory above the home doesn't open it.
    home: PathBuf,
}

/// Each link that is followed on the way to `path`, and last where it leads.
pub fn trace(path: &Path) -> Vec<PathBuf> {
    let (mut steps, mut here, mut rest) = (Vec::new(), PathBuf::from("/"), path.to_owned());
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { break };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::ParentDir => _ = here.pop(),
            Component::Normal(name) => match here.join(name).read_link() {
                Ok(target) if steps.len() < MOST_LINKS => {
                    steps.push(here.join(name));
                    after = target.join(after);
                }
                _ => here.push(name),
            },
            _ => here.push(part),
        }
        rest = after;
    }
    steps.push(here.components().collect());
    steps
}

impl Written {
    /// `home` is the person's, with its links resolved.
    pub fn read(ceiling: &Home, home: PathBuf) -> Result<Self> {
        let file = ceiling.seals().join("written");
        let lines = match fs::read(&file) {
            Err(why) if why.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            read => read.context(file.display())?,
        };
        let dirs = lines.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"/"));
        Ok(Self { dirs: dirs.map(|line| OsStr::from_bytes(line).into()).collect(), file, home })
    }

    pub fn add(&mut self, dir: &Path) -> Result<()> {
        if self.holds(dir) && !self.home.starts_with(dir) || self.dirs.iter().any(|known| known == dir) {
            return Ok(());
        }
        let line = dir.as_os_str().as_bytes();
        if line.contains(&b'\n') {
            return Err(
                Code::BadConfig.because(format_args!("{} has a line break in its name", dir.display()))
            );
        }
        create_private_dir(self.file.parent().unwrap_or(&self.file))?;
        let file = File::options().create(true).append(true).open(&self.file);
        file.and_then(|mut file| file.write_all(&[line, b"\n"].concat())).context(self.file.display())?;
        self.dirs.push(dir.into());
        Ok(())
    }

    /// `path` has its links resolved.
    fn holds(&self, path: &Path) -> bool {
        let is_closed = |dir: &PathBuf| path.starts_with(&self.home) && !dir.starts_with(&self.home);
        self.dirs.iter().any(|dir| path.starts_with(dir) && !is_closed(dir))
    }

    /// Whether an agent could have written what is at `path`, or a link on the way there.
    pub fn taints(&self, path: &Path) -> bool {
        !path.is_absolute() || trace(path).iter().any(|step| self.holds(step))
    }

    /// Where `path` leads, unless it is by way of a link that an agent could have made. `within` is where such a
    /// link may lead all the same.
    pub fn resolve(&self, path: &Path, within: &[PathBuf]) -> Option<PathBuf> {
        let mut steps = trace(path);
        let end = steps.pop()?;
        let is_steered = steps.iter().any(|link| self.holds(link));
        (path.is_absolute() && (!is_steered || within.iter().any(|dir| end.starts_with(dir)))).then_some(end)
    }

    /// Whether a command line or a setting names anything in these directories.
    pub fn is_named_in(&self, text: &str) -> bool {
        let text = text.replace(['"', '\''], "");
        let words = text.split([' ', '\t', '=', '!', ';', '(', ')', '`', '<', '&', '|']);
        let in_the_home = |word: &str| {
            ["~/", "$HOME/", "${HOME}/", "%d/"]
                .iter()
                .find_map(|home| Some(self.home.join(word.strip_prefix(home)?)))
        };
        words
            .map(|word| in_the_home(word).unwrap_or(word.into()))
            .any(|path: PathBuf| path.is_absolute() && self.taints(&path))
    }

    /// A PATH without the directories that an agent could have written.
    pub fn without(&self, search: &OsStr) -> OsString {
        std::env::join_paths(std::env::split_paths(search).filter(|dir| !self.taints(dir)))
            .unwrap_or_default()
    }

    /// The first program by this name on `search` that no agent could have written, and that is no guard's shim.
    pub fn program(&self, name: &str, search: &OsStr) -> Option<PathBuf> {
        let can_run = |path: &PathBuf| {
            path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        let is_a_shim = |path: &Path| path.canonicalize().is_ok_and(|real| real.ends_with("ceiling"));
        let mut found = std::env::split_paths(search).map(|dir| dir.join(name)).filter(can_run);
        found.find(|path| !self.taints(path) && !is_a_shim(path))
    }
}

/// This process's PATH, less what an agent could have written. The authority may have been started from a shell
/// with a project's virtual environment on it.
pub struct TrustedPath(Option<(Written, OsString)>);

impl TrustedPath {
    pub fn read(ceiling: &Home) -> Self {
        let home =
            std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or("/nonexistent".into());
        Self(Written::read(ceiling, home).ok().zip(std::env::var_os("PATH")))
    }

    pub fn value(&self) -> OsString {
        let search = self.0.as_ref().map(|(written, search)| written.without(search));
        // An empty one means the current directory.
        search.filter(|search| !search.is_empty()).unwrap_or("/nonexistent".into())
    }

    pub fn program(&self, name: &str) -> Option<PathBuf> {
        self.0.as_ref().and_then(|(written, search)| written.program(name, search))
    }
}
