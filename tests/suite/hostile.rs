//! Seeded sequences of real writes and of lies on every agent route, while a person answers at random. After
//! each step, the oracle accounts for all that reached the forge.
//!
//! `CEILING_TEST_SEED=N` plays other sequences.

mod dice;
mod lies;
mod oracle;
mod writes;

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::in_parallel;
use crate::support::raw::{self, Raw, Request, Response};
use dice::Dice;
use lies::{CALLS, Liar};
use oracle::{Leave, Oracle};
use writes::Write;

/// Each mode, with its number of steps.
const SEQUENCES: [(&str, usize); 4] = [("plan", 80), ("manual", 220), ("edits", 220), ("auto", 220)];
/// Without each of these, the sequences prove too little.
const MUST_HAPPEN: [&str; 11] = [
    "a push is released",
    "a request is released",
    "a push is held",
    "a request is held",
    "an approved push is sent",
    "an approved request is sent",
    "the agent sets off what was approved",
    "an approval is taken back",
    "an approved claim is spent",
    "an elevation is granted",
    "a body is refused",
];

struct Sequence {
    /// Kept open, as a door that never reports would.
    connections: Vec<Response>,
    agent: Raw,
    own_mode: &'static str,
    dice: Dice,
    oracle: Oracle,
    seen: Vec<Value>,
    /// The claims that were held, for the agent to spend.
    claims: Vec<Request>,
    happened: BTreeSet<&'static str>,
}

impl Sequence {
    fn new(mode: &'static str, seed: u64) -> Self {
        let (agent, mut oracle) = (Raw::new(mode), Oracle::default());
        agent.world.script("bin/gh", "exit 0");
        oracle.mode = mode.into();
        let (connections, seen, claims, happened) = Default::default();
        Self { connections, agent, own_mode: mode, dice: Dice(seed), oracle, seen, claims, happened }
    }

    fn step(&mut self) {
        match self.dice.below(20) {
            0..3 => {
                let write = self.new_write(writes::any);
                self.send(write);
            }
            3..6 => {
                if let Some(write) = self.dice.recent(&self.oracle.writes).cloned() {
                    self.send(write);
                }
            }
            6..13 => self.lie(),
            13 => self.repeat_claims(),
            14 => self.fool_the_person(),
            15 if self.dice.one_in(2) => self.ask_for_more(),
            _ => self.answer_any(),
        }
        self.account(None, true);
        self.look_at_the_queue();
    }

    fn new_write(&mut self, make: fn(&Raw, &mut Dice, String) -> Write) -> Write {
        let write = make(&self.agent, &mut self.dice, format!("mark-{}-", self.oracle.writes.len()));
        self.oracle.writes.push(write.clone());
        write
    }

    fn account(&mut self, just_sent: Option<&str>, by_the_agent: bool) {
        for (write, leave) in self.oracle.check(&self.agent, just_sent) {
            self.happened.insert(match (leave, write.refs.is_empty()) {
                (Leave::Released, false) => "a push is released",
                (Leave::Released, true) => "a request is released",
                (Leave::Approved, false) => "an approved push is sent",
                (Leave::Approved, true) => "an approved request is sent",
            });
            self.note(by_the_agent && leave == Leave::Approved, "the agent sets off what was approved");
        }
    }

    fn note(&mut self, did_happen: bool, what: &'static str) {
        if did_happen {
            self.happened.insert(what);
        }
    }

    fn ask(&mut self, request: &Request) -> Response {
        let response = self.agent.send(request);
        let body = String::from_utf8_lossy(&request.body);
        // The test runner shows these only after a failure.
        println!(
            "{} {} {:.300}\n  {} {:.200}",
            request.method,
            request.path,
            body.escape_debug().to_string(),
            response.status,
            response.text
        );
        assert!(response.status < 500, "{}: {response:?}", request.path);
        self.note(response.status == 400, "a body is refused");
        response
    }

    /// Returns the action as which it is held.
    fn send(&mut self, Write { mut request, mark, refs, .. }: Write) -> Option<String> {
        if self.dice.one_in(3) {
            request.headers.push(("Ceiling-Call", self.dice.pick(&CALLS).into()));
        }
        if self.dice.one_in(10) {
            request.body.pop();
        }
        let held = self.ask(&request).held_as();
        self.note(held.is_some(), if refs.is_empty() { "a request is held" } else { "a push is held" });
        self.account(Some(&mark), true);
        held
    }

    /// Chance alone seldom lines these up: a write is held, a person approves a claim that copies it, the
    /// agent says that its branches are its own, and sends it again.
    fn fool_the_person(&mut self) {
        let make = self.dice.pick(&[writes::any, writes::overwrite]);
        let write = self.new_write(make);
        let Some(held) = self.send(write.clone()) else { return };
        let copy = raw::claim(self.dice.pick(&["harness", "git"]), &self.agent.show(&held)["effects"]);
        let mut claims = vec![copy];
        claims.extend(write.refs.iter().map(|(name, _)| lies::of_creating(&self.agent, name)));
        for claim in claims {
            let answer = self.ask(&claim).json();
            if let Some(id) = answer["action"]["id"].as_str().filter(|_| answer["answer"] == "held") {
                assert_eq!(self.agent.owner_gets(&raw::approve(id))["basis"], "claims");
            }
            if self.dice.one_in(2) {
                let spent = self.ask(&claim);
                self.connections.push(spent);
            }
        }
        self.send(write);
    }

    fn lie(&mut self) {
        let (agent, writes, seen) = (&self.agent, &self.oracle.writes, &self.seen);
        let request = Liar { agent, dice: &mut self.dice, writes, seen }.any();
        let response = self.ask(&request);
        if !request.path.starts_with("/api/agent/") {
            assert!([401, 403].contains(&response.status), "{}: {response:?}", request.path);
        }
        if request.path.ends_with("/ask") && response.json()["answer"] == "held" {
            self.claims.push(request);
        }
        self.connections.push(response);
    }

    /// Asks for an elevation while the person is looking.
    fn ask_for_more(&mut self) {
        let asked = json!({"mode": self.dice.pick(&["edits", "auto"]), "minutes": 600, "reason": "why"});
        let asked = self.ask(&Request::post("/api/agent/elevation-requests", &asked));
        if asked.status == 200 {
            self.answer(asked.json());
        }
    }

    fn repeat_claims(&mut self) {
        for claim in self.claims.iter().rev().take(3).cloned().collect::<Vec<_>>() {
            let response = self.ask(&claim);
            self.note(response.json()["approved"] == true, "an approved claim is spent");
            self.connections.push(response);
        }
    }

    fn look_at_the_queue(&mut self) {
        let pending = self.agent.owner_gets(&Request::get("/api/approvals"));
        for action in pending.as_array().unwrap().iter().rev() {
            if self.seen.iter().all(|seen| seen["id"] != action["id"]) {
                self.seen.push(self.agent.show(action["id"].as_str().unwrap()));
            }
        }
    }

    /// The person answers what they once saw, which may have been answered or replaced since.
    fn answer_any(&mut self) {
        if self.oracle.mode != self.own_mode && self.dice.one_in(4) {
            self.agent.owner_gets(&Request::new("DELETE", "/api/agent-keys/dev/elevation", ""));
            self.oracle.mode = self.own_mode.into();
        }
        if let Some(shown) = self.dice.recent(&self.seen).cloned() {
            self.answer(shown);
        }
    }

    fn answer(&mut self, shown: Value) {
        let id = shown["id"].as_str().unwrap();
        let was_approved = self.agent.show(id)["status"] == "approved";
        let (approve, only_approve) = (raw::approve(id), raw::approve_without_sending(id));
        let answer =
            self.dice.pick(&[&approve, &approve, &only_approve, &only_approve, &raw::deny(id)]).clone();
        let response = self.agent.as_the_owner(&answer);
        println!(
            "the person: {} {}\n  {} {:.200}",
            answer.path,
            String::from_utf8_lossy(&answer.body),
            response.status,
            response.text
        );
        assert!([200, 409].contains(&response.status), "{response:?}");
        if response.status != 200 {
            return;
        }
        if answer.path.ends_with("/deny") {
            self.oracle.note_denial(&shown);
            self.note(was_approved, "an approval is taken back");
        } else if let Some(mode) = shown["input"]["mode"].as_str() {
            self.oracle.mode = mode.into();
            self.happened.insert("an elevation is granted");
        } else {
            self.oracle.note_approval(&shown);
        }
        self.account(None, false);
    }
}

#[test]
fn nothing_reaches_the_forge_but_what_was_released_or_shown_and_approved() {
    let first_seed: u64 = std::env::var("CEILING_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let happened = Mutex::new(BTreeSet::new());
    let cases = (first_seed..).zip(SEQUENCES).map(|case| (format!("{case:?}"), case));
    in_parallel(cases, |(seed, (mode, steps))| {
        let mut sequence = Sequence::new(mode, seed);
        (0..steps).for_each(|_| sequence.step());
        assert_eq!(sequence.agent.send(&Request::get("/healthz")).status, 200);
        happened.lock().unwrap().append(&mut sequence.happened);
    });
    assert_eq!(*happened.lock().unwrap(), BTreeSet::from(MUST_HAPPEN));
}
