//! Once a person has approved auto-merge, nothing changes what is merged, or into what, without them.

use serde_json::{Value, json};

use crate::support::raw::{NO_COMMIT, Raw, approve};

const TOPIC: &str = "refs/heads/topic";
const PULL: &str = "v3/repos/acme/app/pulls/6";

/// Has the forge say this of pull request 6.
fn describe(agent: &Raw, branch: &str, is_merged: bool) {
    let head =
        json!({"ref": branch, "sha": agent.tip(TOPIC), "repo": {"name": "app", "owner": {"login": "acme"}}});
    let pull = json!({"number": 6, "head": head, "base": {"ref": "stable"}, "merged": is_merged}).to_string();
    agent.forge.answer_with(move |request| {
        (request.method == "GET" && request.path().ends_with("/pulls/6"))
            .then(|| (200, Vec::new(), pull.clone()))
    });
}

fn ask_to_arm(agent: &Raw) -> String {
    agent.hold(&agent.mutation("enablePullRequestAutoMerge", json!({"pullRequestId": "PR_6"})))
}

fn armed_on(branch: &str) -> Raw {
    let agent = Raw::new("auto");
    describe(&agent, branch, false);
    assert_eq!(agent.owner_gets(&approve(&ask_to_arm(&agent)))["status"], "executed");
    agent.writes();
    agent
}

fn why_held(agent: &Raw, request: &crate::support::raw::Request) -> Value {
    agent.show(&agent.hold(request))["reasonCode"].clone()
}

#[test]
fn retargeting_or_reopening_an_armed_pull_request_is_a_merge() {
    let changes = [json!({"base": "main"}), json!({"state": "open"})];
    let unarmed = Raw::new("auto");
    assert!(changes.iter().all(|change| unarmed.send(&unarmed.api("PATCH", PULL, change)).went_through()));

    let agent = armed_on("topic");
    for change in changes {
        let held = agent.hold(&agent.api("PATCH", PULL, change));
        assert!(agent.show(&held)["actionType"] == "git_merge" && agent.writes().is_empty());
        assert_eq!(agent.owner_gets(&approve(&held))["status"], "executed");
        assert_eq!(agent.writes().len(), 1);
    }
    assert!(agent.send(&agent.api("PATCH", PULL, json!({"title": "Better"}))).went_through());
}

#[test]
fn making_an_armed_branch_anew_waits() {
    let (agent, mine) = (armed_on("mine"), "refs/heads/mine");
    assert_eq!(agent.tip(mine), NO_COMMIT);
    let push = agent.push(&[(mine, &agent.commit("HEAD", "unseen"))], &[]);
    assert_eq!(why_held(&agent, &push), "auto_merge_armed");
    agent.owner_gets(&approve(&agent.hold(&push)));
    assert_eq!(
        why_held(&agent, &agent.push(&[(mine, &agent.commit(&agent.tip(mine), "more"))], &[])),
        "auto_merge_armed"
    );
}

#[test]
fn an_armed_pull_request_takes_no_commit_by_another_name() {
    let agent = armed_on("refs/pull/6/head");
    let review = agent.push(&[("refs/for/stable/x", &agent.commit("HEAD", "unseen"))], &[]);
    assert_eq!(why_held(&agent, &review), "auto_merge_armed");

    let agent = Raw::new("auto");
    let for_review =
        |subject, options| agent.push(&[("refs/for/x", &agent.commit("HEAD", subject))], options);
    for push in [for_review("armed", &["submit"]), for_review("seen", &[])] {
        assert_eq!(agent.owner_gets(&approve(&agent.hold(&push)))["status"], "executed");
        // A forge keeps no such ref.
        agent.world.sh("git -C $REMOTE update-ref -d refs/for/x");
    }
    assert_eq!(
        why_held(&agent, &agent.push(&[("refs/for/x", &agent.commit("HEAD", "unseen"))], &[])),
        "auto_merge_armed"
    );

    let agent = armed_on("heads/four");
    let file = |branch| agent.api("PUT", "v3/repos/acme/app/contents/a", json!({"branch": branch}));
    assert_eq!(why_held(&agent, &file("heads/four")), "auto_merge_armed");
    assert!(agent.send(&file("heads/five")).went_through());
}

#[test]
fn a_branch_is_free_again_once_its_pull_request_has_merged() {
    let agent = armed_on("topic");
    let push = agent.push(&[(TOPIC, &agent.commit("origin/topic", "later"))], &[]);
    assert_eq!(why_held(&agent, &push), "auto_merge_armed");
    describe(&agent, "topic", true);
    assert!(agent.send(&push).went_through());
}

#[test]
fn arming_waits_for_a_push_that_is_on_its_way() {
    let agent = Raw::new("auto");
    let arming = ask_to_arm(&agent);
    let pause = agent.pause_the_next_write();
    let pushing = agent.start(&agent.push(&[(TOPIC, &agent.commit("origin/topic", "unseen"))], &[]), 0);
    pause.await_the_write();
    let approved = agent.owner_gets(&approve(&arming));
    assert!(approved["advice"].as_str().unwrap().contains("on its way"), "{approved}");
    drop(pause);
    assert!(pushing.finish().went_through());
    assert!(agent.writes().iter().all(|write| write.as_write().unwrap() != "enablePullRequestAutoMerge"));
}

#[test]
fn a_change_to_a_pull_request_that_cannot_be_told_waits_while_any_is_armed() {
    let two_at_once = |agent: &Raw| {
        let query = r#"mutation {
            a: updatePullRequest(input: {pullRequestId: "PR_6", baseRefName: "main"}) { clientMutationId }
            b: updatePullRequest(input: {pullRequestId: "PR_7", title: "x"}) { clientMutationId } }"#;
        agent.api("POST", "graphql", json!({"query": query}))
    };
    let unarmed = Raw::new("auto");
    assert!(unarmed.send(&two_at_once(&unarmed)).went_through());

    let agent = armed_on("topic");
    assert_eq!(agent.show(&agent.hold(&two_at_once(&agent)))["actionType"], "git_merge");
    let query = r#"mutation {
        a: mergeRequestSetDraft(input: {projectPath: "acme/app", iid: "6x", draft: false}) { errors }
        b: mergeRequestSetDraft(input: {projectPath: "acme/app", iid: "7", draft: false}) { errors } }"#;
    assert_eq!(
        agent.show(&agent.hold(&agent.api("POST", "graphql", json!({"query": query}))))["actionType"],
        "git_merge"
    );
    let opening = json!({"head": "theirs", "base": "main", "title": "Another"});
    assert!(agent.send(&agent.api("POST", "v3/repos/acme/app/pulls", opening)).went_through());
    assert!(
        agent.send(&agent.api("PATCH", "v3/repos/acme/app/pulls/7", json!({"base": "main"}))).went_through()
    );

    agent.forge.answer_with(|request| (request.method == "GET").then(|| (403, Vec::new(), "{}".into())));
    agent.hold(&agent.api("PATCH", PULL, json!({"base": "main"})));
}

#[test]
fn a_merge_and_a_change_of_its_base_never_cross() {
    let retarget = |agent: &Raw| agent.api("PATCH", PULL, json!({"base": "main"}));
    let merge = |agent: &Raw| agent.hold(&agent.api("PUT", &format!("{PULL}/merge"), json!({})));

    let agent = Raw::new("auto");
    let (merging, pause) = (merge(&agent), agent.pause_the_next_write());
    let changing = agent.start(&retarget(&agent), 0);
    pause.await_the_write();
    let approved = agent.owner_gets(&approve(&merging));
    assert!(approved["outcome"]["detail"].as_str().unwrap().contains("on its way"), "{approved}");
    drop(pause);
    assert!(changing.finish().went_through());
    assert_eq!(Vec::from_iter(agent.writes().into_iter().map(|write| write.method)), ["PATCH"]);

    let agent = Raw::new("auto");
    let (merging, pause) = (merge(&agent), agent.pause_the_next_write());
    let approving = agent.start_as_the_owner(&approve(&merging));
    pause.await_the_write();
    assert!(!agent.send(&retarget(&agent)).went_through());
    agent
        .send(&agent.push(&[(TOPIC, &agent.commit("origin/topic", "more"))], &["merge_request.target=main"]));
    drop(pause);
    assert_eq!(approving.finish().json()["status"], "executed");
    assert_eq!(Vec::from_iter(agent.writes().into_iter().map(|write| write.method)), ["PUT"]);
}
