//! Only a process with one thread can make a seal, so for each this program starts itself again, with a task.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::environment::{Variables, set};
use crate::error::{Code, Context, Result};
use crate::process::Launch;
use crate::repo::{Git, Limits};
use crate::seal::git::PersonsGit;
use crate::seal::{self, Deploy, Person, Walls, What};
use crate::wire::Site;

pub const PROGRAM: &str = "/proc/self/exe";
pub const ARGV: [&str; 2] = ["ceiling", "sealed"];
/// Holds a [`Task`]. Other users can't read it, as they could an argument.
pub const VARIABLE: &str = "CEILING_TASK";

/// The patterns that the person's git ignores everywhere.
const IGNORED: &str = "ignored";

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Runs this git in the current directory, with the process's own arguments.
    Git(Walls, PathBuf),
    /// As `Git`, but with no index or setting that the agent has written.
    Checkout(Walls, PathBuf),
    Deploy(Box<Deploy>),
}

/// A git for the agent's repository, whose config may name any program. It can write nothing, and reach nothing.
pub fn sealed_git(person: &Person, site: &Site) -> Result<Git> {
    let (walls, git) = seal::walls_for_git(person, site);
    git_with(&Task::Git(walls, git), site)
}

/// A sealed git that compares each of the workspace's files with `HEAD` for itself.
pub fn git_for_the_checkout(person: &Person, site: &Site) -> Result<Git> {
    let (mut walls, git) = seal::walls_for_git(person, site);
    walls.add(seal::OWN_DIR, What::Scratch);
    let named = PersonsGit::read(person, site)?.config.get("core.excludesfile").map(String::from);
    for file in person.paths(named.as_deref().unwrap_or("~/.config/git/ignore")) {
        if let Some(theirs) = person.written.resolve(&file, &[]).filter(|file| file.is_file()) {
            walls.show(theirs, Path::new(seal::OWN_DIR).join(IGNORED));
        }
    }
    git_with(&Task::Checkout(walls, git), site)
}

fn git_with(task: &Task, site: &Site) -> Result<Git> {
    let task = serde_json::to_string(task).context("can't seal git")?;
    let git = Git {
        globals: vec!["sealed".into(), "--".into()],
        cwd: Some(site.workspace.clone()),
        ..Git::isolated(PROGRAM)
    };
    // Without a home, git fails at any `~/` in the repository's config.
    Ok(git.with_var("HOME", "/nonexistent").with_var(VARIABLE, task).within(Limits::FOR_A_TRANSFER))
}

/// `None` if this process has no task in its environment.
pub fn run(args: &[OsString]) -> Result<Option<u8>> {
    let Ok(task) = std::env::var(VARIABLE) else { return Ok(None) };
    let without_the_task = || [(VARIABLE.into(), None)];
    let run_git = |walls: Walls, git: &Path, prepare: fn(&Git) -> Result<Variables>| {
        let walls = Walls { cwd: std::env::current_dir().context("can't seal git")?, ..walls };
        let launch = Launch::new(git, args).vars(without_the_task());
        seal::within(&walls, || Ok(launch.vars(prepare(&Git::new(git))?).exec())).map(Some)
    };
    match serde_json::from_str(&task).or_code(Code::Invalid, VARIABLE)? {
        Task::Git(walls, git) => run_git(walls, &git, |_| Ok(Variables::new())),
        Task::Checkout(walls, git) => run_git(walls, &git, fresh_git_dir),
        Task::Deploy(deploy) => deploy.run(without_the_task().into()).map(crate::process::code_of).map(Some),
    }
}

/// In the seal: makes a git directory with only the repository's objects and `HEAD`, and returns the way to it.
fn fresh_git_dir(git: &Git) -> Result<Variables> {
    let cwd = std::env::current_dir().context("can't seal git")?;
    let top = cwd.ancestors().find(|dir| dir.join(".git").exists());
    let (Some(top), Some(head)) = (top, git.object_id("HEAD")) else { return Ok(Variables::new()) };
    let path = |name| git.text(&["rev-parse", "--path-format=absolute", "--git-path", name]);
    let format = git.text(&["rev-parse", "--show-object-format"])?;
    git.bytes(&["init", "--quiet", "--bare", "--template=", "--object-format", &format, seal::OWN_DIR])?;
    let own = Path::new(seal::OWN_DIR);
    std::fs::write(own.join("HEAD"), head).context("can't seal git")?;
    std::fs::create_dir(own.join("info")).context("can't seal git")?;
    // An ignored file is never bound, whichever list names it.
    std::os::unix::fs::symlink(path("info/exclude")?, own.join("info/exclude")).context("can't seal git")?;
    // With any of these attributes, a file can change and still look the same to git.
    std::fs::write(own.join("info/attributes"), "* -ident -working-tree-encoding -text -eol -crlf\n")
        .context("can't seal git")?;
    git.bytes(&[
        "config",
        "--file",
        &format!("{}/config", own.display()),
        "core.excludesFile",
        &format!("{}/{IGNORED}", own.display()),
    ])?;
    let variables = vec![
        set("GIT_DIR", seal::OWN_DIR),
        set("GIT_WORK_TREE", top),
        set("GIT_OBJECT_DIRECTORY", path("objects")?),
        set("GIT_SHALLOW_FILE", path("shallow")?),
    ];
    Git { vars: variables.clone(), ..git.clone() }.bytes(&["read-tree", "HEAD"])?;
    Ok(variables)
}
