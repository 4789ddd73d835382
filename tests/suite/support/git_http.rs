//! Serves a world's bare repositories over HTTP with `git http-backend`, as `/acme/NAME.git`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine;

use super::World;

pub const TOKEN: &str = "forge-token-0123456789";

/// A world's variables.
pub type Environment = BTreeMap<String, String>;
type Answer = fn(&Request) -> Response;

#[derive(Clone, Default)]
pub struct GitHttp {
    pub url: String,
    /// Answers every request in place of git, while it is set.
    pub instead: Arc<Mutex<Option<Answer>>>,
}

impl GitHttp {
    /// Serves until the test binary ends, and makes itself the clone's origin.
    pub fn start(world: &World, demands_token: bool) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        world.sh(&format!("git remote set-url origin {}/acme/remote.git", server.url));
        let (env, instead) = (world.env.clone(), server.instead.clone());
        let answer = async move |request: Request| {
            let chosen = *instead.lock().unwrap();
            match chosen {
                Some(answer) => answer(&request),
                None if demands_token && !has_the_token(&request) => StatusCode::UNAUTHORIZED.into_response(),
                None => answer_as_git(env, request).await,
            }
        };
        listener.set_nonblocking(true).unwrap();
        std::thread::spawn(|| {
            tokio::runtime::Runtime::new().unwrap().block_on(async {
                axum::serve(
                    tokio::net::TcpListener::from_std(listener).unwrap(),
                    axum::Router::new().fallback(answer),
                )
                .await
            })
        });
        server
    }
}

fn has_the_token(request: &Request) -> bool {
    let basic =
        request.headers().get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Basic "));
    basic.is_some_and(|basic| {
        base64::prelude::BASE64_STANDARD.decode(basic).unwrap().ends_with(TOKEN.as_bytes())
    })
}

async fn answer_as_git(env: Environment, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let run = move || {
        let header =
            |name: &str| parts.headers.get(name).map_or("", |value| value.to_str().unwrap()).to_owned();
        let (path, query) =
            (parts.uri.path().trim_start_matches("/acme"), parts.uri.query().unwrap_or_default());
        backend(&env, parts.method.as_str(), path, query, header, &body)
    };
    let (status, headers, body) = tokio::task::spawn_blocking(run).await.unwrap();
    let reply = Response::builder().status(status);
    headers
        .into_iter()
        .fold(reply, |reply, (name, value)| reply.header(name, value))
        .body(body.into())
        .unwrap()
}

/// Git's status, headers and body for one request. `path` starts at the world's directory.
pub fn backend(
    env: &Environment,
    method: &str,
    path: &str,
    query: &str,
    header: impl Fn(&str) -> String,
    body: &[u8],
) -> (u16, Vec<(String, String)>, Vec<u8>) {
    let mut cgi = std::process::Command::new(&env["REAL_GIT"]);
    cgi.arg("http-backend").env_clear().envs(env).envs([
        ("GIT_PROJECT_ROOT", &*env["WORLD"]),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "a"),
        ("REQUEST_METHOD", method),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", &header("content-type")),
        ("HTTP_CONTENT_ENCODING", &header("content-encoding")),
        ("GIT_PROTOCOL", &header("git-protocol")),
    ]);
    let output = cgi.stdin(ceiling::memory_file::holding(body).unwrap()).output().unwrap().stdout;
    let (head, body) = output.split_at(memchr::memmem::find(&output, b"\r\n\r\n").unwrap() + 4);
    let (mut status, mut headers) = (200, Vec::new());
    for (name, value) in str::from_utf8(head).unwrap().lines().filter_map(|line| line.split_once(": ")) {
        match name {
            "Status" => status = value[..3].parse().unwrap(),
            "Content-Length" => {}
            _ => headers.push((name.into(), value.into())),
        }
    }
    (status, headers, body.to_vec())
}
