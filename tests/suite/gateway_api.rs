//! A forge's API through the gateway, by raw HTTP, against a stand-in that demands the token.

use serde_json::{Value, json};

use crate::support::forge::StandIn;
use crate::support::{Server, World};

const TOKEN: &str = "forge-token-0123";
const MERGE: &str = "v3/repos/acme/app/pulls/1/merge";

struct Gateway {
    server: Server,
    world: World,
    forge: StandIn,
    key: String,
}

impl Gateway {
    fn new(mode: &str, limits: &[&str]) -> Self {
        let (world, forge) = (World::in_mode(mode), StandIn::start());
        forge.demand_token(TOKEN);
        let (server, file) = (Server::start(&world, &[]), world.write("token", TOKEN));
        let url = format!("http://{}", forge.address);
        world.data(&[&["forge", "add", &url, "--token-file", file.to_str().unwrap()], limits].concat());
        Self { key: world.key(), server, world, forge }
    }

    fn call(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        self.server.call(
            &self.key,
            method,
            &format!("/api/agent/gateway/{}/api/{path}", self.forge.address),
            body,
        )
    }

    /// The bodies of the writes that reached the forge since the last call.
    fn writes(&self) -> Vec<Value> {
        let sent = self
            .forge
            .take_requests()
            .into_iter()
            .filter(|it| !["GET", "HEAD"].contains(&&*it.method))
            .map(|it| it.json());
        sent.filter(|body| body["query"].as_str().is_none_or(|query| query.trim().starts_with("mutation")))
            .collect()
    }
}

fn mutation(name: &str, input: Value) -> String {
    let query = format!("mutation($input: I!) {{ {name}(input: $input) {{ clientMutationId }} }}");
    json!({"query": query, "variables": {"input": input}}).to_string()
}

#[test]
fn a_merge_waits_and_is_sent_once_and_pinned() {
    let by_graphql = mutation("mergePullRequest", json!({"pullRequestId": "PR_1"}));
    for (method, path, body, pin) in [
        ("PUT", MERGE, "", "/sha"),
        ("PUT", "v4/projects/1/merge_requests/1/merge", "{}", "/sha"),
        ("POST", "v1/repos/acme/app/pulls/1/merge", r#"{"Do":"merge"}"#, "/head_commit_id"),
        ("POST", "graphql", &by_graphql, "/variables/input/expectedHeadOid"),
    ] {
        let (gateway, moved) = (Gateway::new("auto", &[]), "b".repeat(40));
        let (status, held) = gateway.call(method, path, body);
        assert_eq!(status, 403);
        let first = gateway.world.pending_id();
        assert!(held["message"].as_str().unwrap().contains(&first), "{held}");
        gateway.forge.set_head(&moved);
        let refused = gateway.world.person(&["approve", &first]);
        assert!(refused.code == 1 && refused.out.contains("head"), "{refused:?}");
        assert_eq!(gateway.call(method, path, body).0, 403);
        assert!(gateway.writes().is_empty());
        let id = gateway.world.approve();
        assert_eq!(gateway.world.status_of(&id), "executed");
        assert_eq!(gateway.call(method, path, body).0, 200);
        assert_eq!(gateway.call(method, path, body).0, 403);
        assert_eq!(
            gateway.writes().iter().map(|it| it.pointer(pin).unwrap()).collect::<Vec<_>>(),
            [&json!(moved)]
        );
    }
}

#[test]
fn what_a_forge_could_read_otherwise_is_refused_and_a_limit_holds() {
    let gateway = Gateway::new("auto", &["--repo", "acme/*"]);
    let query = |owner| {
        json!({"query": format!(r#"{{ repository(owner: "{owner}", name: "app") {{ id }} }}"#)}).to_string()
    };
    let issue = |id| mutation("createIssue", json!({"repositoryId": id}));
    let file = "v3/repos/acme/app/contents/a";
    for (method, path, body, expected) in [
        ("GET", "v3/user", "", 200),
        ("GET", "v4/projects/1", "", 200),
        ("POST", "graphql", &query("acme"), 200),
        ("POST", "graphql", &issue("R_1"), 200),
        ("PUT", file, r#"{"branch":"topic"}"#, 200),
        ("GET", "v3/repos/other/app", "", 403),
        ("GET", "v3/user/repos", "", 403),
        ("POST", "graphql", &query("other"), 403),
        ("POST", "graphql", &issue("R_2"), 403),
        ("GET", "v4/user?sudo=root", "", 403),
        ("PUT", file, r#"{"branch":"stable","branch":"topic"}"#, 403),
        ("POST", "v3/repos/acme/app/merges", "{}", 403),
    ] {
        let (status, answer) = gateway.call(method, path, body);
        assert_eq!(status, expected, "{path} {body}: {answer}");
    }
    assert!(gateway.world.pending().is_empty());
    assert_eq!(gateway.call("PUT", file, r#"{"branch":"stable"}"#).0, 403);
    assert_eq!(
        gateway.call("POST", "v3/repos/acme/app/releases/1/assets?name=a", &"x".repeat(5 << 20)).0,
        403
    );
    assert_eq!((gateway.world.pending().len(), gateway.writes().len()), (2, 2));
}

#[test]
fn a_search_a_review_thread_and_a_label_are_placed_in_their_repository() {
    let gateway = Gateway::new("auto", &["--repo", "acme/*"]);
    let search = |words: &str| {
        let query = "query($q: String!) { search(query: $q, type: ISSUE, first: 5) { issueCount } }";
        gateway.call("POST", "graphql", &json!({"query": query, "variables": {"q": words}}).to_string()).0
    };
    assert_eq!(search("repo:acme/app is:pr label:bug"), 200);
    for words in ["is:pr", "repo:other/app", "repo:acme/app repo:other/app", "repo:acme/app OR org:other"] {
        assert_eq!(search(words), 403, "{words}");
    }
    let reply = json!({"pullRequestReviewThreadId": "RT_1", "body": "Done"});
    assert_eq!(gateway.call("POST", "graphql", &mutation("addPullRequestReviewThreadReply", reply)).0, 200);
    let resolve = mutation("resolveReviewThread", json!({"threadId": "RT_1"}));
    assert_eq!(gateway.call("POST", "graphql", &resolve).0, 200);
    assert_eq!(gateway.writes().len(), 2);
}

#[test]
fn a_renamed_repository_is_read_and_written_under_its_old_name() {
    let gateway = Gateway::new("manual", &["--repo", "acme/*"]);
    gateway.forge.rename("acme/newer");
    assert_eq!(gateway.call("POST", "v3/repos/acme/app/hooks", r#"{"name":"web"}"#).0, 403);
    let id = gateway.world.approve();
    assert_eq!(gateway.world.status_of(&id), "executed");
    let last = gateway.forge.take_requests().pop().unwrap();
    assert!(last.method == "POST" && last.target.contains("/repositories/"), "{}", last.target);
    assert_eq!(gateway.call("GET", "v3/repositories/1/pulls/1", "").0, 200);
}

#[test]
fn a_secret_is_read_only_once_approved_and_is_in_no_ordinary_record() {
    let gateway = Gateway::new("auto", &[]);
    let variables = "v4/projects/1/variables";
    assert_eq!(gateway.call("GET", variables, "").0, 403);
    assert_eq!(gateway.world.only_pending()["actionType"], "secret_read");
    gateway.world.approve();
    let (status, values) = gateway.call("GET", variables, "");
    assert!(status == 200 && values[0]["value"].is_string(), "{values}");
    assert_eq!(gateway.call("GET", variables, "").0, 403);

    let project = gateway.call("GET", "v4/projects/1", "").1;
    assert_eq!(project["runners_token"], "*".repeat("made-up-runners-token".len()));
}

#[test]
fn a_token_serves_the_agents_of_whoever_added_it_unless_it_is_shared() {
    let gateway = Gateway::new("auto", &[]);
    let (server, url) = (&gateway.server, format!("http://{}", gateway.forge.address));
    let bob = gateway.world.token_of("bob");
    let key = server.call(&bob, "POST", "/api/agent-keys", r#"{"name":"bobs"}"#).1["key"]
        .as_str()
        .unwrap()
        .to_owned();
    let read = || {
        server.call(&key, "GET", &format!("/api/agent/gateway/{}/api/v3/user", gateway.forge.address), "").0
    };
    assert_eq!(read(), 403);
    assert!(gateway.forge.take_requests().is_empty());

    gateway.world.data(&["forge", "add", &url, "--token-file", "../token", "--shared"]);
    assert_eq!(read(), 200);
    assert!(gateway.world.person(&["forge", "list"]).out.contains("shared"));
    let own = json!({"url": url, "token": "a-token-that-the-forge-refuses"});
    assert_eq!(server.call(&bob, "POST", "/api/forges", &own.to_string()).0 / 100, 2);
    assert_eq!((read(), gateway.call("GET", "v3/user", "").0), (401, 200));
}
