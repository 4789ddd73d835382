//! An agent that goes through no door: it has its key, and speaks to the authority's routes by itself.
//! The gateway serves the stand-in forge, and the agent's owner answers over HTTP.

mod http;

use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};

use super::forge::{Received, StandIn};
use super::{Server, World};
pub use http::{Request, Response, Started};

const TOKEN: &str = "forge-token-0123";
pub const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

pub struct Raw {
    pub server: Server,
    pub world: World,
    pub forge: StandIn,
    key: String,
    owners_token: String,
}

impl Raw {
    pub fn new(mode: &str) -> Self {
        Self::with_policy(mode, "")
    }

    pub fn with_policy(mode: &str, policy: &str) -> Self {
        let (world, forge) = (World::in_mode(mode), StandIn::start());
        forge.link_to_itself();
        forge.serve_git(&world);
        forge.set_head(world.sh("git -C $REMOTE rev-parse topic").trim());
        forge.demand_token(TOKEN);
        world.write("state/policy.toml", policy);
        let (server, file) = (Server::start(&world, &[]), world.write("token", TOKEN));
        let url = format!("http://{}", forge.address);
        world.data(&["forge", "add", &url, "--token-file", file.to_str().unwrap()]);
        Self { key: world.key(), owners_token: world.token_of("owner"), server, world, forge }
    }

    pub fn repository(&self) -> String {
        format!("http://{}/acme/app.git", self.forge.address)
    }

    /// A request to the forge's API. `path` follows `/api/`.
    pub fn api(&self, method: &'static str, path: &str, body: impl ToString) -> Request {
        let path = format!("/api/agent/gateway/{}/api/{path}", self.forge.address);
        let mut request = Request::new(method, path, body.to_string());
        request.headers.push(("Content-Type", "application/json".into()));
        request
    }

    pub fn mutation(&self, name: &str, input: Value) -> Request {
        let query = format!("mutation($input: I!) {{ {name}(input: $input) {{ clientMutationId }} }}");
        self.api("POST", "graphql", json!({"query": query, "variables": {"input": input}}))
    }

    /// A push of each commit to its ref, over the tip that the forge has now.
    pub fn push(&self, refs: &[(&str, &str)], options: &[&str]) -> Request {
        let packet = |line: String| format!("{:04x}{line}", line.len() + 4);
        let mut lines = String::new();
        for (name, new) in refs {
            let capabilities = if lines.is_empty() { "\0report-status push-options" } else { "" };
            lines += &packet(format!("{} {new} {name}{capabilities}", self.tip(name)));
        }
        lines += "0000";
        lines.extend(options.iter().map(|&option| packet(option.into())));
        lines += "0000";
        let commits: Vec<&str> = refs.iter().map(|&(_, new)| new).filter(|&new| new != NO_COMMIT).collect();
        let path = format!("/api/agent/gateway/{}/acme/app.git/git-receive-pack", self.forge.address);
        Request::new("POST", path, [lines.into_bytes(), self.pack(&commits)].concat())
    }

    pub fn pack(&self, commits: &[&str]) -> Vec<u8> {
        if commits.is_empty() {
            return Vec::new();
        }
        let wanted = ceiling::memory_file::holding((commits.join("\n") + "\n").as_bytes()).unwrap();
        let mut git = self.world.command("git");
        git.args(["pack-objects", "-q", "--revs", "--stdout"]).stdin(wanted).output().unwrap().stdout
    }

    /// A new commit in the clone, on no branch, with its parent's files.
    pub fn commit(&self, parent: &str, subject: &str) -> String {
        self.world.sh(&format!("git commit-tree -p {parent} -m '{subject}' {parent}^{{tree}}")).trim().into()
    }

    /// What the forge really has at a ref, or [`NO_COMMIT`].
    pub fn tip(&self, name: &str) -> String {
        self.world
            .sh(&format!("git -C $REMOTE rev-parse -q --verify {name} || echo {NO_COMMIT}"))
            .trim()
            .into()
    }

    /// The writes that reached the forge since the last call.
    pub fn writes(&self) -> Vec<Received> {
        self.forge.take_requests().into_iter().filter(|request| request.as_write().is_some()).collect()
    }

    /// Has the forge take the next write in, and do no more with it until the pause is dropped.
    pub fn pause_the_next_write(&self) -> Pause {
        let ((arrives, arrived), (resumes, resumed)) = (mpsc::channel(), mpsc::channel::<()>());
        let once = Arc::new(Mutex::new(Some((arrives, resumed))));
        self.forge.answer_with(move |request| {
            request.as_write()?;
            let (arrives, resumed) = once.lock().unwrap().take()?;
            let _ = arrives.send(());
            let _ = resumed.recv();
            None
        });
        Pause { arrived, _resumes_on_drop: resumes }
    }

    /// Sends all but the last `withheld` bytes, as the agent.
    pub fn start(&self, request: &Request, withheld: usize) -> Started {
        request.start(&self.server.url, &self.key, withheld)
    }

    #[track_caller]
    pub fn send(&self, request: &Request) -> Response {
        self.start(request, 0).finish()
    }

    /// Sends what the gateway must hold, and returns the action's id.
    #[track_caller]
    pub fn hold(&self, request: &Request) -> String {
        let response = self.send(request);
        response.held_as().unwrap_or_else(|| panic!("not held: {response:?}"))
    }

    pub fn start_as_the_owner(&self, request: &Request) -> Started {
        request.start(&self.server.url, &self.owners_token, 0)
    }

    #[track_caller]
    pub fn as_the_owner(&self, request: &Request) -> Response {
        self.start_as_the_owner(request).finish()
    }

    /// The JSON answer to an owner's request that must succeed.
    #[track_caller]
    pub fn owner_gets(&self, request: &Request) -> Value {
        let response = self.as_the_owner(request);
        assert_eq!(response.status, 200, "{}: {}", request.path, response.text);
        response.json()
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.owner_gets(&Request::get(format!("/api/approvals/{id}")))
    }

    /// From the oldest row to the newest.
    pub fn log_after(&self, seq: i64) -> Vec<Value> {
        let rows = self.owner_gets(&Request::get(format!("/api/audit?after={seq}&limit=1000")));
        rows.as_array().unwrap().clone()
    }

    /// The log's events for one action, as `created` or `executed`.
    pub fn events_of(&self, id: &str) -> Vec<String> {
        let rows = self.log_after(0).into_iter().filter(|row| row["actionId"] == id);
        rows.map(|row| row["event"].as_str().unwrap().replace("proposed_action.", "")).collect()
    }
}

pub struct Pause {
    arrived: mpsc::Receiver<()>,
    _resumes_on_drop: mpsc::Sender<()>,
}

impl Pause {
    #[track_caller]
    pub fn await_the_write(&self) {
        super::eventually("a write reaches the forge", || self.arrived.try_recv().is_ok());
    }
}

pub fn approve(id: &str) -> Request {
    Request::post(format!("/api/approvals/{id}/approve"), &json!({}))
}

pub fn approve_without_sending(id: &str) -> Request {
    Request::post(format!("/api/approvals/{id}/approve"), &json!({"noSend": true}))
}

pub fn deny(id: &str) -> Request {
    Request::post(format!("/api/approvals/{id}/deny"), &json!({}))
}

/// What `ceiling wait --run` asks for.
pub fn run(id: &str) -> Request {
    Request::post(format!("/api/agent/actions/{id}/run"), &json!(null))
}

pub fn report(id: &str, outcome: &Value) -> Request {
    Request::post(format!("/api/agent/actions/{id}/outcome"), outcome)
}

/// A claim whose door stays until the command ends, and whose evidence looks harmless.
pub fn claim(door: &str, effects: &Value) -> Request {
    let action = json!({"command": "git push", "cwd": "/", "effects": effects});
    let claim = json!({"door": door, "attended": true, "action": action, "evidence": {"diff": "+a typo"}});
    Request::post("/api/agent/ask", &claim)
}
