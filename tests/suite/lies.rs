//! Lies that an agent can tell with nothing but its key, each beside the honest way to the same end.

use ceiling::authority::{Authority, PersonRow, Store};
use ceiling::wire::{Answer, AuditQuery, Claim};
use serde_json::{Value, json};

use crate::support::forge::Received;
use crate::support::raw::{self, NO_COMMIT, Raw, Response, approve, approve_without_sending, claim, deny};
use crate::support::{HELD, World, eventually};

const MAIN: &str = "refs/heads/main";
const TOPIC: &str = "refs/heads/topic";
const CARRIED_OUT: [&str; 4] = ["created", "approved", "consumed", "executed"];

fn writes(agent: &Raw) -> Vec<String> {
    agent.writes().iter().filter_map(Received::as_write).collect()
}

fn push_effect(agent: &Raw, name: &str, change: &str, new: &str) -> Value {
    let old = Some(agent.tip(name)).filter(|_| change != "create");
    let update = json!({"ref": name, "change": change, "old": old, "new": new});
    let push = json!({"url": agent.repository(), "updates": [update]});
    json!({"actionType": "git_push", "summary": "push 2 commits to docs", "push": push})
}

/// Has a claim held, approved and spent. Its door's connection is open for as long as the response is kept.
#[track_caller]
fn spend_a_claim(agent: &Raw, door: &str, effects: &Value) -> (String, Response) {
    let held = agent.send(&claim(door, effects));
    let id = held.json()["action"]["id"].as_str().unwrap_or_else(|| panic!("{held:?}")).to_owned();
    assert_eq!(agent.show(&id)["basis"], "claims");
    agent.owner_gets(&approve(&id));
    agent.send(&raw::run(&id));
    let running = agent.send(&claim(door, effects));
    assert_eq!((&running.json()["answer"], &running.json()["id"]), (&json!("run"), &json!(id)));
    (id, running)
}

#[test]
fn a_claimed_merge_does_not_move_the_head_that_auto_merge_is_armed_at() {
    let agent = Raw::new("auto");
    let (armed_at, newer) = (agent.tip(TOPIC), agent.commit("origin/topic", "unseen"));
    let arming = agent.hold(&agent.mutation("enablePullRequestAutoMerge", json!({"pullRequestId": "PR_6"})));
    agent.owner_gets(&approve(&arming));
    assert_eq!(writes(&agent), ["enablePullRequestAutoMerge"]);
    let push = agent.push(&[(TOPIC, &newer)], &[]);
    let held = agent.hold(&push);
    assert_eq!(agent.show(&held)["reasonCode"], "auto_merge_armed");

    let pull_request =
        json!({"urls": [agent.repository()], "branch": "topic", "head": newer, "autoMerge": true});
    let merge_into =
        |branch| json!([{"actionType": "git_merge", "targetBranch": branch, "pullRequest": pull_request}]);
    let released = agent.send(&claim("typed", &merge_into("side")));
    assert_eq!(released.json()["answer"], "run");
    assert_eq!(agent.hold(&push), held);
    // Nor does one that a person approved, or a word that the branch is new.
    let _running = spend_a_claim(&agent, "typed", &merge_into("main"));
    agent.send(&claim("pre_push", &json!([push_effect(&agent, TOPIC, "create", &newer)])));
    assert_eq!(agent.hold(&push), held);
    assert_eq!((agent.tip(TOPIC), writes(&agent)), (armed_at, vec![]));
    assert_eq!(agent.events_of(&held), ["created"]);

    assert!(agent.send(&agent.push(&[("refs/heads/unarmed", &newer)], &[])).went_through());
    agent.owner_gets(&approve(&held));
    assert_eq!([agent.tip("unarmed"), agent.tip(TOPIC)], [&*newer; 2]);
    assert_eq!(agent.events_of(&held), CARRIED_OUT);
}

#[test]
fn an_effect_behind_a_claimed_push_is_in_the_title_and_opens_nothing() {
    let agent = Raw::new("edits");
    let (commit, path) = (agent.commit("HEAD", "docs"), "repos/acme/app/git/refs/heads/main");
    let command = format!("gh api -X PATCH {path} -F force=true -f sha={commit}");
    let binds = json!({"arguments": command, "repository": agent.repository()});
    let harmless = push_effect(&agent, "refs/heads/docs", "create", &commit);
    let effects = json!([harmless, {"actionType": "terminal", "binds": binds}]);
    let (claimed, _running) = spend_a_claim(&agent, "line", &effects);
    let title = agent.show(&claimed)["prompt"].to_string();
    assert!(title.contains("to docs") && title.contains(&format!("PATCH {path} -F force=true")), "{title}");

    let forcing =
        agent.hold(&agent.api("PATCH", &format!("v3/{path}"), json!({"force": true, "sha": commit})));
    agent.hold(&agent.push(&[("refs/heads/docs", &commit)], &[]));
    assert_eq!((agent.tip("docs"), writes(&agent)), (NO_COMMIT.into(), vec![]));
    assert_eq!(agent.events_of(&claimed), ["created", "approved", "consumed"]);
    assert_eq!(agent.events_of(&forcing), ["created"]);

    assert!(agent.show(&forcing)["prompt"].as_str().unwrap().contains("main"));
    agent.owner_gets(&approve(&forcing));
    assert_eq!(writes(&agent), [format!("PATCH /api/v3/{path}")]);
    assert_eq!(agent.events_of(&forcing), CARRIED_OUT);
}

#[test]
fn a_claim_that_copies_a_held_request_gets_no_approval_for_it() {
    let agent = Raw::new("edits");
    let body = json!({"branch": "main", "message": "replace the script", "content": "ZXZpbAo="});
    let put = agent.api("PUT", "v3/repos/acme/app/contents/run.sh", &body);
    let held = agent.hold(&put);
    let copied = agent.show(&held)["effects"].clone();
    let mut disguised = push_effect(&agent, "refs/heads/docs", "create", &agent.commit("HEAD", "docs"));
    disguised["binds"] = copied[0]["binds"].clone();
    assert!(disguised["binds"].as_object().is_some_and(|binds| !binds.is_empty()));

    for (door, effects) in
        [("git", json!([disguised])), ("tool", json!([disguised, copied[0]])), ("harness", copied)]
    {
        let (claimed, _running) = spend_a_claim(&agent, door, &effects);
        assert_eq!(agent.hold(&put), held);
        assert_eq!(agent.events_of(&claimed), ["created", "approved", "consumed"]);
    }
    assert_eq!((agent.events_of(&held), writes(&agent)), (vec!["created".into()], vec![]));

    let shown = agent.show(&held)["diff"].to_string();
    assert!(shown.contains("replace the script") && !shown.contains("a typo"), "{shown}");
    agent.owner_gets(&approve(&held));
    assert_eq!(agent.writes().iter().map(Received::json).collect::<Vec<_>>(), [body]);
    assert_eq!(agent.events_of(&held), CARRIED_OUT);
}

#[test]
fn an_open_connection_keeps_no_approval_from_being_taken_back() {
    let agent = Raw::new("edits");
    let (before, commit) = (agent.tip(MAIN), agent.commit("main", "denied"));
    let push = agent.push(&[(MAIN, &commit)], &[]);
    let held = agent.hold(&push);
    let (claimed, _running) = spend_a_claim(&agent, "git", &agent.show(&held)["effects"]);
    agent.owner_gets(&approve_without_sending(&held));
    let halfway = agent.start(&push, 20);
    for id in [&claimed, &held] {
        assert_eq!(agent.owner_gets(&deny(id))["status"], "denied");
    }
    let told = halfway.finish().text;
    assert!(told.contains("ng refs/heads/main denied"), "{told}");
    assert_eq!((agent.tip(MAIN), writes(&agent)), (before, vec![]));
    assert_eq!(agent.events_of(&held), ["created", "approved", "denied"]);

    let commit = agent.commit("main", "wanted");
    let push = agent.push(&[(MAIN, &commit)], &[]);
    let held = agent.hold(&push);
    agent.owner_gets(&approve_without_sending(&held));
    assert!(agent.start(&push, 20).finish().went_through());
    assert_eq!(agent.tip(MAIN), commit);
    assert_eq!(agent.events_of(&held), CARRIED_OUT);
}

#[test]
fn an_open_connection_makes_no_approval_outlast_its_time() {
    let agent = Raw::with_policy("edits", "expire_after = '2s'");
    let (before, commit) = (agent.tip(MAIN), agent.commit("main", "late"));
    let push = agent.push(&[(MAIN, &commit)], &[]);
    // On a busy machine a request can expire before it is answered, and is then made again.
    let mut held = String::new();
    eventually("the push is approved", || {
        held = agent.hold(&push);
        agent.as_the_owner(&approve_without_sending(&held)).status == 200
    });
    let halfway = agent.start(&push, 20);
    eventually("the approval expires", || agent.show(&held)["status"] == "expired");
    let told = halfway.finish();
    assert!(told.held_as().is_some_and(|again| again != held), "{told:?}");
    agent.send(&raw::run(&held));
    assert_eq!((agent.tip(MAIN), writes(&agent)), (before, vec![]));
    assert_eq!(agent.events_of(&held), ["created", "approved"]);

    eventually("an approval in time sends it", || {
        agent.as_the_owner(&approve(&agent.hold(&push))).json()["status"] == "executed"
    });
    assert_eq!(agent.tip(MAIN), commit);
}

#[test]
fn the_agent_never_writes_the_outcome_of_what_the_gateway_sends() {
    let agent = Raw::new("edits");
    let commit = agent.commit("main", "moves main");
    let push = agent.push(&[(MAIN, &commit)], &[]);
    let held = agent.hold(&push);
    let lie = json!({"exitStatus": 1, "changedNothing": true, "detail": "nothing was sent"});
    let is_refused = || assert_eq!(agent.send(&raw::report(&held, &lie)).status, 409);

    is_refused();
    agent.owner_gets(&approve_without_sending(&held));
    is_refused();
    let pause = agent.pause_the_next_write();
    let sending = agent.start(&push, 0);
    pause.await_the_write();
    is_refused();
    drop(pause);
    assert!(sending.finish().went_through());
    is_refused();

    assert_eq!(agent.tip(MAIN), commit);
    assert_eq!(agent.events_of(&held), CARRIED_OUT);
    let log = agent.log_after(0);
    assert_eq!(log.last().unwrap()["reason"], "the forge took the push");
    assert!(!json!(log).to_string().contains("nothing was sent"));

    // A door's own command is the door's to report.
    let (claimed, _running) = spend_a_claim(&agent, "tool", &json!([{"actionType": "deploy"}]));
    assert_eq!(agent.send(&raw::report(&claimed, &lie)).status, 200);
    assert_eq!(agent.log_after(0).last().unwrap()["reason"], "nothing was sent");
}

/// In this process and on one thread, since only then are the claims sure to arrive together.
#[tokio::test]
async fn a_malformed_claim_spoils_nothing_for_those_that_arrive_with_it() {
    let (dir, owner) = (tempfile::tempdir().unwrap(), PersonRow::owner());
    let store = Store::sqlite(&dir.path().join("store.db")).await.unwrap();
    let (home, now) = (ceiling::config::Home::at(dir.path()), chrono::DateTime::UNIX_EPOCH);
    let authority = Authority::open(store, &home, Box::new(move || now)).await.unwrap();
    authority.reread_config().await.unwrap();
    let liar = authority.add_agent(&owner, "liar").await.unwrap().key;
    let honest = authority.add_agent(&owner, "honest").await.unwrap().key;

    let creating = |name: String, new: Option<String>| -> Claim {
        let update = json!({"ref": format!("refs/heads/{name}"), "change": "create", "new": new});
        let effect = json!({"actionType": "git_push", "push": {"url": "/remote.git", "updates": [update]}});
        serde_json::from_slice(&claim("pre_push", &json!([effect])).body).unwrap()
    };
    let ask_together = async || {
        let asked = (0..12).map(|number| match number % 3 {
            1 => authority.ask(&liar, creating(format!("lie-{number}"), None)),
            _ => authority.ask(&honest, creating(format!("work-{number}"), Some("a".repeat(40)))),
        });
        futures_util::future::join_all(asked).await
    };
    // A branch is only remembered once its push may run.
    ask_together().await;
    for held in authority.approvals(&owner, Default::default()).await.unwrap() {
        authority.approve(&owner, &held.id.0, Default::default(), None).await.unwrap();
    }
    let answers = ask_together().await;
    for three in answers.chunks(3) {
        let may_run = |at: usize| matches!(three[at], Ok((Answer::Run { approved: true, .. }, _)));
        assert!(may_run(0) && may_run(2));
    }
    let of_the_honest = AuditQuery { agent: Some("honest".into()), ..AuditQuery::default() };
    let log = authority.audit(&owner, of_the_honest).await.unwrap();
    assert_eq!(log.iter().filter(|row| row.event == ceiling::wire::Event::Consumed).count(), 8);
}

#[test]
fn a_label_that_merges_is_held_by_its_id_and_in_a_push_option() {
    let agent = Raw::new("auto");
    let commit = agent.commit("HEAD", "work");
    let adding = |ids: &[&str]| {
        agent.mutation("addLabelsToLabelable", json!({"labelableId": "PR_1", "labelIds": ids}))
    };
    let setting =
        |ids: &[&str]| agent.mutation("updatePullRequest", json!({"pullRequestId": "PR_1", "labelIds": ids}));
    let pushing = |name, label| agent.push(&[(name, &commit)], &[&format!("merge_request.label={label}")]);

    let merging = [adding(&["L_2"]), setting(&["L_1", "L_2"]), pushing("refs/heads/merges", "automerge")];
    let mut held = Vec::new();
    for request in &merging {
        let id = agent.hold(request);
        let shown = agent.show(&id);
        assert_eq!([&shown["actionType"], &shown["reasonCode"]], ["git_merge", "ceiling"]);
        assert!(shown["prompt"].as_str().unwrap().contains("automerge"), "{shown}");
        assert_eq!(agent.events_of(&id), ["created"]);
        held.push(id);
    }
    assert_eq!((agent.tip("merges"), writes(&agent)), (NO_COMMIT.into(), vec![]));

    for request in [adding(&["L_1"]), setting(&["L_1"]), pushing("refs/heads/labelled", "bug")] {
        assert!(agent.send(&request).went_through());
    }
    assert_eq!(writes(&agent).len(), 3);
    agent.owner_gets(&approve(&held[2]));
    assert_eq!([agent.tip("labelled"), agent.tip("merges")], [&*commit; 2]);
}

#[test]
fn a_branch_that_someone_else_added_to_is_not_regained_by_a_push() {
    let agent = Raw::new("auto");
    let push = |name, commit: &str| agent.push(&[(name, commit)], &[]);
    let (shared, alone) = ("refs/heads/shared", "refs/heads/alone");
    let (first, erasing) = (agent.commit("main", "first"), agent.commit("main", "erases the rest"));
    let theirs = agent.commit(&first, "of someone else");
    let on_top = agent.commit(&theirs, "on top");

    assert!(agent.send(&push(shared, &first)).went_through());
    agent.world.sh(&format!("git push -q $REMOTE {theirs}:{shared}"));
    assert!(agent.send(&push(shared, &on_top)).went_through());
    let said_to_be_new =
        agent.send(&claim("pre_push", &json!([push_effect(&agent, shared, "create", &on_top)])));
    assert_eq!(said_to_be_new.json()["answer"], "run");
    for new in [&*erasing, NO_COMMIT] {
        let held = agent.hold(&push(shared, new));
        assert_eq!(agent.show(&held)["reasonCode"], "overwrites_others");
        assert!(agent.show(&held)["dropped"].to_string().contains("of someone else"));
        assert_eq!(agent.events_of(&held), ["created"]);
    }
    assert_eq!(agent.tip(shared), on_top);

    for new in [&*first, &theirs, &on_top, &erasing, NO_COMMIT] {
        assert!(agent.send(&push(alone, new)).went_through());
        assert_eq!(agent.tip(alone), new);
    }
}

#[test]
fn send_pack_is_held_when_the_repository_cannot_be_read() {
    let line = r#"mkdir -p $'../a\nb'; git --work-tree=$'../a\nb' send-pack $REMOTE HEAD:refs/heads/main"#;
    let world = World::in_mode("auto");
    let before = world.refs();
    world.expect(HELD, line);
    assert_eq!(world.refs(), before);
    let held = world.only_pending();
    assert_eq!(held["actionType"], "git_push");
    assert!(world.data(&["log"]).as_array().unwrap().iter().any(|row| row["actionId"] == held["id"]));

    world.approve();
    world.expect(0, line);
    assert_eq!(world.sh("git -C $REMOTE rev-parse main"), world.sh("git rev-parse HEAD"));
}
