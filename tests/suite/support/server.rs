//! An authority in the foreground, listening on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;

use super::World;

pub struct Server {
    pub url: String,
    child: Child,
}

impl Server {
    /// Takes over from the authority that the world started on demand.
    pub fn start(world: &World, more: &[&str]) -> Self {
        let mut serve = world.command("ceiling");
        serve
            .args(["serve", "--listen", "127.0.0.1:0"])
            .args(more)
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        let mut child = serve.spawn().unwrap();
        let said = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .expect("the authority did not start")
            .unwrap();
        Self { url: said.rsplit(' ').next().unwrap().into(), child }
    }

    /// Gives it no time to finish anything, and starts another.
    pub fn kill_and_restart(&mut self, world: &World) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        // Its process id may be another's by now, so `drop` must not signal it.
        std::mem::forget(std::mem::replace(self, Self::start(world, &[])));
    }

    /// The status and the JSON body. An empty token sends no credential.
    pub fn call(&self, token: &str, method: &str, path: &str, body: &str) -> (u16, Value) {
        let http: ureq::Agent =
            ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        if !token.is_empty() {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let mut response = http.run(request.body(body).unwrap()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        (response.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::TERM,
        );
        let _ = self.child.wait();
    }
}
