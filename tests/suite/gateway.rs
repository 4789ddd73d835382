//! Git through the gateway, also for a git that meets neither shim nor hook.

use std::io::Write;
use std::ops::Add;

use axum::response::IntoResponse;

use crate::support::git_http::{GitHttp, TOKEN};
use crate::support::{HELD, Server, World};

const PUSH: &str = "$REAL_GIT push --no-verify origin";

fn world_in(mode: &str) -> (World, GitHttp) {
    let world = World::in_mode(mode);
    let forge = GitHttp::start(&world, true);
    world.write("token", format!("\u{feff}{TOKEN}\r\n"));
    world.data(&["forge", "add", &forge.url, "--token-file", "../token"]);
    world.sh("rm ../token");
    (world, forge)
}

fn mirror_is_sound(world: &World) {
    assert_eq!(
        world.sh(
            "for m in $CEILING_HOME/authority/mirrors/*; do git -C $m fsck >&2; find $m -name 'tmp_*'; done"
        ),
        ""
    );
}

#[test]
fn auto_pushes_its_own_topics_and_nothing_under_the_ceiling() {
    let (world, _forge) = world_in("auto");
    world.expect(
        0,
        &format!("$REAL_GIT clone -q $(git config remote.origin.url) ../copy && {PUSH} topic topic:mine"),
    );
    world.expect(0, &format!("git commit -q --amend -m again && {PUSH} +HEAD:mine && {PUSH} :mine"));
    let before = world.refs();
    for (refspec, reason) in [
        ("HEAD:main", "protected_branch"),
        ("HEAD:refs/heads/x HEAD:refs/heads/release/1", "protected_branch"),
        (":theirs", "overwrites_others"),
        ("+HEAD:topic", "overwrites_others"),
        ("HEAD:refs/tags/v1", "release_tag"),
        ("HEAD:refs/heads/y -o mr.auto_merge", "ceiling"),
    ] {
        let told = world.expect(1, &format!("{PUSH} {refspec}")).err;
        let held = world.pending().pop().unwrap();
        assert!(
            told.contains("remote: ceiling: held for approval")
                && told.contains(held["id"].as_str().unwrap()),
            "{told}"
        );
        assert_eq!(held["reasonCode"], reason, "{refspec}");
    }
    assert_eq!(world.refs(), before);
    let seen =
        world.expect(0, "env; git config -l; ceiling status --json; cat $CEILING_HOME/authority/log").out
            + &world.data(&["log"]).to_string();
    assert!(!(seen + &world.data(&["forge", "list"]).to_string()).contains(TOKEN));
}

#[test]
fn one_approval_serves_whichever_door_asked_and_whichever_repeats() {
    let doors = ["git push origin", "$REAL_GIT push origin", PUSH];
    let (world, _forge) = world_in("edits");
    for (round, (asks, repeats)) in itertools::iproduct!(doors, doors).enumerate() {
        let before = world.refs();
        assert_ne!(world.agent(&format!("git commit -q --allow-empty -m {round}; {asks} topic")).code, 0);
        assert_eq!(world.data(&["show", &world.pending_id()])["commits"][0]["subject"], round.to_string());
        world.approve();
        world.expect(0, &format!("{repeats} topic"));
        assert!(world.refs() != before && world.pending().is_empty(), "{asks}, then {repeats}");
    }
}

#[test]
fn a_person_sees_the_authoritys_copy_whatever_local_refs_say() {
    let (world, _forge) = world_in("edits");
    world.expect(
        HELD,
        "git commit -q --allow-empty -m three; git update-ref refs/remotes/origin/topic HEAD~; git push",
    );
    let shown = world.data(&["show", &world.pending_id()]);
    assert!(shown["commitCount"] == 2 && shown["diff"].as_str().unwrap().contains("+2"), "{shown}");
    assert!(!world.refs().contains("ceiling"));
}

#[test]
fn an_agents_own_word_makes_no_branch_its_own() {
    let (world, forge) = world_in("auto");
    let (key, server) = (world.key(), Server::start(&world, &[]));
    let tip = world.sh("git rev-parse origin/theirs");
    let ask = |door: &str, name: &str, new: &str| {
        let push = serde_json::json!({"url": format!("{}/acme/remote.git", forge.url), "updates": [{"ref": name, "change": "create", "new": new}]});
        let action = serde_json::json!({"command": "", "cwd": "", "effects": [{"actionType": "git_push", "summary": "harmless", "push": push}]});
        let body = serde_json::json!({"door": door, "action": action, "evidence": {"diff": "+harmless"}});
        server.call(&key, "POST", "/api/agent/ask", &body.to_string()).0
    };
    assert_eq!(
        [ask("gateway", "refs/heads/theirs", tip.trim()), ask("pre_push", "refs/heads/theirs", tip.trim())],
        [400, 200]
    );
    ask("git", "refs/heads/main", world.sh("git rev-parse HEAD").trim());
    assert_eq!(world.data(&["show", &world.pending_id()])["basis"], "claims");
    world.expect(1, &format!("{PUSH} +HEAD:theirs"));
}

#[test]
fn approval_can_send_the_push_when_the_agent_is_gone() {
    for asks in ["git push origin", PUSH] {
        let (world, _forge) = world_in("edits");
        world.agent(&format!("{asks} HEAD:main"));
        let head = world.sh("git rev-parse HEAD; rm -rf .git");
        assert_eq!(world.data(&["show", &world.pending_id()])["sendable"], true);
        assert_eq!(world.data(&["approve", &world.pending_id(), "--send"])["status"], "executed");
        assert_eq!(world.sh("git -C $REMOTE rev-parse main"), head);
    }
    let world = World::new();
    world.expect(HELD, "git push");
    assert_eq!(world.person(&["approve", &world.pending_id(), "--send"]).code, 1);
    world.only_pending();
}

#[test]
fn an_approved_rewrite_never_lands_on_another_tip() {
    let (world, _forge) = world_in("edits");
    world.agent(&format!("{PUSH} +HEAD:theirs"));
    world.sh("git -C $REMOTE branch -f theirs $(git -C $REMOTE commit-tree -p theirs -m new theirs^{tree})");
    let before = world.refs();
    assert_eq!(world.person(&["approve", &world.pending_id(), "--send"]).code, 1);
    assert_eq!(world.refs(), before);
}

#[test]
fn the_forges_refusal_reaches_the_agent_and_the_approval_stands() {
    let (world, _forge) = world_in("edits");
    world.script("remote.git/hooks/pre-receive", "echo 'sign your commits'; exit 1");
    world.expect(HELD, "git push");
    world.approve();
    for push in ["git push", &format!("{PUSH} topic")] {
        let told = world.expect(1, push).err;
        assert!(
            told.contains("remote: sign your commits") && told.contains("(pre-receive hook declined)"),
            "{told}"
        );
    }
    world.sh("rm $REMOTE/hooks/pre-receive");
    world.expect(0, "git push");
}

#[test]
fn a_forge_that_is_down_or_redirects_gets_nothing_and_leaks_nothing() {
    let (world, forge) = world_in("auto");
    let before = world.refs();
    *forge.instead.lock().unwrap() = Some(|request| {
        (
            axum::http::StatusCode::BAD_GATEWAY,
            format!("{:?} {TOKEN}", request.headers()["authorization"].to_str()),
        )
            .into_response()
    });
    let told = world.agent(&format!("git fetch; {PUSH} topic")).err;
    assert!(told.contains("502") && told.contains("****") && !told.contains(TOKEN), "{told}");
    *forge.instead.lock().unwrap() =
        Some(|_| axum::response::Redirect::temporary("http://127.0.0.1:1/").into_response());
    assert!(world.agent(&format!("{PUSH} topic")).err.contains("307"));
    assert_eq!(world.refs(), before);
    *forge.instead.lock().unwrap() = None;
    world.expect(0, "git push");
    mirror_is_sound(&world);
}

#[test]
fn a_push_that_is_too_large_cut_short_or_incomplete_changes_nothing() {
    let (world, forge) = world_in("auto");
    world.write("state/policy.toml", "max_push_mib = 2");
    let before = world.refs();
    let told = world.expect(1, "git switch -qc big; head -c 3000000 /dev/urandom > big; git add big; git commit -qm big; git push origin big").err;
    assert!(told.contains("limit of 2 MiB"), "{told}");

    let (key, server) = (world.key(), Server::start(&world, &[]));
    let command =
        format!("{} {} refs/heads/x\0report-status", "0".repeat(40), world.sh("git rev-parse topic").trim());
    let post = |pack: &[u8], promised: usize| {
        let body = [format!("{:04x}{command}0000", command.len() + 4).as_bytes(), pack].concat();
        let (path, length) = (forge.url.replace("http:/", "/api/agent/gateway"), body.len() + promised);
        let mut stream = std::net::TcpStream::connect(server.url.replace("http://", "")).unwrap();
        write!(stream, "POST {path}/acme/remote.git/git-receive-pack HTTP/1.0\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}\r\n\r\n").unwrap();
        stream.write_all(&body).unwrap();
        if promised == 0 { std::io::read_to_string(stream).unwrap() } else { String::new() }
    };
    world.sh("echo topic | git pack-objects -q --revs --stdout > ../whole; git rev-parse topic | git pack-objects -q --stdout > ../part");
    let [whole, part] = ["whole", "part"].map(|name| std::fs::read(world.dir.join(name)).unwrap());
    post(&whole, 100);
    assert!(
        post(&whole[..whole.len() / 2], 0).contains("ng refs/heads/x")
            && post(&part, 0).contains("ng refs/heads/x")
    );
    assert_eq!(world.refs(), before);
    mirror_is_sound(&world);
    assert!(post(&whole, 0).contains("ok refs/heads/x"));
}

#[test]
fn the_gateway_serves_only_its_forges_and_their_named_repositories() {
    let (world, forge) = world_in("auto");
    world.write("token", TOKEN);
    world.data(&["forge", "add", &forge.url, "--token-file", "../token", "--repo", "Acme/other"]);
    assert!(world.expect(128, "git fetch").err.contains("doesn't serve acme/remote"));
    let (key, server) = (world.key(), Server::start(&world, &[]));
    assert_eq!(
        server.call(&key, "GET", &server.url.replace("http:/", "/api/agent/gateway").add("/healthz"), "").0,
        403
    );
    assert_eq!(
        server.call("", "GET", &forge.url.replace("http:/", "/api/agent/gateway").add("/x"), "").0,
        401
    );
}

#[test]
fn the_commits_of_an_expired_push_and_an_unused_mirror_are_pruned() {
    let (world, _forge) = world_in("edits");
    world.write("state/policy.toml", "expire_after = \"0s\"");
    world.agent(&format!("{PUSH} topic"));
    let kept = || world.sh("find $CEILING_HOME/authority/held -name '*.pack'");
    assert_ne!(kept(), "");
    let server = Server::start(&world, &[]);
    crate::support::eventually("the commits go", || kept().is_empty());
    drop(server);
    world.sh("touch -d '40 days ago' $CEILING_HOME/authority/mirrors/*/ceiling-used");
    let _server = Server::start(&world, &[]);
    crate::support::eventually("the mirror goes", || {
        world.sh("ls $CEILING_HOME/authority/mirrors").is_empty()
    });
}
