//! HTTP by hand, so that a test can send any bytes, stop halfway, or keep a connection open.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

/// Only so that a test fails, and doesn't hang.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Debug)]
pub struct Request {
    pub method: &'static str,
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn new(method: &'static str, path: impl Into<String>, body: impl Into<Vec<u8>>) -> Self {
        Self { method, path: path.into(), headers: Vec::new(), body: body.into() }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new("GET", path, "")
    }

    pub fn post(path: impl Into<String>, body: &Value) -> Self {
        Self::new("POST", path, body.to_string())
    }

    /// Sends all but the last `withheld` bytes.
    pub fn start(&self, url: &str, token: &str, withheld: usize) -> Started {
        let Self { method, path, headers, body } = self;
        let mut bytes = format!("{method} {path} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n").into_bytes();
        for (name, value) in headers {
            write!(bytes, "{name}: {value}\r\n").unwrap();
        }
        write!(bytes, "Content-Length: {}\r\n\r\n", body.len()).unwrap();
        bytes.extend(body);
        let rest = bytes.split_off(bytes.len() - withheld);
        let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(&bytes).unwrap();
        Started { stream, rest }
    }
}

pub struct Started {
    stream: TcpStream,
    rest: Vec<u8>,
}

impl Started {
    #[track_caller]
    pub fn finish(mut self) -> Response {
        self.stream.write_all(&self.rest).unwrap();
        let (mut connection, mut head) = (BufReader::new(self.stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(connection.read_line(&mut head).unwrap(), 0, "the authority hung up");
        }
        let mut body = Vec::new();
        // A server that refuses a body unread may reset the connection after its answer.
        let _ = match head.contains("application/x-ndjson") {
            true => connection.read_until(b'\n', &mut body),
            false => connection.read_to_end(&mut body),
        };
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Response { status, text: String::from_utf8_lossy(&body).into(), _connection: connection }
    }
}

/// Of an answer that stays open, this is the first line, and the connection lasts until it is dropped.
#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub text: String,
    _connection: BufReader<TcpStream>,
}

impl Response {
    /// Null if it isn't JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// The action as which the gateway holds this request or push.
    pub fn held_as(&self) -> Option<String> {
        let (_, told) = self.text.split_once("held for approval")?;
        if let Some(id) = self.json()["id"].as_str() {
            return Some(id.into());
        }
        let (_, id) = self.text.rsplit_once("held for approval: ").unwrap_or(("", told));
        id.lines().next().map(String::from)
    }

    /// Whether the gateway says that the forge took this request or push.
    pub fn went_through(&self) -> bool {
        (200..300).contains(&self.status) && !self.text.contains("ng refs/")
    }
}
