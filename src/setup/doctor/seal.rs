//! Tries a seal's walls from inside, and names what they let through.

use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::finding::{Finding, fails, holds, warns};
use crate::doors::Guard;
use crate::doors::sealed::Sealed;
use crate::error::{Code, Context, Result};
use crate::route::{PROBE, Routes, text_or_nothing};
use crate::seal::Scrubber;
use crate::seal::rules::RULES;

const START_AGAIN: &str = "Start the guard again with `ceiling run`.";
/// In the workspace and one directory down.
const SECRET_FILES: [&str; 12] = [
    ".env",
    ".env.*",
    ".envrc",
    ".npmrc",
    ".pypirc",
    ".netrc",
    "*.pem",
    "*.key",
    "id_*",
    "*.tfvars",
    "*.tfstate",
    "*credentials*",
];

fn sealed(guard: &Guard) -> Result<&Sealed> {
    guard.sealed().ok_or_else(|| {
        Code::BadConfig.because("the guard's note of its seal can't be read").hint(START_AGAIN)
    })
}

fn listed(paths: impl IntoIterator<Item = PathBuf>) -> String {
    Vec::from_iter(paths.into_iter().map(|path| path.display().to_string())).join(", ")
}

pub(super) fn walls(guard: &Guard, _: &Path) -> Result<Finding> {
    let sealed = sealed(guard)?;
    let is_read_only = |dir: &str| {
        rustix::fs::statvfs(dir).is_ok_and(|it| it.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY))
    };
    let is_reached = |path: &PathBuf| path.metadata().is_ok_and(|found| found.is_dir() || found.len() > 0);
    let breaches = [
        (!has_no_privilege(), "this process has privileges"),
        (!["/", "/usr", "/etc"].into_iter().all(is_read_only), "the system can be written"),
        (sealed.closed.iter().any(is_reached), "Ceiling's own files can be reached"),
        (std::fs::read("/proc/1/environ").is_ok(), "the person's variables can be read"),
        (!typing_is_refused()?, "the terminal can be typed into"),
    ];
    match breaches.into_iter().find(|(is_so, _)| *is_so) {
        Some((_, breach)) => fails(breach, START_AGAIN),
        None => {
            holds("no privilege, a read-only system, and none of Ceiling's files or the person's processes")
        }
    }
}

fn has_no_privilege() -> bool {
    let has_none = rustix::thread::capabilities(None)
        .is_ok_and(|has| crate::seal::kept_capabilities().contains(has.permitted));
    has_none && rustix::thread::no_new_privs() == Ok(true)
}

/// With no filter, a file that is no terminal answers that it is none.
#[expect(unsafe_code, reason = "rustix has no TIOCSTI")]
fn typing_is_refused() -> Result<bool> {
    let null = std::fs::File::open("/dev/null").context("/dev/null")?;
    // SAFETY: the request reads one byte, which outlives the call.
    let result = unsafe { libc::ioctl(null.as_raw_fd(), libc::TIOCSTI, c"".as_ptr()) };
    Ok(result < 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EPERM))
}

/// Nothing is connected to. The kernel lists every socket of the machine's, and here it is looked for by its path.
pub(super) fn sockets(guard: &Guard, _: &Path) -> Result<Finding> {
    let sight = &sealed(guard)?.sight;
    let listing = text_or_nothing("/proc/net/unix".as_ref());
    let paths = listing.lines().filter_map(|line| Some(PathBuf::from(line.get(line.find(" /")? + 1..)?)));
    let is_the_machines = |path: &PathBuf| {
        let in_the_system =
            RULES.system.shown.iter().any(|dir| path.starts_with(dir)) || sight.is_shared(path);
        in_the_system && path.metadata().is_ok_and(|found| found.file_type().is_socket())
    };
    let open = listed(paths.filter(is_the_machines).collect::<std::collections::BTreeSet<_>>());
    if !crate::seal::has_scopes() {
        warns(
            "this kernel can't close abstract sockets, such as X11's and some session buses, or keep signals in",
            "Linux 6.12 can, with Landlock on.",
        )
    } else if !open.is_empty() {
        warns(
            format_args!("the agent can connect to {open}"),
            "If one is not the agent's own, move it out of the workspace.",
        )
    } else {
        holds("none of the person's or a daemon's can be reached")
    }
}

pub(super) fn lent(guard: &Guard, _: &Path) -> Result<Finding> {
    let sight = &sealed(guard)?.sight;
    let opened = listed(sight.writable.iter().skip(1).chain(&sight.readable).cloned());
    let opened = if opened.is_empty() { String::new() } else { format!("; also open: {opened}") };
    match sight.lent.as_slice() {
        [] => holds(format_args!("nothing{opened}")),
        lent => warns(
            format_args!("{}, which only the shims guard{opened}", lent.join(", ")),
            "Leave out `--lend`, and `lend` in policy.toml, and each use waits for a person instead.",
        ),
    }
}

/// Git asks for a path that the relay answers itself, so the forge gets no request.
pub(super) fn gateway(guard: &Guard, _: &Path) -> Result<Finding> {
    let (routes, git) = (Routes::of_this_process(), super::gateway::git());
    for forge in routes.iter().flat_map(Routes::forges) {
        if !super::gateway::arrives(&git, &format!("{}/{PROBE}", forge.url))?
            && git.text(&["ls-remote", "--get-url", &format!("{}/", forge.url)])?.starts_with("http")
        {
            return fails(
                format_args!("git does not reach {} through the gateway", forge.host()),
                START_AGAIN,
            );
        }
    }
    match sealed(guard)?.sight.served.as_slice() {
        [] => holds("not in use: the person has no sign-in, and the workspace no remote to serve"),
        served => holds(format_args!("it serves {}", served.join(", "))),
    }
}

/// Names the files, and never what is in them.
pub(super) fn secrets(guard: &Guard, _: &Path) -> Result<Finding> {
    let sealed = sealed(guard)?;
    let near =
        walkdir::WalkDir::new(&sealed.sight.workspace).max_depth(2).sort_by_file_name().into_iter().flatten();
    let is_a_likely_name = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_a_sample = ["example", "sample", "template"].iter().any(|word| name.contains(word));
        entry.file_type().is_file()
            && !is_a_sample
            && SECRET_FILES.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(&name))
    };
    let configs = sealed.common_dir.iter().map(|dir| dir.join("config"));
    let has_one = |file: &PathBuf| {
        let text = text_or_nothing(file);
        Scrubber::default().scrub(&text) != text
    };
    match &*listed(
        near.filter(is_a_likely_name).map(walkdir::DirEntry::into_path).chain(configs).filter(has_one),
    ) {
        "" => holds("none in the usual files"),
        files => warns(
            format_args!("the agent can read those in {files}"),
            "The seal hides nothing in the workspace, so move them out of it.",
        ),
    }
}
