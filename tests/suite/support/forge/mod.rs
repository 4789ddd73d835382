//! A stand-in for GitHub and GitLab on loopback, enough for the real gh and glab to finish their commands on
//! `forge.test/acme/app`. What it knows is in `fixtures/stand-in/`.

mod canned;
mod checks;
mod graphql;
mod rest;
mod state;
mod wire;

use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::json;
use tempfile::TempDir;

use super::{World, git_http};
use state::State;
pub use wire::Received;
use wire::Reply;

/// The remote that a checkout needs for both tools to find the stand-in.
pub const REMOTE: &str = "https://forge.test/acme/app.git";
pub const WEB: &str = "https://forge.test/acme/app";

/// A status, headers and a body.
pub type Override = (u16, Vec<(String, String)>, String);
type Hook = Arc<dyn Fn(&Received) -> Option<Override> + Send + Sync>;

pub struct StandIn {
    pub address: SocketAddr,
    directory: TempDir,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    /// Serves until the test binary ends.
    pub fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let state = Arc::new(Mutex::new(State::new()));
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let unix = UnixListener::bind(directory.path().join("gh.sock")).unwrap();
        let address = tcp.local_addr().unwrap();
        serve(state.clone(), move || tcp.accept().map(|(stream, _)| stream));
        serve(state.clone(), move || unix.accept().map(|(stream, _)| stream));
        Self { address, directory, state }
    }

    /// Writes both tools' config, and returns the variables that point them here.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let directory = self.directory.path().display();
        let config = format!("version: \"1\"\nhttp_unix_socket: {directory}/gh.sock\n");
        let file = self.directory.path().join("gh/config.yml");
        if !file.exists() {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, config).unwrap();
        }
        let token = self.state().token.clone().unwrap_or("stand-in".into());
        vec![
            ("GH_CONFIG_DIR", format!("{directory}/gh")),
            ("GH_HOST", "forge.test".into()),
            ("GH_ENTERPRISE_TOKEN", token.clone()),
            ("GH_NO_UPDATE_NOTIFIER", "1".into()),
            ("GH_TELEMETRY", "false".into()),
            ("GLAB_CONFIG_DIR", format!("{directory}/glab")),
            ("GITLAB_HOST", "forge.test".into()),
            ("GITLAB_API_HOST", self.address.to_string()),
            ("API_PROTOCOL", "http".into()),
            ("GITLAB_TOKEN", token),
            ("GLAB_CHECK_UPDATE", "false".into()),
            ("GLAB_SEND_TELEMETRY", "false".into()),
            // glab asks the remote about its branches. It must not leave the machine to do so.
            ("GIT_ALLOW_PROTOCOL", "file".into()),
        ]
    }

    /// Holds `gh.sock`, and the config directories `gh` and `glab`.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn set_head(&self, commit: &str) {
        self.state().head = commit.into();
    }

    /// Makes the pull request one that is found by its branch, as opening it does.
    pub fn open_pull_request(&self) {
        self.state().open = true;
    }

    /// Makes the branch one that has no pull request, as at the start.
    pub fn forget_pull_request(&self) {
        self.state().open = false;
    }

    /// From now on, a request without this token gets 401.
    pub fn demand_token(&self, token: &str) {
        self.state().token = Some(token.into());
    }

    /// From now on, the links in its answers lead to its own address.
    pub fn link_to_itself(&self) {
        self.state().origin = format!("http://{}", self.address);
    }

    /// Serves the world's remote as `/acme/app.git`, and makes that the clone's origin. The remote gains the
    /// default branch that the API names, `stable`, at `main`. Any other `/OWNER/NAME.git` is the world's
    /// `OWNER/NAME.git`, if the test has made one.
    pub fn serve_git(&self, world: &World) {
        world.sh(&format!(
            "git -C $REMOTE branch stable main; git -C $REMOTE symbolic-ref HEAD refs/heads/stable
            git fetch -q origin; git remote set-head origin stable
            git remote set-url origin http://{}/acme/app.git",
            self.address
        ));
        self.state().git = Some(world.env.clone());
    }

    /// Gives `acme/app` another `OWNER/NAME`. Every answer then has the new name. GitHub's REST API redirects
    /// the old one to `repositories/1`; GraphQL, GitLab and git take either.
    pub fn rename(&self, new_name: &str) {
        assert!(new_name.contains('/'), "{new_name} has no owner");
        self.state().name = new_name.into();
    }

    /// From now on `hook` sees each request, once it is logged and before its token is checked, and may answer
    /// in the stand-in's place. No lock is held meanwhile, so it may also wait.
    pub fn answer_with(&self, hook: impl Fn(&Received) -> Option<Override> + Send + Sync + 'static) {
        self.state().hook = Some(Arc::new(hook));
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Received> {
        std::mem::take(&mut self.state().log)
    }

    /// The head at each merge that was accepted.
    pub fn merged(&self) -> Vec<String> {
        self.state().merged.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve<S: Read + Write + Send + 'static>(
    state: Arc<Mutex<State>>,
    accept: impl Fn() -> std::io::Result<S> + Send + 'static,
) {
    std::thread::spawn(move || {
        while let Ok(stream) = accept() {
            let state = state.clone();
            std::thread::spawn(move || {
                let mut stream = BufReader::new(stream);
                let request = Received::read(&mut stream)?;
                answer(&request, &state).write(stream.get_mut(), request.method == "HEAD").ok()
            });
        }
    });
}

fn answer(request: &Received, shared: &Mutex<State>) -> Reply {
    let hook = {
        let mut state = shared.lock().unwrap();
        state.log.push(request.clone());
        state.hook.clone()
    };
    if let Some((status, headers, body)) = hook.and_then(|hook| hook(request)) {
        return Reply { status, headers, body: body.into() };
    }
    let mut state = shared.lock().unwrap();
    if state.token.is_some() && request.token() != state.token {
        let refusal = Reply::json(401, &json!({"message": "Bad credentials"}));
        return refusal.with("WWW-Authenticate", "Basic realm=\"stand-in\"");
    }
    if let (Some(env), Some((repository, below))) = (state.git.clone(), request.git_path()) {
        let repository = if state.is_called(repository) { "remote" } else { repository };
        drop(state);
        return git(&env, &format!("/{repository}.git/{below}"), request);
    }
    match request.is_graphql() {
        true => Reply::json(200, &graphql::answer(&mut state, request)),
        false => rest::answer(&mut state, request),
    }
}

fn git(env: &git_http::Environment, path: &str, request: &Received) -> Reply {
    let header = |name: &str| request.header(name).unwrap_or_default().to_owned();
    let (status, headers, body) =
        git_http::backend(env, &request.method, path, request.query(), header, &request.body);
    Reply { status, headers, body }
}
