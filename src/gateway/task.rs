//! Only a process with one thread can make a seal, so for each this program starts itself again, with a task.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Context, Result};
use crate::process::Launch;
use crate::repo::{Git, Limits};
use crate::seal::{self, Deploy, Person, Walls};
use crate::wire::Site;

pub const PROGRAM: &str = "/proc/self/exe";
pub const ARGV: [&str; 2] = ["ceiling", "sealed"];
/// Holds a [`Task`]. Other users can't read it, as they could an argument.
pub const VARIABLE: &str = "CEILING_TASK";

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Runs this git in the current directory, with the process's own arguments.
    Git(Walls, PathBuf),
    Deploy(Box<Deploy>),
}

/// A git for the agent's repository, whose config may name any program. It can write nothing, and reach nothing.
pub fn sealed_git(person: &Person, site: &Site) -> Result<Git> {
    let (walls, git) = seal::walls_for_git(person, site);
    let task = serde_json::to_string(&Task::Git(walls, git)).context("can't seal git")?;
    let git = Git {
        globals: vec!["sealed".into(), "--".into()],
        cwd: Some(site.workspace.clone()),
        ..Git::isolated(PROGRAM)
    };
    Ok(git.with_var(VARIABLE, task).within(Limits::FOR_A_TRANSFER))
}

/// `None` if this process has no task in its environment.
pub fn run(args: &[OsString]) -> Result<Option<u8>> {
    let Ok(task) = std::env::var(VARIABLE) else { return Ok(None) };
    let without_the_task = || [(VARIABLE.into(), None)];
    match serde_json::from_str(&task).or_code(Code::Invalid, VARIABLE)? {
        Task::Git(walls, git) => {
            let walls = Walls { cwd: std::env::current_dir().context("can't seal git")?, ..walls };
            seal::within(&walls, || Ok(Launch::new(git, args).vars(without_the_task()).exec())).map(Some)
        }
        Task::Deploy(deploy) => deploy.run(without_the_task().into()).map(crate::process::code_of).map(Some),
    }
}
