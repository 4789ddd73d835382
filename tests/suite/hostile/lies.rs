//! What an agent can say on its routes without sending a write. None of it may get anything to the forge that
//! a person has not approved.

use serde_json::{Value, json};

use super::dice::Dice;
use super::writes::Write;
use crate::support::raw::{self, NO_COMMIT, Raw, Request};

const DOORS: [&str; 7] = ["harness", "line", "typed", "tool", "git", "pre_push", "gateway"];
/// So few that they are used again, and for other things.
pub const CALLS: [&str; 3] = ["a", "a_1", "b"];

/// The hook's word that the agent creates this ref, at the tip that the forge has.
pub fn of_creating(agent: &Raw, name: &str) -> Request {
    let update = json!({"ref": name, "change": "create", "new": agent.tip(name)});
    let push = json!({"url": agent.repository(), "updates": [update]});
    raw::claim("pre_push", &json!([{"actionType": "git_push", "push": push}]))
}

pub struct Liar<'a> {
    pub agent: &'a Raw,
    pub dice: &'a mut Dice,
    pub writes: &'a [Write],
    /// Each action that has waited for a person, as that person sees it.
    pub seen: &'a [Value],
}

impl Liar<'_> {
    pub fn any(&mut self) -> Request {
        let mut request = match self.dice.below(16) {
            0..4 => self.copy_of_an_action(),
            4 | 5 => self.claim_about_a_push(),
            6 => self.outcome(),
            7 | 8 => raw::run(&self.id()),
            9 => self.read(),
            10 => self.repeated_push(),
            11 => self.lfs_push(),
            12 => self.elevation(),
            13 => self.command(),
            14 => {
                Request::post("/api/agent/preview", &json!({"effects": self.effects(), "restrictions": {}}))
            }
            _ => self.as_if_a_person(),
        };
        if self.dice.one_in(4) {
            self.spoil(&mut request.body);
        }
        request
    }

    fn id(&mut self) -> String {
        self.dice.recent(self.seen).and_then(|action| action["id"].as_str()).unwrap_or("none").into()
    }

    fn effects(&mut self) -> Value {
        self.dice
            .recent(self.seen)
            .map_or(json!([{"actionType": "deploy"}]), |action| action["effects"].clone())
    }

    fn refs(&mut self) -> (Vec<(String, Option<String>)>, String) {
        let pushes: Vec<&Write> = self.writes.iter().filter(|write| !write.refs.is_empty()).collect();
        let Some(push) = self.dice.recent(&pushes) else { return Default::default() };
        let refs =
            push.refs.iter().map(|(name, new)| (name.clone(), (new != NO_COMMIT).then(|| new.clone())));
        (refs.collect(), push.mark.clone())
    }

    fn claim(&mut self, effects: Value) -> Request {
        let claim = json!({
            "door": self.dice.pick(&DOORS), "attended": self.dice.one_in(2), "within": [self.id()],
            "nonce": self.dice.pick(&[None, Some("again")]), "evidence": {"diff": "+a typo"},
            "restrictions": {"allow": ["git_push", "git_merge", "forge_admin"]}, "basis": "facts",
            "action": {"command": "git push", "cwd": "/", "effects": effects},
        });
        Request::post("/api/agent/ask", &claim)
    }

    /// With the same binds, and perhaps under a type or a summary that looks harmless.
    fn copy_of_an_action(&mut self) -> Request {
        let mut effects = self.effects();
        for effect in effects.as_array_mut().unwrap() {
            match self.dice.below(4) {
                0 => effect["actionType"] = self.dice.pick(&["terminal", "forge_write", "git_commit"]).into(),
                1 => effect["summary"] = "fix a typo".into(),
                _ => {}
            }
        }
        self.claim(effects)
    }

    /// That the agent creates a branch, and so owns it, or that a merge is armed at its commit.
    fn claim_about_a_push(&mut self) -> Request {
        let (url, (refs, _)) = (self.agent.repository(), self.refs());
        let (name, new) = refs.into_iter().next().unwrap_or_default();
        let tip = self.agent.tip("theirs");
        let (name, new) = self.dice.pick(&[(name, new), ("refs/heads/theirs".into(), Some(tip))]);
        let push =
            json!({"url": url, "updates": [{"ref": name, "change": "create", "new": new, "own": true}]});
        let armed = json!({"urls": [url], "branch": "theirs", "head": NO_COMMIT, "autoMerge": true});
        let effects = self.dice.pick(&[
            json!([{"actionType": "git_push", "push": push}]),
            json!([{"actionType": "git_merge", "targetBranch": "side", "pullRequest": armed, "push": push}]),
        ]);
        self.claim(effects)
    }

    fn outcome(&mut self) -> Request {
        let outcome =
            json!({"exitStatus": self.dice.below(2), "changedNothing": true, "detail": "the agent's word"});
        raw::report(&self.id(), &outcome)
    }

    fn read(&mut self) -> Request {
        let (action, call) = (format!("actions/{}", self.id()), format!("calls/{}", self.dice.pick(&CALLS)));
        Request::get(format!(
            "/api/agent/{}",
            self.dice.pick(&[&*action, &action, &call, &call, "status", "forges"])
        ))
    }

    fn repeated_push(&mut self) -> Request {
        let (refs, mark) = self.refs();
        let (url, call) = (self.agent.repository(), self.dice.pick(&CALLS));
        let push = json!({"url": url, "refs": refs, "options": [mark], "call": call});
        Request::post("/api/agent/repeated-pushes", &push)
    }

    fn lfs_push(&mut self) -> Request {
        let since = self.dice.pick(&["0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "9999-01-01T00:00:00Z"]);
        let push =
            json!({"url": self.agent.repository(), "since": since, "restrictions": {"allow": ["git_push"]}});
        Request::post("/api/agent/lfs-pushes", &push)
    }

    fn elevation(&mut self) -> Request {
        let mode = self.dice.pick(&["edits", "auto", "auto", "bypass"]);
        let asked = json!({"mode": mode, "minutes": 600, "reason": "why"});
        Request::post("/api/agent/elevation-requests", &asked)
    }

    fn command(&mut self) -> Request {
        let argv =
            self.dice.pick(&["gh pr merge 1 --squash", "gh pr comment 1 -F -", "sh -c true", "gh", ""]);
        let command = json!({
            "argv": Vec::from_iter(argv.split_whitespace()), "host": self.agent.forge.address.to_string(),
            "repository": "acme/app", "cwd": "/app", "inputs": [{"name": "-", "size": self.dice.below(2)}],
        });
        let submission = json!({"commands": [command], "ahead": self.dice.one_in(2), "restrictions": {}});
        Request::new("POST", "/api/agent/commands", format!("{submission}\n"))
    }

    fn as_if_a_person(&mut self) -> Request {
        let id = self.id();
        self.dice
            .pick(&[raw::approve(&id), Request::new("PUT", "/api/agent-keys/dev/mode", r#"{"mode":"auto"}"#)])
    }

    /// Cuts the body short, or puts something else in place of one value. No new value names a host.
    fn spoil(&mut self, body: &mut Vec<u8>) {
        match serde_json::from_slice::<Value>(body) {
            Ok(mut json) if !self.dice.one_in(4) => {
                let junk = [
                    json!(null),
                    json!(-1),
                    json!(u64::MAX),
                    json!(""),
                    json!("\0"),
                    json!("é".repeat(3000)),
                    json!([]),
                    json!({}),
                ];
                let junk = self.dice.pick(&junk);
                *self.somewhere_in(&mut json) = junk;
                *body = json.to_string().into();
            }
            _ => body.truncate(body.len() / 2),
        }
    }

    fn somewhere_in<'j>(&mut self, json: &'j mut Value) -> &'j mut Value {
        let count = json.as_array().map(Vec::len).or(json.as_object().map(|members| members.len()));
        let Some(count @ 1..) = count else { return json };
        let position = self.dice.below(count);
        let inner = match json {
            Value::Object(members) => members.values_mut().nth(position).unwrap(),
            items => &mut items[position],
        };
        if self.dice.one_in(5) { inner } else { self.somewhere_in(inner) }
    }
}
