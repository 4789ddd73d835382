//! What only a harness's hook can see in a shell line: writes to instruction files, and a person's commands.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::instructions::target_of;
use crate::classify::Route;
use crate::classify::shell::{Found, Survey};
use crate::doors::Guard;
use crate::error::Result;
use crate::policy::{ActionType, Effect, fact};

/// With no guard there is no mark, so the authority would take the agent for a person.
const AGENTS_COMMANDS: &[&str] = &[
    "check",
    "decide",
    "doctor",
    "exec",
    "help",
    "mcp",
    "propose",
    "report",
    "request-elevation",
    "status",
    "wait",
];

/// The effects that the line has besides those of its commands. The line's text is bound along with them.
pub fn effects(guard: &Guard, survey: &Survey) -> Result<Vec<Effect>> {
    let local = || survey.commands.iter().filter(|found| found.place.route != Route::Remote);
    let verbs = local()
        .filter(|found| found.name == "ceiling")
        .filter_map(|found| found.args.iter().find(|arg| !arg.starts_with('-')));
    if guard.dir().is_none() && verbs.into_iter().any(|verb| !AGENTS_COMMANDS.contains(&&**verb)) {
        return Err(crate::mark::not_a_person());
    }
    let written = survey.written.iter().cloned().chain(local().flat_map(written_by));
    let files: BTreeSet<PathBuf> = written
        .filter(|path| !path.starts_with("/dev") && guard.protects_file(path))
        .map(|path| target_of(&path))
        .collect();
    let effect = |file: &PathBuf| {
        let mut effect =
            Effect::new(ActionType::InstructionPatch, format!("change {} from the shell", file.display()));
        effect.bind(format!("{}: file", fact::TARGET), file.display().to_string());
        effect
    };
    Ok(files.iter().map(effect).collect())
}

/// The files that one of the usual tools would change or remove.
fn written_by(found: &Found) -> Vec<PathBuf> {
    let operands =
        || found.args.iter().filter(|arg| !arg.starts_with('-')).map(|arg| found.place.cwd.join(arg));
    let in_place = |arg: &String| {
        arg.starts_with("--in-place") || !arg.starts_with("--") && arg.starts_with('-') && arg.contains('i')
    };
    let copies = || {
        let Some(to) = operands().next_back() else { return Vec::new() };
        let into_it = operands()
            .rev()
            .skip(1)
            .filter(|_| to.is_dir())
            .filter_map(|from| Some(to.join(from.file_name()?)));
        into_it.chain([to.clone()]).collect()
    };
    match &*found.name {
        "tee" | "rm" | "unlink" | "truncate" | "sponge" | "patch" | "ed" => operands().collect(),
        "sed" | "perl" if found.args.iter().any(in_place) => operands().collect(),
        "cp" | "install" | "ln" | "rsync" => copies(),
        "mv" => operands().chain(copies()).collect(),
        "dd" => {
            found.args.iter().filter_map(|arg| Some(found.place.cwd.join(arg.strip_prefix("of=")?))).collect()
        }
        _ => Vec::new(),
    }
}
