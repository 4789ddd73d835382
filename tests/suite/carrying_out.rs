//! An approval does the thing, and the agent gets the result: by waiting, or by repeating the command once.

use serde_json::{Value, json};

use crate::support::forge::{Received, StandIn};
use crate::support::git_http::{GitHttp, TOKEN};
use crate::support::{DENIED, HELD, World, eventually};

fn serving_git(mode: &str) -> World {
    let world = World::in_mode(mode);
    let forge = GitHttp::start(&world, true);
    world.write("token", TOKEN);
    world.data(&["forge", "add", &forge.url, "--token-file", "../token"]);
    world
}

/// With the real gh and glab. `$HOST` is the forge, and `$REPO` the clone's repository on it.
fn serving_a_forge(kind: &str, mode: &str) -> (World, StandIn) {
    let (mut world, forge) = (World::unguarded(), StandIn::start());
    world.use_real_clis(&forge.address.to_string());
    forge.link_to_itself();
    forge.serve_git(&world);
    forge.set_head(world.sh("git rev-parse HEAD").trim());
    forge.demand_token(TOKEN);
    world.guard(mode);
    world.write("token", TOKEN);
    let url = format!("http://{}", forge.address);
    world.data(&["forge", "add", &url, "--token-file", "../token", "--kind", kind]);
    (world, forge)
}

fn writes(forge: &StandIn) -> Vec<Received> {
    forge.take_requests().into_iter().filter(|request| request.as_write().is_some()).collect()
}

fn is_pushed(world: &World, branch: &str) -> bool {
    world.refs().contains(world.sh(&format!("git rev-parse {branch}")).trim())
}

#[test]
fn an_approval_sends_a_push_and_the_repeat_says_when_once() {
    let world = serving_git("edits");
    let told = world.expect(HELD, "git push").err;
    assert_eq!(told.matches("ceiling: held for approval").count(), 1, "{told}");
    let held = world.only_pending();
    assert_eq!((&held["basis"], &held["credential"]["account"]), (&json!("facts"), &json!("owner")));
    let id = world.approve();
    assert!(world.status_of(&id) == "executed" && is_pushed(&world, "topic"));
    assert!(world.expect(0, "git push").err.contains("this ran at"));
    assert!(!world.expect(0, "git push").err.contains("this ran at"));
    assert_eq!(world.sh("git rev-parse origin/topic"), world.sh("git rev-parse HEAD"));
}

#[test]
fn waiting_brings_the_tracking_branch_up_to_date() {
    let world = serving_git("edits");
    world.expect(HELD, "git push");
    world.expect(0, &format!("ceiling wait {}", world.approve()));
    assert_eq!(world.sh("git rev-parse origin/topic"), world.sh("git rev-parse HEAD"));
}

#[test]
fn a_push_that_the_forge_refuses_fails_for_both_sides_and_can_be_sent_again() {
    let world = serving_git("edits");
    world.script("remote.git/hooks/pre-receive", "echo 'sign your commits'; exit 1");
    world.expect(HELD, "git push");
    let id = world.pending_id();
    assert_eq!(world.person(&["approve", &id]).code, 1);
    assert!(world.expect(1, &format!("ceiling wait {id}")).err.contains("sign your commits"));
    world.sh("rm $REMOTE/hooks/pre-receive");
    assert_eq!(world.data(&["approve", &id, "--send"])["status"], "executed");
    assert!(is_pushed(&world, "topic") && world.person(&["approve", &id, "--send"]).code == 1);
}

#[test]
fn a_deletion_that_was_carried_out_is_repeated_without_an_error() {
    let world = serving_git("edits");
    world.expect(HELD, "git push origin :theirs");
    world.approve();
    assert!(!world.refs().contains("theirs"));
    assert!(world.expect(0, "git push origin :theirs").err.contains("this ran at"));
    assert!(!world.sh("git branch -r").contains("theirs"));
}

#[test]
fn no_send_leaves_it_to_the_repeat_or_to_wait_run() {
    let world = serving_git("edits");
    for go_on in ["git push", "ceiling wait $ID --run"] {
        world.expect(HELD, "git commit -q --allow-empty -m more; git push");
        let id = world.pending_id();
        let approved = world.data(&["approve", &id, "--no-send"]);
        assert!(approved["advice"].as_str().unwrap().contains("must repeat it"), "{approved}");
        assert!(!is_pushed(&world, "topic"));
        world.expect(0, &go_on.replace("$ID", &id));
        assert!(world.status_of(&id) == "executed" && is_pushed(&world, "topic"));
    }
}

#[test]
fn a_door_that_waits_ends_with_the_answer() {
    let world = serving_git("edits");
    for (answer, status) in [("approve", 0), ("deny", DENIED)] {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                world.expect(status, "git commit -q --allow-empty -m more; CEILING_WAIT=60s git push")
            });
            eventually("it is held", || !world.pending().is_empty());
            world.data(&[answer, &world.pending_id()]);
        });
        assert_eq!(is_pushed(&world, "topic"), status == 0);
    }
}

#[test]
fn the_workspaces_patterns_hold_at_the_gateway() {
    let world = serving_git("auto");
    let patterns =
        json!({"ask": ["Bash(git push origin topic)"], "deny": ["Bash(git push origin HEAD:other)"]});
    world.write("app/permissions.json", patterns.to_string());
    world.expect(DENIED, "git push origin HEAD:other");
    assert_ne!(world.agent("$REAL_GIT push origin HEAD:other").code, 0);
    assert_ne!(world.agent("$REAL_GIT push origin topic").code, 0);
    world.data(&["deny", &world.pending_id()]);
    world.expect(HELD, "git commit -q --allow-empty -m more; git push origin topic");
    assert!(world.only_pending()["reasonCode"] == "ask_pattern" && !is_pushed(&world, "topic"));
    world.approve();
    assert!(is_pushed(&world, "topic") && !world.refs().contains("other"));
}

#[test]
fn a_line_and_a_typed_push_take_one_approval_each() {
    let world = serving_git("edits");
    let lines = [
        "ceiling exec -c '$REAL_GIT push --no-verify origin topic; true'",
        "ceiling exec -c '/usr/bin/git push --no-verify origin topic'",
        "ceiling propose git_push",
    ];
    for line in lines {
        world.sh("git commit -q --allow-empty -m more");
        world.expect(HELD, line);
        assert_eq!(world.only_pending()["basis"], "facts", "{line}");
        world.approve();
        assert!(is_pushed(&world, "topic"), "{line}");
        world.expect(0, line);
        assert!(world.pending().is_empty(), "{line}");
    }
}

#[test]
#[ignore = "needs gh and glab"]
fn a_fetch_reaches_the_forge_with_its_length() {
    let (world, forge) = serving_a_forge("github", "auto");
    world.expect(0, "git clone -q http://$HOST/acme/app.git ../copy");
    let posts = Vec::from_iter(forge.take_requests().into_iter().filter(|request| request.method == "POST"));
    assert!(!posts.is_empty() && posts.iter().all(|post| post.header("content-length").is_some()));
}

#[test]
fn a_token_is_read_from_a_pipe() {
    let world = World::in_mode("auto");
    let forge = GitHttp::start(&world, true);
    world.sh(&format!("ceiling forge add {} --token-file <(echo {TOKEN})", forge.url));
    world.expect(0, "git push");
    assert!(is_pushed(&world, "topic"));
}

#[test]
#[ignore = "needs gh, glab and user namespaces"]
fn a_command_runs_on_the_files_that_were_shown_and_each_write_is_logged() {
    let (world, forge) = serving_a_forge("github", "manual");
    let line = "gh release create v1 -F notes.md 'dist/*.zip' -R $REPO";
    world.expect(HELD, &format!("echo shown > notes.md; mkdir dist; echo one > dist/a.zip; {line}"));
    assert!(world.data(&["show", &world.pending_id()])["diff"].as_str().unwrap().contains("shown"));
    world.sh("echo swapped > notes.md; rm -r dist");
    let id = world.approve();
    let sent = writes(&forge);
    assert_eq!((sent.len(), &sent[0].json()["body"]), (3, &json!("shown\n")));
    let log = world.data(&["log", "--event", "gateway.write"]);
    assert_eq!(log.as_array().unwrap().len(), 3, "{log}");
    assert!(world.expect(0, &format!("ceiling wait {id}")).out.contains("/releases/"));
    assert!(writes(&forge).is_empty());
}

#[test]
#[ignore = "needs gh, glab and user namespaces"]
fn a_merge_is_not_run_once_its_head_has_moved() {
    let (world, forge) = serving_a_forge("github", "auto");
    world.expect(HELD, "gh pr merge 1 --squash -R $REPO");
    let id = world.pending_id();
    forge.set_head(&"b".repeat(40));
    assert_eq!(world.person(&["approve", &id]).code, 1);
    assert!(world.expect(HELD, &format!("ceiling wait {id}")).out.contains("head"));
    assert!(writes(&forge).is_empty());
}

#[test]
#[ignore = "needs gh, glab and user namespaces"]
fn retargeting_an_armed_pull_request_takes_one_approval() {
    let (world, forge) = serving_a_forge("github", "auto");
    for line in ["gh pr merge 1 --auto --squash -R $REPO", "gh pr edit 1 --base stable -R $REPO"] {
        world.expect(HELD, line);
        assert_eq!(world.only_pending()["actionType"], "git_merge");
        assert_eq!(world.status_of(&world.approve()), "executed");
        assert_eq!(writes(&forge).len(), 1);
    }
}

#[test]
#[ignore = "needs gh, glab and user namespaces"]
fn reopening_two_merge_requests_takes_one_approval_that_names_both() {
    let (world, forge) = serving_a_forge("gitlab", "edits");
    world.expect(HELD, "glab mr reopen 3 8 -R $REPO");
    assert!(world.only_pending()["prompt"].as_str().unwrap().contains("3, 8"));
    assert_eq!(world.status_of(&world.approve()), "executed");
    assert_eq!(writes(&forge).len(), 2);
}

#[test]
#[ignore = "needs gh, glab and user namespaces"]
fn the_steps_of_a_line_are_approved_together_and_run_as_it_reaches_them() {
    let (world, forge) = serving_a_forge("github", "auto");
    let line =
        "ceiling exec -c \"gh workflow run ci.yml -R $REPO && touch between && gh run rerun 1 -R $REPO\"";
    world.expect(HELD, line);
    world.approve();
    assert!(writes(&forge).is_empty() && !world.dir.join("app/between").exists());
    world.expect(0, line);
    assert!(writes(&forge).len() == 2 && world.pending().is_empty());
}

#[test]
#[ignore = "needs gh, glab and user namespaces"]
fn a_typed_pull_request_is_one_action_with_its_push() {
    let (world, forge) = serving_a_forge("gitlab", "edits");
    forge.forget_pull_request();
    let line =
        r#"ceiling propose pr_open --json --payload '{"title": "T", "base": "stable", "forge": "gitlab"}'"#;
    let held: Value = world.expect(HELD, line).json();
    let types: Vec<&Value> = held["effects"].as_array().unwrap().iter().map(|it| &it["actionType"]).collect();
    assert_eq!(types, ["git_push", "pr_open"]);
    world.approve();
    assert!(is_pushed(&world, "topic"));
    assert!(world.expect(0, line).json()["output"].as_str().unwrap().contains("/merge_requests/"));
    assert_eq!(writes(&forge).iter().filter(|it| it.target.ends_with("/merge_requests")).count(), 1);
    assert_eq!(world.sh("git rev-parse origin/topic"), world.sh("git rev-parse HEAD"));
}

#[test]
#[ignore = "needs gh, glab, curl and user namespaces"]
fn with_no_shim_each_request_is_judged_and_no_door_asks_as_well() {
    let (world, forge) = serving_a_forge("github", "auto");
    let gh = which::which("gh").unwrap().display().to_string();
    let lines = [
        format!("{gh} pr edit 1 --add-label automerge -R $REPO"),
        "curl -fsS http://$HOST/api/v3/repos/acme/app/hooks --json {}".into(),
    ];
    for line in lines.map(|line| format!("ceiling exec -c \"{line}\"")) {
        world.expect(HELD, &line);
        assert_eq!(world.only_pending()["basis"], "facts", "{line}");
        writes(&forge);
        world.approve();
        assert_eq!(writes(&forge).len(), 1, "{line}");
        world.expect(0, &line);
    }
}

#[test]
#[ignore = "needs gh, glab, curl and user namespaces"]
fn a_request_that_steers_round_the_gateway_is_held_at_its_door() {
    let (world, forge) = serving_a_forge("github", "auto");
    for detour in ["curl --noproxy '*'", "curl --expand-noproxy '*'", "curl -x ''"] {
        let line =
            format!("ceiling exec -c \"{detour} http://$HOST/api/v3/repos/acme/app/hooks --json {{}}\"");
        world.expect(HELD, &line);
        assert_eq!(world.pending().pop().unwrap()["basis"], "claims", "{line}");
    }
    assert!(writes(&forge).is_empty());
}

#[test]
#[ignore = "needs gh, glab and user namespaces"]
fn the_mode_releases_an_update_of_a_topic_branch_and_no_rewrite() {
    let (world, forge) = serving_a_forge("github", "auto");
    world.expect(0, "gh pr update-branch 1 -R $REPO");
    assert_eq!(writes(&forge).len(), 1);
    world.expect(HELD, "gh pr update-branch 1 --rebase -R $REPO");
    assert!(writes(&forge).is_empty());
}

#[test]
fn a_command_that_may_reach_another_host_is_held_at_its_door() {
    let world = serving_git("auto");
    let host = world.sh("git config remote.origin.url | cut -d/ -f3");
    for arguments in [
        "repo create other.invalid/acme/new --private --clone",
        "repo delete git@other.invalid:acme/app --yes",
        "pr merge https://other.invalid/acme/app/pull/1",
        "api --hostname other.invalid -X DELETE repos/acme/app",
        "api -X DELETE https://other.invalid/api/v3/repos/acme/app",
        "run rerun 1 -R other.invalid/acme/app",
    ] {
        world.expect(HELD, &format!("GH_HOST={} gh {arguments}", host.trim()));
        assert_eq!(world.pending().pop().unwrap()["basis"], "claims", "{arguments}");
    }
    assert!(world.calls("gh repo create").is_empty() && world.calls("DELETE").is_empty());
}
