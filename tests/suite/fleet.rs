//! Several authorities on one PostgreSQL database.

use std::time::Duration;

use ceiling::client::{Address, Client};
use ceiling::policy::{Action, ActionType, Effect};
use ceiling::secret::Secret;
use ceiling::wire::{Answer, Claim, Evidence, ProposedAction, Status};

use crate::support::{Server, World, eventually, postgres};

struct Fleet {
    servers: [Server; 2],
    /// The same agent, at each authority.
    agent: [Client; 2],
    token: String,
    _homes: [World; 2],
}

impl Fleet {
    fn start() -> Self {
        let (database, mut homes) = (postgres::database(), [World::unguarded(), World::unguarded()]);
        for home in &mut homes {
            home.env.insert("CEILING_DATABASE".into(), database.clone());
            std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_ceiling"), home.dir.join("bin/ceiling")).unwrap();
        }
        // Both at once, so that they race to create the tables.
        let servers = std::thread::scope(|scope| {
            homes
                .each_ref()
                .map(|home| scope.spawn(|| Server::start(home, &[])))
                .map(|started| started.join().unwrap())
        });
        let key = Secret::new(homes[0].data(&["agent", "add", "dev"])["key"].as_str().unwrap());
        let agent = servers
            .each_ref()
            .map(|server| Client::new(Address::parse(&server.url, None).unwrap(), Some(key.clone())));
        Self { servers, agent, token: homes[1].token_of("owner"), _homes: homes }
    }

    fn approve_at(&self, which: usize, id: &impl std::fmt::Display) -> u16 {
        self.servers[which].call(&self.token, "POST", &format!("/api/approvals/{id}/approve"), "").0
    }
}

pub fn deploy(what: &str) -> Claim {
    let mut effect = Effect::new(ActionType::Deploy, what);
    effect.bind("arguments", what);
    Claim {
        action: Action { effects: vec![effect], ..Action::default() },
        evidence: Some(Evidence::default()),
        ..Claim::default()
    }
}

pub fn held(client: &Client, ask: &Claim) -> ProposedAction {
    match client.post("/api/agent/ask", ask).unwrap() {
        Answer::Held { action } => *action,
        other => panic!("not held: {other:?}"),
    }
}

/// Runs `call` eight times at once, four times at each authority.
fn race<T: Send>(call: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let call = &call;
    std::thread::scope(|scope| {
        [0, 1, 0, 1, 0, 1, 0, 1]
            .map(|which| scope.spawn(move || call(which)))
            .map(|done| done.join().unwrap())
            .into()
    })
}

#[test]
#[ignore = "needs PostgreSQL"]
fn raced_through_two_authorities_a_request_is_filed_approved_and_spent_once() {
    let fleet = Fleet::start();
    for round in 0..20 {
        let ask = deploy(&format!("deploy {round}"));
        let mut ids = race(|which| held(&fleet.agent[which], &ask).id);
        ids.dedup();
        assert_eq!(ids.len(), 1);
        assert_eq!(
            race(|which| fleet.approve_at(which, &ids[0])).iter().filter(|&&status| status == 200).count(),
            1
        );
        let answers = race(|which| fleet.agent[which].post("/api/agent/ask", &ask).unwrap());
        assert_eq!(answers.iter().filter(|answer| matches!(answer, Answer::Run { .. })).count(), 1);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_waiter_on_one_authority_wakes_when_the_other_approves() {
    let fleet = Fleet::start();
    let id = held(&fleet.agent[0], &deploy("x")).id;
    std::thread::scope(|scope| {
        // A wait that runs out returns the action as it was when the wait began.
        let waiter = scope.spawn(|| {
            fleet.agent[0].polling().get::<ProposedAction>(&format!("/api/agent/actions/{id}?millis=30000"))
        });
        std::thread::sleep(Duration::from_millis(300));
        assert_eq!(fleet.approve_at(1, &id), 200);
        assert_eq!(waiter.join().unwrap().unwrap().status, Status::Approved);
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_command_falls_back_to_sqlite_when_the_fleets_authority_is_down() {
    let world = World::new();
    drop(Server::start(&world, &["--database", &postgres::database()]));
    let refused = world.person(&["pending"]);
    assert!(refused.code == 69 && refused.err.contains("PostgreSQL"), "{refused:?}");
}

#[test]
fn health_and_metrics_need_no_credential() {
    let world = World::new();
    world.agent("git push; git commit --allow-empty -m x");
    let server = Server::start(&world, &[]);
    world.agent("sudo id");
    let metrics = server.call("", "GET", "/metrics", "").1;
    assert!(
        ["ceiling_pending_actions 2\n", "ceiling_answers_total{answer=\"held\"} 1\n"]
            .iter()
            .all(|line| metrics.as_str().unwrap().contains(line)),
        "{metrics}"
    );
    assert_eq!(server.call("", "GET", "/healthz", "").0, 200);
    world.write("state/permissions.json", "{");
    world.pending();
    eventually("it is unhealthy", || server.call("", "GET", "/healthz", "").0 == 503);
}
