//! Finds the real tool on the caller's PATH, past every shim, and breaks the loop when another wrapper calls back.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::layout;
use crate::error::{Code, Result};
use crate::process::{Launch, Process};

/// Left by each shim for the next: which tool it started, and how.
const TRAIL_VAR: &str = "CEILING_VIA";
/// A tool that calls itself this deep is taken for a wrapper that rewrites its arguments.
const SUSPICIOUS_DEPTH: u32 = 12;
const MAX_DEPTH: u32 = 48;
/// What `execvp` searches when PATH is not set.
const DEFAULT_PATH: &str = "/usr/local/bin:/bin:/usr/bin";

#[derive(Clone, Debug)]
pub struct Real {
    pub path: PathBuf,
    /// Changes when the file is replaced.
    pub identity: u64,
    /// A wrapper that an outer shim started has called us back with the same command.
    pub again: bool,
    trail: Option<Trail>,
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// `path`, and then each link's target in turn, as far as the kernel would follow them.
pub fn links_from(path: PathBuf) -> impl Iterator<Item = PathBuf> {
    std::iter::successors(Some(path), |link| Some(link.parent()?.join(link.read_link().ok()?))).take(40)
}

/// Someone's own link to a shim is one too.
pub fn is_shim(path: &Path) -> bool {
    links_from(path.into()).skip(1).any(|target| target.ends_with(layout::BINARY))
}

/// Every program by this name on `search`, shims too.
pub fn on_path<'a>(name: &'a str, search: &'a OsStr) -> impl Iterator<Item = Real> + 'a {
    std::env::split_paths(search).filter_map(move |dir| {
        let path = if dir.as_os_str().is_empty() { Path::new(".") } else { &dir }.join(name);
        let file = path.metadata().ok().filter(|file| file.is_file() && file.mode() & 0o111 != 0)?;
        Some(Real { path, identity: hash((file.dev(), file.ino(), file.mtime())), again: false, trail: None })
    })
}

pub fn search_path() -> OsString {
    std::env::var_os("PATH").unwrap_or(DEFAULT_PATH.into())
}

impl Real {
    /// The first that is no shim.
    pub fn first(name: &str) -> Option<Self> {
        on_path(name, &search_path()).find(|real| !is_shim(&real.path))
    }

    pub fn at(path: PathBuf) -> Self {
        Self { path, identity: 0, again: false, trail: None }
    }

    /// The program that a shim hands this call to. `None` if there is none.
    pub fn behind_shim(name: &str, args: &[OsString]) -> Result<Option<Self>> {
        let inherited = std::env::var(TRAIL_VAR).unwrap_or_default();
        let mut trail = Trail::parse(name, &inherited).unwrap_or_default();
        if trail.depth >= MAX_DEPTH {
            let why = format_args!(
                "{name} has called itself {MAX_DEPTH} times: a wrapper on PATH leads back to the shim"
            );
            return Err(Code::BadConfig.because(why).hint(format_args!("`type -a {name}` lists them.")));
        }
        if !trail.is_a_call_back(args) {
            trail.tried.clear();
        }
        let search = search_path();
        let candidates = || on_path(name, &search).filter(|real| !is_shim(&real.path));
        let untried = candidates().find(|real| !trail.tried.contains(&real.identity));
        let again = untried.is_some() && !trail.tried.is_empty();
        let Some(real) = untried.or_else(|| candidates().last()) else { return Ok(None) };
        trail.tried.push(real.identity);
        Ok(Some(Self { again, trail: Some(trail), ..real }))
    }

    pub fn launch(&self, args: &[OsString]) -> Launch {
        let name = self.path.file_name().unwrap_or_default();
        let trail = self.trail.as_ref().map(|trail| trail.next(&name.to_string_lossy(), args));
        Launch::new(&self.path, args)
            .called(name)
            .vars(trail.map(|trail| (TRAIL_VAR.into(), Some(trail.into()))))
    }

    /// Splits off what a wrapper put in front of a call that an outer shim is running. That shim must be the
    /// wrapper's parent and this very program, since anyone can write a trail.
    pub fn split_added<'a>(&self, args: &'a [OsString]) -> (&'a [OsString], &'a [OsString]) {
        let split = |trail: &Trail| {
            let outer = Process::ancestors().take(2).find(|outer| outer.pid.cast_unsigned() == trail.pid)?;
            let added = args.strip_suffix(outer.args.get(1..)?).filter(|_| outer.runs_this_program())?;
            args.split_at_checked(added.len())
        };
        self.trail.as_ref().filter(|_| self.again).and_then(split).unwrap_or((&[], args))
    }

    /// For our own questions to this program, which may be a wrapper that looks for the next one on PATH.
    /// Finding no shim there, it can't ask us what we are asking it.
    pub fn without_shims(name: &str) -> (OsString, Option<OsString>) {
        let search = search_path();
        let dirs = std::env::split_paths(&search).filter(|dir| !is_shim(&dir.join(name)));
        ("PATH".into(), std::env::join_paths(dirs).ok())
    }
}

#[derive(Clone, Debug, Default)]
struct Trail {
    depth: u32,
    pid: u32,
    arg_count: usize,
    call: u64,
    /// The identities of the programs that this same call was already handed to.
    tried: Vec<u64>,
}

impl Trail {
    fn parse(name: &str, text: &str) -> Option<Self> {
        let mut fields = text.strip_prefix(name)?.strip_prefix(':')?.split(':');
        Some(Self {
            depth: fields.next()?.parse().ok()?,
            pid: fields.next()?.parse().ok()?,
            arg_count: fields.next()?.parse().ok()?,
            call: fields.next()?.parse().ok()?,
            tried: fields.filter_map(|identity| identity.parse().ok()).collect(),
        })
    }

    /// A wrapper either replaces itself with the next program, or starts it with the arguments that it got.
    fn is_a_call_back(&self, args: &[OsString]) -> bool {
        let same_call = || {
            args.len().checked_sub(self.arg_count).and_then(|from| args.get(from..)).map(hash)
                == Some(self.call)
        };
        self.depth > 0 && (self.pid == std::process::id() || self.depth >= SUSPICIOUS_DEPTH || same_call())
    }

    fn next(&self, name: &str, args: &[OsString]) -> String {
        let tried: String = self.tried.iter().map(|identity| format!(":{identity}")).collect();
        format!("{name}:{}:{}:{}:{}{tried}", self.depth + 1, std::process::id(), args.len(), hash(args))
    }
}
