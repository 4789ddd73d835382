//! Git calls that are a step of a command that has already been judged.

use crate::classify::git::{GitCall, Globals, Kind, split_globals};
use crate::process::Process;
use crate::repo::repository_at;
use crate::text;

/// True only for the exact calls that git, gh and glab make by themselves. Whatever a hook, an alias or
/// `rebase --exec` starts is the agent's own command.
pub(crate) fn is_a_step_of_its_parent(call: &GitCall) -> bool {
    let Some((program, parent)) =
        Process::ancestors().next().and_then(|parent| Some((parent.program()?, parent)))
    else {
        return false;
    };
    let args = call.args();
    let has = |word: &str| args.iter().any(|arg| arg == word);
    let parents_args = parent.args.get(1..).unwrap_or_default();
    match &*program {
        "gh" | "glab" => {
            let doing = |verbs: &[&str]| {
                text::lossy(parents_args).iter().take(4).any(|word| verbs.contains(&&**word))
            };
            match call.kind {
                // `pr checkout` and `repo sync` bring a branch up to date with the one that it tracks.
                Kind::Merge(_) => has("--ff-only") && doing(&["checkout", "co", "sync"]),
                Kind::Pull(_) => has("--ff-only") && doing(&["merge", "develop"]),
                Kind::RemoteChange(_) => {
                    doing(&["clone", "checkout", "co", "fork", "create", "new", "rename"])
                }
                _ => false,
            }
        }
        helper if helper.starts_with("git-remote-") => {
            call.subcommand() == "send-pack" && has("--stateless-rpc") || call.subcommand() == "http-push"
        }
        git if git == "git" || git.starts_with("git-") => {
            let Globals::Before(count) = split_globals(parents_args) else { return false };
            let doing = parents_args.get(count).and_then(|word| word.to_str()).unwrap_or_default();
            match (doing, &call.kind) {
                ("pull", Kind::Merge(what)) => what == &["FETCH_HEAD"] || has("--ff-only"),
                ("rebase", _) if is_at_an_exec_line() => false,
                ("rebase", Kind::Merge(_)) => {
                    has("--no-log") && has("--no-stat") && args.iter().any(|arg| arg.ends_with("/MERGE_MSG"))
                }
                ("rebase" | "cherry-pick" | "revert", Kind::Commit) => is_the_sequencers_commit(&args),
                ("rebase" | "bisect" | "submodule--helper", _) => false,
                _ => call.subcommand().starts_with("remote-"),
            }
        }
        _ => false,
    }
}

/// A shell can replace itself with its command, so what `--exec` runs may be a child of the rebase too. A rebase
/// runs at the top of the work tree, and adds each line to `done` before it carries it out.
fn is_at_an_exec_line() -> bool {
    let git_dir = std::env::var_os("GIT_DIR").unwrap_or(".git".into());
    let done = repository_at(git_dir.as_ref())
        .and_then(|(dir, _)| std::fs::read(dir.join("rebase-merge/done")).ok());
    let done = String::from_utf8_lossy(done.as_deref().unwrap_or_default());
    matches!(done.lines().rev().find_map(|line| line.split_whitespace().next()), Some("exec" | "x"))
}

/// Git concludes a pick with a bare `commit`, or says whether to sign. It never gives a message or adds files.
fn is_the_sequencers_commit(args: &[String]) -> bool {
    let mut words = args.iter().map(String::as_str);
    let mut says_how_to_sign = false;
    while let Some(word) = words.next() {
        match word {
            "-F" | "-C" => _ = words.next(),
            "-n" | "-e" | "-s" | "--amend" | "--no-edit" | "--allow-empty" | "--allow-empty-message" => {}
            _ if word.starts_with("--cleanup=") => {}
            _ if word == "--no-gpg-sign" || word.starts_with("-S") => says_how_to_sign = true,
            _ => return false,
        }
    }
    says_how_to_sign || args.is_empty() || args == ["--no-edit", "--cleanup=strip"]
}
