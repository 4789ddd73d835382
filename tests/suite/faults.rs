//! Crashes, full disks, damaged stores, hangs and upgrades: effects stop, and nothing that was answered is lost.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ceiling::client::{Address, Client};
use ceiling::error::{Code, Result};
use ceiling::policy::ActionType;
use ceiling::secret::Secret;
use ceiling::wire::{ActionId, Answer, Outcome, ProposedAction, Status, VERSION};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use serde_json::{Value, json};
use sqlx::{Connection, Executor};

use crate::fleet::{deploy, held};
use crate::people::{after, kill_the_authority};
use crate::support::{HELD, Ran, World, eventually};

const STORE: &str = "state/authority/store.db";
const WAL: &str = "state/authority/store.db-wal";
const ORDINARY_THEN_EFFECT: &str = "git status -s; echo $?; git push; echo $?";

/// In `auto` mode, where only the fault stops a push, and on SQLite whichever store the other tests use.
fn on_sqlite() -> World {
    let mut world = World::in_mode("auto");
    if world.env.remove("CEILING_DATABASE").is_some() {
        world.person(&["stop"]);
        fs::remove_dir_all(world.dir.join("state")).unwrap();
        world.sh("ceiling agent add dev; ceiling mode dev auto");
    }
    world
}

fn authority(world: &World) -> Pid {
    let pid = fs::read_to_string(world.dir.join("state/authority/lock")).unwrap();
    Pid::from_raw(pid.trim().parse().unwrap()).unwrap()
}

/// The agent's client and the owner's.
fn clients(world: &World) -> (Client, Client) {
    let at = |socket: &str| Address::Socket(world.dir.join(socket));
    let agent = Client::new(at("state/agents.sock"), Some(Secret::new(&world.key())));
    (agent, Client::new(at("state/authority/people.sock"), None))
}

/// Starts an authority in the foreground, and waits until it listens.
fn serve(world: &World, argv: &[&str]) -> Child {
    let mut child = world.command(argv[0]).args(&argv[1..]).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next().expect("it did not start").unwrap();
    child
}

#[track_caller]
fn assert_only_the_effect_stopped(world: &World, ran: &Ran, cause: &str) {
    assert!(ran.out == "0\n69\n" && ran.err.contains(cause), "{cause}: {ran:?}");
    assert_eq!(world.sh("git -C $REMOTE log -1 --format=%s topic"), "one\n");
}

fn until_answered<T>(call: impl Fn() -> Result<T>) -> Result<T> {
    let mut answer = None;
    eventually("an authority answers", || {
        answer = Some(call()).filter(|answer| !matches!(answer, Err(why) if why.code == Code::Unavailable));
        answer.is_some()
    });
    answer.unwrap()
}

/// Files, approves and spends one action, and has the mode release another. Returns what was acknowledged.
fn one_round(agent: &Client, person: &Client, name: &str) -> [(ActionId, Status); 3] {
    let ask = |ask| until_answered(|| agent.post::<Answer>("/api/agent/ask", ask)).unwrap();
    let answer = |id: &ActionId, verb: &str| {
        let answered =
            until_answered(|| person.post::<Value>(&format!("/api/approvals/{id}/{verb}"), &json!({})));
        // A conflict is an earlier try whose answer was lost.
        assert!(answered.as_ref().err().is_none_or(|why| why.code == Code::Conflict), "{answered:?}");
    };
    let (wanted, mut commit) = (deploy(name), deploy(name));
    let Answer::Held { action: filed } = ask(&wanted) else { panic!("{name} ran with no approval") };
    answer(&filed.id, "approve");

    let mut spent = 0;
    let again = loop {
        match ask(&wanted) {
            Answer::Run { .. } => spent += 1,
            Answer::Held { action } => break action,
            other => panic!("{other:?}"),
        }
        assert_eq!(spent, 1, "{name} was spent twice");
    };
    assert_ne!(again.id, filed.id, "the approval of {name} was lost");
    answer(&again.id, "deny");

    commit.action.effects[0].action_type = ActionType::GitCommit;
    let Answer::Run { id: released, .. } = ask(&commit) else { panic!("the mode held a commit") };
    let outcome = Outcome { exit_status: Some(0), ..Outcome::default() };
    until_answered(|| agent.post::<Value>(&format!("/api/agent/actions/{released}/outcome"), &outcome))
        .unwrap();
    [(filed.id, Status::Consumed), (again.id, Status::Denied), (released, Status::Executed)]
}

#[test]
fn over_200_kills_no_answer_is_lost_and_no_approval_is_spent_twice() {
    let world = on_sqlite();
    let (agent, person) = &clients(&world);
    world.person(&["stop"]);
    let done = &AtomicBool::new(false);
    let acknowledged = std::thread::scope(|scope| {
        let workers = [0, 1, 2, 3].map(|worker| {
            scope.spawn(move || {
                let rounds = (0..).take_while(|_| !done.load(Ordering::Relaxed));
                rounds
                    .flat_map(|round| one_round(agent, person, &format!("{worker}-{round}")))
                    .collect::<Vec<_>>()
            })
        });
        for kill in 0..200 {
            let mut child = serve(&world, &["ceiling", "serve"]);
            std::thread::sleep(Duration::from_millis(10 + kill % 50));
            child.kill().unwrap();
            child.wait().unwrap();
        }
        done.store(true, Ordering::Relaxed);
        world.pending();
        workers.map(|worker| worker.join().unwrap()).concat()
    });
    assert!(acknowledged.len() > 12, "no client finished a round between the kills");
    for (id, status) in acknowledged {
        let action: ProposedAction = agent.get(&format!("/api/agent/actions/{id}")).unwrap();
        assert_eq!(action.status, status, "{action:?}");
    }
}

#[test]
#[ignore = "needs strace, as root"]
fn a_grant_and_a_spend_are_flushed_before_they_are_answered() {
    let world = on_sqlite();
    let (agent, person) = clients(&world);
    let calls = "trace=fsync,fdatasync,write,writev,sendto";
    let mut traced = serve(&world, &["strace", "-fs4096", "-o../trace", "-e", calls, "ceiling", "serve"]);
    let id = held(&agent, &deploy("x")).id;
    person.post::<Value>(&format!("/api/approvals/{id}/approve"), &json!({})).unwrap();
    assert!(matches!(agent.post("/api/agent/ask", &deploy("x")).unwrap(), Answer::Run { .. }));
    world.person(&["stop"]);
    traced.wait().unwrap();

    let trace = fs::read_to_string(world.dir.join("trace")).unwrap();
    let before_each_answer: Vec<&str> = trace.split("HTTP/1.1 200").collect();
    for (what, calls) in [("grant", before_each_answer[1]), ("spend", before_each_answer[2])] {
        let is_a_flush = |call: &str| call.contains("sync") && call.ends_with("= 0");
        assert!(calls.lines().any(is_a_flush), "the {what} was not flushed: {calls}");
    }
}

#[test]
fn a_store_that_cannot_grow_stops_effects_until_it_can() {
    let world = on_sqlite();
    let limit = |current| {
        prlimit(Some(authority(&world)), Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    };
    let ran = after(&world, || limit(Some(0)), ORDINARY_THEN_EFFECT);
    assert_only_the_effect_stopped(&world, &ran, "disk has room");
    limit(None);
    world.expect(0, "git push");
}

#[test]
fn a_first_start_with_no_room_says_so_and_leaves_no_damage() {
    let world = on_sqlite();
    world.sh("ceiling stop; rm -r $CEILING_HOME");
    let refused = world.call("bash", &["-c", "ulimit -f 0; ceiling pending"], "");
    assert!(refused.code == 69 && refused.err.contains("disk has room"), "{refused:?}");
    assert!(world.pending().is_empty());
}

#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn a_full_disk_stops_effects_until_there_is_room() {
    let world = on_sqlite();
    let script = r#"ceiling stop >&2; mount -t tmpfs -o size=4m,mode=700 tmpfs $CEILING_HOME/authority || exit
        trap 'ceiling stop >&2' EXIT; { ceiling agent add dev; ceiling mode dev auto; } >&2
        ceiling run -- bash -c 'head -c 5M /dev/zero > $CEILING_HOME/authority/filler
            git status -s; echo $?; git push; echo $?; rm $CEILING_HOME/authority/filler; git push -q; echo $?'"#;
    let ran = world.call("unshare", &["--mount", "bash", "-c", script], "");
    assert!(ran.out == "0\n69\n0\n" && ran.err.contains("disk is full"), "{ran:?}");
}

#[test]
fn a_damaged_store_stops_effects_and_is_never_replaced() {
    for (damage, cause) in [
        ("yes | head -c 20000 > store.db", "not a database"),
        ("truncate -s 6000 store.db", "malformed"),
        (": > store.db", "damaged"),
        (": > store.db; yes | head -c 20000 > store.db-wal", "damaged"),
        ("rm store.db; yes | head -c 20000 > store.db-wal", "damaged"),
    ] {
        let world = on_sqlite();
        let files = || [STORE, WAL].map(|file| fs::read(world.dir.join(file)).unwrap_or_default());
        let mut damaged = None;
        let meanwhile = || {
            world.sh(&format!("ceiling stop; cd $CEILING_HOME/authority; {damage}"));
            damaged = Some(files());
            world.person(&["pending"]);
        };
        assert_only_the_effect_stopped(&world, &after(&world, meanwhile, ORDINARY_THEN_EFFECT), cause);
        assert_only_the_effect_stopped(&world, &world.agent(ORDINARY_THEN_EFFECT), cause);
        assert!(damaged == Some(files()), "changed after `{damage}`");
    }
}

#[test]
fn a_damaged_page_in_a_table_stops_effects() {
    let world = on_sqlite();
    world.expect(HELD, "sudo find-this-page");
    world.person(&["stop"]);
    let mut store = fs::read(world.dir.join(STORE)).unwrap();
    let pages = store.chunks_mut(4096).filter(|page| memchr::memmem::find(page, b"find-this-page").is_some());
    pages.for_each(|page| page.fill(0xff));
    world.write(STORE, store);
    assert_only_the_effect_stopped(&world, &world.agent(ORDINARY_THEN_EFFECT), "malformed");
}

#[tokio::test]
async fn a_store_from_a_newer_version_is_left_as_it_is() {
    let world = on_sqlite();
    world.person(&["stop"]);
    let files = || [STORE, WAL].map(|file| fs::read(world.dir.join(file)).unwrap_or_default());
    let url = format!("sqlite:{}", world.dir.join(STORE).display());
    let mut newer = sqlx::SqliteConnection::connect(&url).await.unwrap();
    newer.execute("INSERT INTO migrations (version) VALUES (999)").await.unwrap();
    let crashed = files();
    newer.close().await.unwrap();
    for left in [files(), crashed] {
        world.write(STORE, &left[0]);
        world.write(WAL, &left[1]);
        assert_only_the_effect_stopped(&world, &world.agent(ORDINARY_THEN_EFFECT), "newer version");
        assert!(files() == left, "the store was changed");
    }
}

#[test]
fn an_authority_that_hangs_stops_effects_and_stop_says_how_to_end_it() {
    let world = on_sqlite();
    let pid = authority(&world);
    let (ran, stop) = std::thread::scope(|scope| {
        let mut stop = None;
        let hang = || {
            kill_process(pid, Signal::STOP).unwrap();
            stop = Some(scope.spawn(|| world.person(&["stop"])));
        };
        (after(&world, hang, ORDINARY_THEN_EFFECT), stop.unwrap().join().unwrap())
    });
    kill_process(pid, Signal::KILL).unwrap();
    assert_only_the_effect_stopped(&world, &ran, "no answer in 10 s");
    assert!(stop.code == 69 && stop.err.contains(&format!("kill -9 {}", pid.as_raw_pid())), "{stop:?}");
}

#[test]
fn a_guard_that_starts_without_an_authority_warns_and_attaches_later() {
    let mut world = on_sqlite();
    world.env.insert("GH_TOKEN".into(), "not-to-be-shown".into());
    world.sh("ceiling stop; : > $CEILING_HOME/authority/store.db");
    let start_afresh = || _ = world.sh("rm $CEILING_HOME/authority/store.db; ceiling pending");
    let ran = after(&world, start_afresh, "until ceiling status; do sleep .02; done; sudo id");
    assert_eq!(ran.code, HELD, "{ran:?}");
    assert!(
        ran.err.contains("warning") && ran.err.contains("GH_TOKEN") && !ran.err.contains("not-to-be-shown")
    );
}

#[test]
fn a_shim_that_is_killed_halfway_says_so_and_covers_nothing_more() {
    let world = World::new();
    world
        .script("bin/helmfile", "echo helmfile >> ../calls; echo $CEILING_WITHIN > ../ticket; kill -9 $PPID");
    world.expect(HELD, "helmfile apply");
    let id = world.approve();
    world.expect(137, "helmfile apply");
    eventually("the action ends", || world.status_of(&id) == "failed");
    assert!(world.data(&["show", &id])["outcome"]["detail"].as_str().unwrap().starts_with("interrupted"));
    // While it ran, it covered the kubectl that helmfile drives.
    for again in ["helmfile apply", "kubectl delete pod x"] {
        world
            .expect(HELD, &format!("CEILING_WITHIN=$(grep . ../ticket) && export CEILING_WITHIN && {again}"));
    }
    assert_eq!(world.calls(""), ["helmfile"]);
}

#[test]
fn twenty_guards_that_start_at_once_share_one_authority_and_one_agent() {
    let world = on_sqlite();
    world.sh("ceiling stop; rm -r $CEILING_HOME");
    let mut seen = std::thread::scope(|scope| {
        let start = || world.expect(HELD, "cat $CEILING_HOME/authority/lock; sudo id").out;
        [(); 20].map(|()| scope.spawn(start)).map(|guard| guard.join().unwrap()).to_vec()
    });
    seen.dedup();
    assert_eq!(seen.len(), 1, "{seen:?}");
    assert_eq!(world.data(&["agent", "list"]).as_array().unwrap().len(), 1);
    assert_eq!(world.only_pending()["agent"], "dev");
}

/// Gives the world a binary of its own, and no authority from another.
fn install(world: &World) -> PathBuf {
    world.sh(&format!(
        "ceiling stop; cp --remove-destination '{}' ../bin/ceiling",
        env!("CARGO_BIN_EXE_ceiling")
    ));
    world.dir.join("bin/ceiling")
}

#[test]
fn a_guard_outlives_its_binary_and_restarts_its_own_authority() {
    for upgrade in ["cp /bin/true ../bin/new; mv ../bin/new ../bin/ceiling", "rm ../bin/ceiling"] {
        let world = on_sqlite();
        let binary = install(&world);
        let upgrade_and_crash = || {
            world.sh(upgrade);
            kill_the_authority(&world);
        };
        let line = "until ceiling status >&2; do sleep .02; done
            git status -s; echo $?; sudo id; echo $?; $REAL_GIT push origin HEAD:main; echo $?; git push -q; echo $?";
        let ran = after(&world, upgrade_and_crash, line);
        let _ = fs::remove_file(&binary);
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_ceiling"), binary).unwrap();
        assert_eq!(ran.out, "0\n75\n1\n0\n", "after `{upgrade}`: {ran:?}");
    }
}

#[test]
fn an_authority_of_another_version_answers_no_guard() {
    let world = on_sqlite();
    let other: String = VERSION.chars().map(|c| if c.is_ascii_digit() { '9' } else { c }).collect();
    world.sh(&format!(
        "perl -0777 -pe 's/\\Q{VERSION}/{other}/g' < ../bin/ceiling > ../newer; chmod +x ../newer"
    ));
    let upgrade = || _ = world.sh("../newer stop; ../newer pending");
    let ran = after(&world, upgrade, ORDINARY_THEN_EFFECT);
    assert_only_the_effect_stopped(&world, &ran, &format!("the authority is ceiling {other}"));
}

#[test]
fn a_full_disk_under_standard_error_does_not_end_the_authority() {
    let world = on_sqlite();
    world.write("token", "a-made-up-token");
    world.data(&["forge", "add", "http://127.0.0.1:1", "--token-file", "../token"]);
    // A gh that doesn't start in a seal is something that the authority reports there.
    world.script("bin/gh", "exit 1");
    let command = json!({"argv": ["gh", "run", "rerun", "1"], "host": "127.0.0.1:1", "repository": "a/b", "cwd": "", "inputs": []});
    let submission = json!({"commands": [command], "ahead": false, "restrictions": {}});
    for file in ["../said", "/dev/full"] {
        let mut authority = serve(&world, &["sh", "-c", &format!("exec ceiling serve 2>{file}")]);
        let answer: Value =
            clients(&world).0.upload("/api/agent/commands", &submission, std::io::empty()).unwrap();
        assert!(answer["answer"] == "go_on" && authority.try_wait().unwrap().is_none(), "{answer}");
        world.person(&["stop"]);
        authority.wait().unwrap();
    }
    assert!(world.sh("cat ../said").contains("can't run in a seal"));
}

#[test]
fn a_guard_works_in_a_directory_whose_name_is_not_utf8() {
    let world = World::new();
    world.sh(r"cp -r . ../$'caf\xe9'; cd ../caf*; ceiling run -- git status -s; ! ceiling run -- git push");
    assert_eq!(world.only_pending()["actionType"], "git_push");
}
