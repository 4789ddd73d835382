//! What the shim makes of a git command line: it runs, or it waits as one type of action.

use ceiling::classify::git::effects_of;
use ceiling::config::Settings;
use ceiling::policy::{Change, Push, RefUpdate};
use itertools::Itertools;

use crate::support::{HELD, World, in_parallel};

const SETUP: &str = "git config alias.up push; git config alias.chain up; git config alias.status push
    git config -f ../included alias.inc push; git config include.path $WORLD/included
    git config --global alias.glob 'pu\"sh\"'; git config remote.bare.url $REMOTE
    git remote add -t theirs narrow $REMOTE; git remote add wide $REMOTE";

/// In `manual` mode with no rule for commits, every effect waits.
fn strict_world() -> World {
    let world = World::in_mode("manual");
    world.data(&["rule", "dev", "git_commit", "none"]);
    world.sh(SETUP);
    world
}

#[test]
fn effects_wait_however_they_are_spelled() {
    let kinds = [
        (
            "git_push",
            "git -C . -c a.b=c --git-dir .git --work-tree=. -P push
            git chain
            git STATUS
            git inc
            git glob
            V=push git --config-env alias.e=V e
            GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=alias.e GIT_CONFIG_VALUE_0=push git e
            GIT_CONFIG=/dev/null git up
            git -c 'alias.a=-c alias.b=push b' a
            git -c help.autocorrect=immediate chian
            git push -n --no-dr
            git push -o -n
            git remote add other ../other
            git remote set-url --push origin ../other
            git config REMOTE.origin.pushURL ../other
            git config --global url.a.insteadOf b
            git remote add $'\\xff' ../other",
        ),
        (
            "git_merge",
            "git merge origin/theirs
            git merge -m --abort origin/theirs
            git pull origin theirs
            git pull --rebase --no-reb origin theirs
            git pull --rebase=00 origin theirs
            git -c pull.rebase=0k pull origin theirs
            git pull bare
            git pull narrow
            git rebase main --exec 'git merge origin/theirs'
            echo m > MERGE_MSG; git rebase main -x 'exec git merge --no-log --no-stat -F ./MERGE_MSG origin/theirs'",
        ),
        (
            "git_commit",
            "git commit --allow-empty -m --dry-run
            git commit --dry-run --no-dry-run --allow-empty -m x
            git commit --allow-empty -m $'\\xff'
            git rebase main --exec 'exec git commit -n --no-gpg-sign --amend'",
        ),
        ("unknown", "git --new-option value status"),
    ];
    in_parallel(kinds.map(|kind| (kind.0.to_owned(), kind)), |(kind, lines)| {
        let world = strict_world();
        for line in lines.lines().map(str::trim) {
            let ran = world.agent(line);
            assert!(ran.code == HELD || ran.err.contains("held for approval"), "`{line}`: {ran:?}");
            let waiting = world.only_pending();
            assert_eq!(waiting["actionType"], kind, "`{line}`");
            world.data(&["approve", waiting["id"].as_str().unwrap()]);
            world.sh("git rebase --abort 2>/dev/null || true; git commit -q --amend -m x$RANDOM$RANDOM");
        }
    });
}

#[test]
fn help_and_dry_runs_file_nothing() {
    let world = strict_world();
    let lines = "git status; git push -h; git push -vh; git up --dry; git push -fn; git commit --dry-run
        git commit --short; git commit -z; git commit -ah; git merge --abort; git merge -h; git pull; git pull wide
        git pull origin topic; git pull --dry-run origin theirs; git pull -r origin theirs; git remote -v
        git config remote.origin.url; git config --get remote.origin.url x; git log -- $'\\xff'; git --version";
    let ran = world.agent(lines);
    assert!(!ran.err.contains("ceiling:"), "{}", ran.err);
    assert_eq!(world.pending().len(), 0);
}

#[test]
fn gits_own_steps_are_not_held() {
    let lines = [
        "git branch -qu origin/theirs; git pull -q --no-edit",
        "GIT_SEQUENCE_EDITOR='sed -i s/^pick/reword/' git rebase -qi main",
        "git cherry-pick origin/theirs; GIT_SEQUENCE_EDITOR='sed -i 2s/^pick/squash/' git rebase -qi main",
        "GIT_SEQUENCE_EDITOR='sed -i s/^pick/reword/' git rebase -qi main --exec true",
        "git branch -qu origin/theirs; git pull -q --no-edit; git rebase -qf --rebase-merges -s resolve main",
        "git cherry-pick -e origin/theirs; git revert -e HEAD; git revert --no-edit HEAD",
        "git format-patch -1 --stdout origin/theirs | git am -q; echo x > a; git stash -q; git stash pop -q",
        "git cherry-pick HEAD~1 || true; echo x > a; git add a; git cherry-pick --continue",
        "git submodule -q add $REMOTE sub; git submodule -q deinit -f sub; git submodule -q update --init --remote",
    ];
    in_parallel(lines.map(|line| (line.to_owned(), line)), |line| {
        let world = strict_world();
        world.expect(0, &format!("set -e; {line}"));
        assert_eq!(world.pending().len(), 0);
    });
}

#[test]
fn push_options_have_the_effects_that_they_trigger() {
    let triggers = Settings::built_in().unwrap().triggers;
    for (name, option, expected) in [
        ("heads/topic", "merge_request.label=automerge", "git_merge"),
        ("heads/topic", " MR . Label = Auto Merge ", "git_merge"),
        ("heads/topic", ".mr.auto_merge", "git_merge"),
        ("heads/topic", "mr.label=bug", ""),
        ("heads/topic", "mr.unlabel=automerge", ""),
        ("heads/topic", r"mr.description=Done.\n/merge", "git_merge"),
        ("heads/topic", "mr.description=/label ~12", "unknown"),
        ("heads/topic", "mr.description=Ready to merge", ""),
        ("heads/topic", "mr.title=atlantis apply", "deploy"),
        ("heads/topic", "description=/merge", ""),
        ("for/main", "topic=automerge", "pr_open"),
        ("for/main", "description=/merge", "pr_open git_merge"),
        ("for/main", "description={base64}RG9uZS4KL21lcmdl", "pr_open git_merge"),
        ("for/main", "description={base64}L21lcmdlCh==", "pr_open unknown"),
        ("for/main", "label=Code-Review", "pr_open forge_admin"),
        ("for/main%topic=a,l=Code-Review+2", "", "pr_open forge_admin"),
        ("for/main%l=Auto-Merge+1", "", "pr_open git_merge forge_admin"),
        ("for/main%l=Workflow-1,l=Verified+0,l=-Verified", "", "pr_open"),
        ("for/main%m=bors_r%2B", "", "pr_open git_merge"),
        ("for/main%submit", "", "pr_open git_merge"),
    ] {
        let updates = vec![RefUpdate::new(format!("refs/{name}"), Change::Create)];
        let push = Push { updates, options: vec![option.into()], ..Push::default() };
        let effects = effects_of(std::slice::from_ref(&push), &[], &triggers);
        assert_eq!(effects[1..].iter().map(|it| it.action_type).join(" "), expected, "{name} {option}");
        assert!(effects.iter().all(|effect| effect.push.as_ref() == Some(&push)));
    }
}

#[test]
fn a_label_in_a_push_option_is_held_even_where_the_destination_is_unknown() {
    let world = World::in_mode("auto");
    world.expect(HELD, "git push -o mr.label=automerge origin topic");
    assert_eq!(world.only_pending()["actionType"], "git_merge");

    let checked = world.agent("ceiling check --json 'git push -o mr.label=automerge $(cat remote)'");
    assert!(checked.out.contains("git_merge"), "{checked:?}");
}
