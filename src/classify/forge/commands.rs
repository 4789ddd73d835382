//! The effects of a command that isn't ordinary: the table's type, and what its flags add or take away.

use super::flags::Flags;
use super::{Call, Cli, NestedPush, Pin, Subject, api, bots};
use crate::classify::Surroundings;
use crate::policy::ActionType::{self, ForgeAdmin, ForgeWrite, GitMerge, GitPush, PrOpen};
use crate::policy::{Change, Effect, Push};

pub fn classify(call: &mut Call, path: &str, listed: ActionType, flags: &Flags, around: &dyn Surroundings) {
    if is_ordinary(call.cli, path, flags) {
        return;
    }
    match path.split_once(' ') {
        Some(("pr" | "mr", "create")) => open(call, flags),
        Some(("pr" | "mr", verb)) => change_pull_request(call, verb, listed, flags),
        _ => other(call, path, listed, flags),
    }
    for (flag, value) in flags.all() {
        let triggered = match flag.takes {
            Some("text") => bots::in_text(value, around.triggers()),
            Some("labels") => bots::in_labels(value, around.triggers()),
            Some("label-name") => bots::in_label_name(value, around.triggers()),
            Some("text-file") => {
                let text = call.read(value, around).unwrap_or_default();
                bots::in_text(&String::from_utf8_lossy(&text), around.triggers())
            }
            Some("file") => {
                call.note_input(value);
                continue;
            }
            _ => continue,
        };
        call.reading.effects.extend(triggered);
    }
    if let (Cli::Gh, "label create", Some(name)) = (call.cli, path, flags.operand()) {
        call.reading.effects.extend(bots::in_label_name(name, around.triggers()));
    }
    if reads_standard_input(call.cli, path, flags) {
        call.note_input("-");
    }
}

fn is_ordinary(cli: Cli, path: &str, flags: &Flags) -> bool {
    // On a terminal `gh pr create --dry-run` may still push, but through git, which meets its own shim.
    if flags.surely("dry-run") {
        return true;
    }
    match (cli, path) {
        (Cli::Gh, "issue develop") => flags.surely("list"),
        (Cli::Gh, "skill publish") => flags.surely("fix"),
        (Cli::Gh, "secret set") => flags.surely("no-store"),
        // With no repository named, it updates the local clone.
        (Cli::Gh, "repo sync") => flags.operands.is_empty(),
        (Cli::Glab, "ci get") => !flags.has("with-variables"),
        _ => false,
    }
}

fn reads_standard_input(cli: Cli, path: &str, flags: &Flags) -> bool {
    let from_stdin = |value: &str| value.ends_with("=@-");
    match (cli, path) {
        (Cli::Gh, "secret set" | "variable set") => flags.value("body").or(flags.value("env-file")).is_none(),
        (Cli::Gh, "workflow run") => flags.has("json") || flags.values("field").any(from_stdin),
        (Cli::Gh, "gist create") if flags.operands.is_empty() => true,
        (Cli::Glab, "variable set" | "variable update") => {
            flags.operands.len() < 2 && flags.value("value").is_none()
        }
        (Cli::Glab, "snippet create") => flags.operands.is_empty(),
        _ => flags.operands.contains(&"-"),
    }
}

fn noun(cli: Cli) -> &'static str {
    match cli {
        Cli::Gh => "pull request",
        Cli::Glab => "merge request",
    }
}

fn open(call: &mut Call, flags: &Flags) {
    let (source, base) =
        if call.cli == Cli::Gh { ("head", "base") } else { ("source-branch", "target-branch") };
    let branch = flags.value(source).map(String::from);
    let from = branch.as_ref().map(|branch| format!(" from {branch}")).unwrap_or_default();
    let into = flags.value(base).map(|base| format!(" into {base}")).unwrap_or_default();
    call.subject = Subject::New(branch.clone());
    call.add(PrOpen, format!("open a {}{from}{into}", noun(call.cli)));
    if call.cli == Cli::Gh {
        return;
    }
    if let Some(project) = flags.value("target-project") {
        call.repository = Some(project.into());
    }
    if flags.has("auto-merge") {
        call.add(GitMerge, "merge the new merge request when its checks pass");
    }
    if flags.has("create-source-branch") || flags.has("related-issue") {
        let for_issue = if branch.is_none() { flags.value("related-issue") } else { None };
        call.branch_change = Some(Change::Create);
        create_branch(call, branch.as_deref(), for_issue);
    }
    // `--fill` pushes even with `--push=false`.
    if flags.has("push") || flags.has("fill") {
        push_with_git(call, NestedPush { remote: None, branch });
    }
}

fn change_pull_request(call: &mut Call, verb: &str, listed: ActionType, flags: &Flags) {
    let it = match flags.operands.as_slice() {
        [] => format!("this branch's {}", noun(call.cli)),
        selectors => format!("{} {}", noun(call.cli), selectors.join(", ")),
    };
    call.subject = match (verb, flags.operands.len()) {
        ("reopen", 2..) => Subject::Several,
        _ => Subject::Existing(flags.operand().map(String::from)),
    };
    let new_base = flags.value("base").or(flags.value("target-branch"));
    let readies = flags.has("ready") || flags.turns_off("draft") || flags.turns_off("wip");
    let (action_type, summary) = match (verb, new_base) {
        ("merge", _) if flags.surely("disable-auto") => (ForgeWrite, format!("cancel auto-merge of {it}")),
        ("merge", _) => {
            prepare_merge(call, flags);
            (GitMerge, format!("merge {it}"))
        }
        ("review", _) if flags.has("approve") => (ForgeAdmin, format!("approve {it}")),
        ("ready", _) if flags.surely("undo") => (ForgeWrite, format!("make {it} a draft")),
        ("edit" | "update", Some(base)) => (PrOpen, format!("change the base of {it} to {base}")),
        ("ready" | "update", _) if verb == "ready" || readies => (PrOpen, format!("mark {it} as ready")),
        ("update-branch" | "rebase", _) => {
            let rewrites = verb == "rebase" || flags.has("rebase");
            call.branch_change = Some(if rewrites { Change::Rewrite } else { Change::Advance });
            (GitPush, format!("{} the branch of {it}", if rewrites { "rebase" } else { "update" }))
        }
        ("close", _) if flags.has("delete-branch") => {
            call.branch_change = Some(Change::Delete);
            call.add(GitPush, format!("delete the branch of {it}"));
            (listed, format!("close {it}"))
        }
        ("for", _) => {
            call.subject = Subject::None;
            create_branch(call, None, flags.operand());
            (listed, "open a merge request for an issue".into())
        }
        ("comment" | "note", _) => (listed, format!("comment on {it}")),
        _ => (listed, format!("{verb} {it}")),
    };
    call.add(action_type, summary);
}

fn prepare_merge(call: &mut Call, flags: &Flags) {
    let (flag, prefix) = match call.cli {
        Cli::Gh => ("match-head-commit", "--match-head-commit="),
        Cli::Glab => ("sha", "--sha="),
    };
    call.pin = Some(Pin { prefix, at: flags.end, given: flags.value(flag).map(String::from) });
    call.merges_at_once = match call.cli {
        // With no strategy named, gh leaves the merge to a merge queue.
        Cli::Gh => {
            let names_a_strategy = ["merge", "squash", "rebase", "admin"].iter().any(|way| flags.has(way));
            names_a_strategy && !flags.has("auto")
        }
        Cli::Glab => flags.turns_off("auto-merge") && !flags.has("when-pipeline-succeeds"),
    };
}

fn other(call: &mut Call, path: &str, listed: ActionType, flags: &Flags) {
    // A later operand may be a secret, as in `glab variable set KEY VALUE`.
    let summary = [call.cli.name(), path].into_iter().chain(flags.operand()).collect::<Vec<_>>().join(" ");
    match (call.cli, path) {
        (Cli::Gh, "issue develop") => {
            if let Some(repository) = flags.value("branch-repo") {
                call.repository = Some(repository.into());
            }
            return create_branch(call, flags.value("name"), flags.operand());
        }
        (Cli::Gh, "repo sync") => {
            call.repository = flags.operand().map(String::from);
            let change = if flags.has("force") { Change::Rewrite } else { Change::Advance };
            let push = api::push_to("refs/heads/", flags.value("branch"), change);
            return call.reading.effects.push(Effect { push, ..Effect::new(GitPush, summary) });
        }
        (Cli::Gh, "repo create") if flags.has("push") => {
            let remote = Some(flags.value("remote").unwrap_or("origin").into());
            push_with_git(call, NestedPush { remote, branch: None });
        }
        // Each of its pushes meets the git shim, which knows the refs.
        (Cli::Glab, "stack sync") => {
            call.reading.effects.push(Effect::pushing(Push::default(), "push the stack's branches"));
        }
        // These edit a pull request too, if given its number.
        (Cli::Gh, "issue comment" | "issue edit") if flags.operands.len() == 1 => {
            call.subject = Subject::Existing(flags.operand().map(String::from));
        }
        _ => {}
    }
    call.add(listed, summary);
}

/// A branch with no `name` is called after its issue: the number, then the title.
fn create_branch(call: &mut Call, name: Option<&str>, issue: Option<&str>) {
    let after_issue = issue.map(|issue| format!("{}-…", issue.rsplit(['/', '#']).next().unwrap_or(issue)));
    let name = name.or(after_issue.as_deref());
    let summary = format!("create the branch {}", name.unwrap_or("on the forge"));
    let push = api::push_to("refs/heads/", name, Change::Create);
    call.reading.effects.push(Effect { push, ..Effect::new(GitPush, summary) });
}

fn push_with_git(call: &mut Call, push: NestedPush) {
    let summary = format!("push {}", push.branch.as_deref().unwrap_or("the current branch"));
    call.reading.effects.push(Effect::pushing(Push::default(), summary));
    call.pushes_with_git = Some(push);
}
