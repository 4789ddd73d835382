//! The stand-in's HTTP: one request and one reply on each connection.

use std::io::{BufRead, Read, Write};

use base64::Engine;
use serde_json::Value;

use super::graphql::Operation;

#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Received {
    pub(super) fn read(stream: &mut impl BufRead) -> Option<Self> {
        fn line(stream: &mut impl BufRead) -> Option<String> {
            stream.lines().next()?.ok()
        }
        let first = line(stream)?;
        let mut parts = first.split(' ').map(String::from);
        let (method, target) = (parts.next()?, parts.next()?);
        let mut request = Self { method, target, headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = line(stream)?.split_once(':') {
            request.headers.push((name.to_lowercase(), value.trim().into()));
        }
        if let Some(length) = request.header("content-length") {
            stream.take(length.parse().ok()?).read_to_end(&mut request.body).ok()?;
        } else if request.header("transfer-encoding").is_some() {
            while let length @ 1.. = u64::from_str_radix(&line(stream)?, 16).ok()? {
                stream.take(length).read_to_end(&mut request.body).ok()?;
                line(stream)?;
            }
            line(stream)?;
        }
        Some(request)
    }

    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.target.split_once('?').map_or(&self.target, |(path, _)| path)
    }

    /// If it could change something: its mutations' names, or else its method and path.
    pub fn as_write(&self) -> Option<String> {
        if self.is_graphql() {
            let mutations = Operation::of(self)?.mutations();
            let names: Vec<&str> = mutations.iter().map(|(name, _)| name.as_str()).collect();
            return (!names.is_empty()).then(|| names.join(" "));
        }
        // Before a large push, git tries its credentials on a request with no commands.
        let is_probe = self.path().ends_with("/git-receive-pack") && self.body == b"0000";
        let is_fetch = self.path().ends_with("/git-upload-pack");
        let is_read = ["GET", "HEAD"].contains(&&*self.method) || is_fetch || is_probe;
        (!is_read).then(|| format!("{} {}", self.method, self.path()))
    }

    pub(super) fn query(&self) -> &str {
        self.target.split_once('?').map_or("", |(_, query)| query)
    }

    pub(super) fn is_graphql(&self) -> bool {
        self.path().ends_with("/graphql")
    }

    /// The repository, and what follows it, in a request of git's.
    pub(super) fn git_path(&self) -> Option<(&str, &str)> {
        let path = self.path().strip_prefix('/')?;
        ["info/refs", "git-upload-pack", "git-receive-pack"].into_iter().find_map(|below| {
            let repository = path.strip_suffix(below)?.strip_suffix('/')?;
            Some((repository.trim_end_matches(".git"), below))
        })
    }

    pub(super) fn token(&self) -> Option<String> {
        let shown = self.header("authorization").or(self.header("private-token"))?;
        let Some(basic) = shown.strip_prefix("Basic ") else {
            return shown.rsplit(' ').next().map(String::from);
        };
        let pair = String::from_utf8(base64::prelude::BASE64_STANDARD.decode(basic).ok()?).ok()?;
        pair.split_once(':').map(|(_, password)| password.into())
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string().into() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The body is said to be JSON, unless a header says otherwise.
    pub fn write(mut self, stream: &mut impl Write, head_only: bool) -> std::io::Result<()> {
        if !self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            self = self.with("Content-Type", "application/json");
        }
        let mut bytes = format!("HTTP/1.1 {} Stand-in\r\n", self.status).into_bytes();
        for (name, value) in &self.headers {
            write!(bytes, "{name}: {value}\r\n")?;
        }
        write!(bytes, "Content-Length: {}\r\nConnection: close\r\n\r\n", self.body.len())?;
        if !head_only {
            bytes.extend(self.body);
        }
        stream.write_all(&bytes)
    }
}
