//! Nothing is done twice, whoever races to carry an approval out, and whenever the authority dies.

use std::sync::Barrier;

use serde_json::json;

use crate::support::raw::{self, Raw, Request, approve, approve_without_sending};

const ROUNDS: usize = 6;
const CARRIED_OUT: [&str; 4] = ["created", "approved", "consumed", "executed"];

fn comment(agent: &Raw, round: usize) -> Request {
    agent.api("POST", "v3/repos/acme/app/issues/2/comments", json!({"body": format!("round {round}")}))
}

fn push(agent: &Raw, round: usize) -> Request {
    let commit = agent.commit(&agent.tip("main"), &format!("round {round}"));
    agent.push(&[("refs/heads/main", &commit)], &[])
}

#[track_caller]
fn was_done_once(agent: &Raw, id: &str) {
    assert_eq!(agent.writes().len(), 1);
    assert_eq!(agent.events_of(id), CARRIED_OUT);
}

/// The approval, the agent's repeat and `wait --run` all set out together.
fn race(write: fn(&Raw, usize) -> Request) {
    let agent = Raw::new("manual");
    for round in 0..ROUNDS {
        let write = write(&agent, round);
        let id = agent.hold(&write);
        let mut approval = Some([approve, approve_without_sending][round % 2](&id));
        // A repeat that comes before the approval is only held, so in some rounds the approval is there
        // first.
        if round % 4 == 3 {
            agent.owner_gets(&approval.take().unwrap());
        }
        let together = Barrier::new(4);
        std::thread::scope(|scope| {
            scope.spawn(|| agent.world.expect(0, &format!("ceiling wait {id} --run")));
            scope.spawn(|| {
                together.wait();
                approval.map(|approval| agent.owner_gets(&approval));
            });
            scope.spawn(|| {
                together.wait();
                let repeated = agent.send(&write);
                assert!(repeated.went_through() || repeated.held_as().is_some(), "{repeated:?}");
            });
            for _ in 0..2 {
                scope.spawn(|| {
                    together.wait();
                    let ran = agent.send(&raw::run(&id));
                    assert_eq!(ran.status, 200, "{ran:?}");
                });
            }
        });
        was_done_once(&agent, &id);
    }
}

#[test]
fn a_request_is_sent_once_when_its_approval_its_repeat_and_a_wait_race() {
    race(comment);
}

#[test]
fn a_push_is_sent_once_when_its_approval_its_repeat_and_a_wait_race() {
    race(push);
}

#[test]
fn whoever_comes_while_the_forge_is_answering_sends_nothing_and_hears_the_result() {
    let agent = Raw::new("manual");
    for write in [comment(&agent, 0), push(&agent, 0)] {
        let (id, pause) = (agent.hold(&write), agent.pause_the_next_write());
        let approving = agent.start_as_the_owner(&approve(&id));
        pause.await_the_write();
        let repeating = agent.start(&write, 0);
        assert_eq!(agent.send(&raw::run(&id)).status, 200);
        for too_late in [approve(&id), raw::deny(&id)] {
            assert_eq!(agent.as_the_owner(&too_late).status, 409);
        }
        drop(pause);

        assert_eq!(approving.finish().json()["status"], "executed");
        let repeated = repeating.finish();
        assert!(repeated.went_through(), "{repeated:?}");
        was_done_once(&agent, &id);
    }
}

#[test]
fn a_request_that_the_authority_died_sending_says_so_and_is_not_sent_again_unasked() {
    let mut agent = Raw::new("manual");
    let write = comment(&agent, 0);
    let (id, pause) = (agent.hold(&write), agent.pause_the_next_write());
    let _approving = agent.start_as_the_owner(&approve(&id));
    pause.await_the_write();
    agent.server.kill_and_restart(&agent.world);
    drop(pause);
    assert_eq!(agent.writes().len(), 1);

    let shown = agent.show(&id);
    assert_eq!(shown["status"], "failed");
    assert!(shown["outcome"]["detail"].as_str().unwrap().contains("may have been sent"), "{shown}");
    assert_eq!(agent.events_of(&id), ["created", "approved", "consumed", "failed"]);
    assert_eq!(agent.as_the_owner(&approve(&id)).status, 409);
    agent.send(&raw::run(&id));
    let repeated = agent.send(&write);
    assert!(!repeated.went_through() && repeated.text.contains("may have been sent"), "{repeated:?}");
    let waited = agent.world.agent(&format!("ceiling wait {id} --run"));
    assert!(waited.code != 0 && waited.err.contains("may have been sent"), "{waited:?}");

    // Now that the agent knows, its repeat asks a person anew.
    let again = agent.hold(&write);
    assert_ne!(again, id);
    assert_eq!(agent.writes().len(), 0);
    agent.owner_gets(&approve(&again));
    was_done_once(&agent, &again);
}
