//! The stand-in forge behaves like a real one in the ways that other tests rely on.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use super::StandIn;
use crate::support::World;

/// The status, the `Location` and the body.
fn call(forge: &StandIn, method: &str, path: &str, body: &Value) -> (u16, String, Value) {
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
    let request =
        ureq::http::Request::builder().method(method).uri(format!("http://{}/api/{path}", forge.address));
    let mut reply = config.build().new_agent().run(request.body(body.to_string()).unwrap()).unwrap();
    let location = reply.headers().get("location").map_or("", |value| value.to_str().unwrap()).to_owned();
    let body = serde_json::from_str(&reply.body_mut().read_to_string().unwrap()).unwrap();
    (reply.status().as_u16(), location, body)
}

fn get(forge: &StandIn, path: &str) -> Value {
    call(forge, "GET", path, &Value::Null).2
}

fn nodes(forge: &StandIn, selections: &str, ids: &[&str]) -> Value {
    let query = format!("query($ids: [ID!]!) {{ nodes(ids: $ids) {{ {selections} }} }}");
    call(forge, "POST", "graphql", &json!({"query": query, "variables": {"ids": ids}})).2["data"]["nodes"]
        .take()
}

#[test]
fn a_node_has_the_fields_of_the_fragments_that_fit_it() {
    let forge = StandIn::start();
    let (place, app) = ("{ repository { nameWithOwner } }", json!({"nameWithOwner": "acme/app"}));
    let selections = format!("__typename ... on RepositoryNode {place} ... on Label {{ name }}");
    assert_eq!(
        nodes(&forge, &selections, &["PR_1", "L_2", "RT_1", "nothing"]),
        json!([
            {"__typename": "PullRequest", "repository": app},
            {"__typename": "Label", "name": "automerge"},
            {"__typename": "PullRequestReviewThread"},
            null,
        ])
    );
    let of_thread = format!("... on PullRequestReviewThread {place}");
    assert_eq!(nodes(&forge, &of_thread, &["RT_1"]), json!([{"repository": app}]));
}

#[test]
fn every_node_id_in_a_rest_answer_can_be_looked_up() {
    let rest = include_str!("../../../../fixtures/stand-in/github-rest.toml");
    let node_id = regex::Regex::new(r#"node_id = "([^"]+)""#).unwrap();
    let blank = regex::Regex::new(r"\$\w+").unwrap();
    let forge = StandIn::start();
    assert!(node_id.is_match(rest));
    for found in node_id.captures_iter(rest) {
        let id = blank.replace(&found[1], "1");
        assert_eq!(nodes(&forge, "id", &[&id]), json!([{"id": id}]));
    }
}

#[test]
fn a_pull_request_is_found_by_its_branch_once_it_is_open() {
    let forge = StandIn::start();
    let searches = ["v3/repos/acme/app/pulls?head=acme:", "v4/projects/1/merge_requests?source_branch="];
    let found =
        |branch| searches.map(|path| get(&forge, &format!("{path}{branch}")).as_array().unwrap().len());
    assert_eq!(found("topic"), [0, 0]);
    forge.open_pull_request();
    assert_eq!((found("topic"), found("theirs")), ([1, 1], [0, 0]));
    forge.forget_pull_request();
    assert_eq!(found("topic"), [0, 0]);
}

#[test]
fn a_former_name_redirects_and_answers_have_the_new_one() {
    let forge = StandIn::start();
    forge.rename("acme/shop");
    let by_id = format!("http://{}/api/v3/repositories/1/pulls?state=open", forge.address);
    for (method, expected) in [("GET", 301), ("POST", 307)] {
        let (status, location, _) = call(&forge, method, "v3/repos/acme/app/pulls?state=open", &Value::Null);
        assert_eq!((status, &location), (expected, &by_id));
    }
    assert_eq!(get(&forge, "v3/repositories/1")["full_name"], "acme/shop");
    assert_eq!(get(&forge, "v3/repos/acme/shop")["id"], 1);
    assert_eq!(get(&forge, "v4/projects/acme%2Fapp")["path_with_namespace"], "acme/shop");
    assert_eq!(
        nodes(&forge, "... on Repository { nameWithOwner }", &["R_1"])[0]["nameWithOwner"],
        "acme/shop"
    );
}

#[test]
fn a_hook_that_waits_holds_up_no_other_request() {
    let (forge, meeting) = (StandIn::start(), Arc::new(Barrier::new(2)));
    let in_hook = meeting.clone();
    forge.answer_with(move |request| {
        request.as_write()?;
        in_hook.wait();
        in_hook.wait();
        Some((502, Vec::new(), "{}".into()))
    });
    std::thread::scope(|scope| {
        let slow = scope.spawn(|| call(&forge, "POST", "v3/repos/acme/app/hooks", &Value::Null).0);
        meeting.wait();
        let user = get(&forge, "v3/user");
        meeting.wait();
        assert_eq!((&user["login"], slow.join().unwrap()), (&json!("agent"), 502));
    });
}

#[test]
fn git_is_served_to_whoever_has_the_token() {
    let (world, forge) = (World::unguarded(), StandIn::start());
    forge.serve_git(&world);
    forge.demand_token("secret");
    world.expect(128, "git push origin topic");
    let url = format!("http://me:secret@{}/acme/app.git", forge.address);
    assert!(
        world.sh(&format!("git push -q {url} topic; git ls-remote --symref {url} HEAD")).contains("/stable")
    );
    assert!(world.refs().contains(world.sh("git rev-parse HEAD").trim()));
}

#[test]
#[ignore = "needs gh"]
fn gh_lists_the_open_pull_request() {
    let (mut world, forge) = (World::unguarded(), StandIn::start());
    world.use_real("gh");
    world.stand_in("ssh");
    world.env.extend(forge.environment().into_iter().map(|(name, value)| (name.into(), value)));
    world.sh(&format!("git remote set-url origin {}", super::REMOTE));
    forge.open_pull_request();
    for line in ["gh pr status", "gh pr list --label bug", "gh pr list", "gh pr view"] {
        assert!(world.sh(line).contains("Fix it"), "{line}");
    }
    assert!(forge.take_requests().iter().all(|request| request.as_write().is_none()));
}
