//! Talks to the authority.

mod address;
mod local;
mod unix;

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

pub use address::{Address, failure_note};
pub use local::{LOCK_IS_HELD, is_running, people, start, stop};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use ureq::http::Method;

use crate::error::{Code, Context, Error, Result};
use crate::secret::Secret;
use crate::wire::{MAX_BODY, POLLING_HEADER, STOPPED, VERSION, VERSION_HEADER};

/// How long an authority may take to answer before it counts as unreachable.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Client {
    http: ureq::Agent,
    address: Address,
    credential: Option<Secret>,
    patience: Duration,
    polling: bool,
}

/// An answer whose connection is still open. The authority ties something to it, until it is dropped.
pub struct Lease(BufReader<ureq::BodyReader<'static>>);

impl Lease {
    /// Blocks until the authority goes away. True if it was told to stop, false if it crashed.
    pub fn wait_for_end(self) -> bool {
        self.0.lines().map_while(Result::ok).any(|line| line == STOPPED)
    }
}

impl Client {
    pub fn new(address: Address, credential: Option<Secret>) -> Self {
        // No proxy and no redirect: either could take the credential somewhere else.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let http = match &address {
            Address::Socket(path) => unix::agent(config.build(), path),
            Address::Url { roots, .. } => config.tls_config(address::tls(roots.as_deref())).build().into(),
        };
        Self { http, address, credential, patience: PATIENCE, polling: false }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.address, Address::Url { .. })
    }

    /// For a call that is safe to make twice. A network drops connections, so over one it is tried again, but not
    /// once the authority has had all of its time.
    pub fn retrying<T>(&self, call: impl Fn(&Self) -> Result<T>) -> Result<T> {
        let started = std::time::Instant::now();
        let mut pauses = [50, 250, 1000].into_iter().map(Duration::from_millis).filter(|_| self.is_remote());
        loop {
            match (call(self), pauses.next()) {
                (Err(why), Some(pause))
                    if why.code == Code::Unavailable && started.elapsed() < self.patience / 2 =>
                {
                    std::thread::sleep(pause)
                }
                (settled, _) => return settled,
            }
        }
    }

    /// For following the queue: it waits long enough for `/api/changes`, and counts as no command of a person's.
    pub fn polling(&self) -> Self {
        Self { patience: 4 * PATIENCE, polling: true, ..self.clone() }
    }

    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(self.request(Method::GET, path, Vec::<u8>::new(), false)?)
    }

    pub fn list<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<Vec<T>> {
        self.get(&format!("{path}?{}", serde_urlencoded::to_string(query).context("can't write the query")?))
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(Method::POST, path, body)
    }

    pub fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(self.request(Method::DELETE, path, Vec::<u8>::new(), false)?)
    }

    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
        self.read(self.request(method, path, encode(body)?, false)?)
    }

    /// Posts a line of JSON that any amount of bytes follow.
    pub fn upload<T: DeserializeOwned>(
        &self,
        path: &str,
        first: &impl Serialize,
        rest: impl Read,
    ) -> Result<T> {
        let line = [encode(first)?, b"\n".into()].concat();
        let mut body = line.as_slice().chain(rest);
        self.read(self.request(Method::POST, path, ureq::SendBody::from_reader(&mut body), false)?)
    }

    /// For a call in which the gateway may send a push or run a command.
    pub fn carrying_out(&self) -> Self {
        self.with_patience(Duration::from_hours(1))
    }

    /// Posts, and returns the first line of the answer with the connection that it came on.
    pub fn lease<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<(T, Lease)> {
        let mut lines = BufReader::new(self.request(Method::POST, path, encode(body)?, true)?.into_reader());
        let mut first = String::new();
        lines.read_line(&mut first).map_err(|cause| self.unreachable(cause))?;
        Ok((serde_json::from_str(&first).map_err(|cause| self.unreachable(cause))?, Lease(lines)))
    }

    /// A connection that has left HTTP for another protocol. Only an authority on this machine has any.
    pub fn upgraded(&self, path: &str, header: &str) -> Result<BufReader<UnixStream>> {
        let (Address::Socket(socket), Some(key)) = (&self.address, &self.credential) else {
            return Err(Code::Forbidden.because("an authority on another machine has no key of the person's"));
        };
        let ask = || {
            let mut stream = unix::connect(socket, None)?;
            let own =
                format!("authorization: Bearer {}\r\n{VERSION_HEADER}: {VERSION}\r\n{header}", key.expose());
            stream.write_all(format!("GET {path} HTTP/1.1\r\nhost: localhost\r\nconnection: upgrade\r\nupgrade: git\r\n{own}\r\n\r\n").as_bytes())?;
            let mut reply = BufReader::with_capacity(256 << 10, stream);
            let head: Vec<String> =
                (&mut reply).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            std::io::Result::Ok((head.first().is_some_and(|status| status.contains(" 101 ")), reply))
        };
        match ask().map_err(|cause| self.unreachable(cause))? {
            (true, stream) => Ok(stream),
            (false, body) => {
                Err(serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_reader(body))
                    .unwrap_or_else(|cause| self.unreachable(cause)))
            }
        }
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        body: impl ureq::AsSendBody,
        stays_open: bool,
    ) -> Result<ureq::Body> {
        let base = match &self.address {
            Address::Socket(_) => "http://localhost",
            Address::Url { url, .. } => url,
        };
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{base}{path}"))
            .header(VERSION_HEADER, VERSION)
            .header("content-type", "application/json");
        if self.polling {
            request = request.header(POLLING_HEADER, "1");
        }
        if let Some(credential) = &self.credential {
            request = request.header("authorization", format!("Bearer {}", credential.expose()));
        }
        let patience = Some(self.patience);
        let request = self
            .http
            .configure_request(request.body(body).or_code(Code::Invalid, "can't form the request")?)
            .timeout_resolve(patience.filter(|_| self.is_remote()))
            .timeout_connect(patience)
            .timeout_send_request(patience)
            .timeout_send_body(patience)
            .timeout_recv_response(patience)
            .timeout_recv_body(patience.filter(|_| !stays_open))
            .build();
        let response = self.http.run(request).map_err(|cause| self.unanswered(cause))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        Err(self
            .read(response.into_body())
            .unwrap_or_else(|_| self.unreachable(format_args!("HTTP {status}"))))
    }

    fn read<T: DeserializeOwned>(&self, body: ureq::Body) -> Result<T> {
        let bytes =
            body.into_with_config().limit(1 << 30).read_to_vec().map_err(|cause| self.unreachable(cause))?;
        serde_json::from_slice(&bytes).map_err(|cause| self.unreachable(cause))
    }

    fn unanswered(&self, cause: ureq::Error) -> Error {
        let note = match &self.address {
            Address::Socket(socket) => std::fs::read_to_string(failure_note(socket)).ok(),
            Address::Url { .. } => None,
        };
        match (cause, note.filter(|note| !note.is_empty())) {
            (ureq::Error::Timeout(_), _) => self
                .unreachable(format_args!("it gave no answer in {} s", self.patience.as_secs()))
                .hint("It hangs, or is out of reach. Ordinary commands still work."),
            (_, Some(note)) => self
                .unreachable(format_args!("it did not start: {note}"))
                .hint("Ordinary commands still work. `ceiling serve` tells a person more."),
            (cause, None) => self.unreachable(cause),
        }
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Code::Unavailable
            .because(format_args!("the authority at {} can't be reached: {cause}", self.address))
            .hint("Ordinary commands still work. A person can start it with `ceiling serve`.")
    }
}

fn encode(body: &impl Serialize) -> Result<Vec<u8>> {
    let bytes = serde_json::to_vec(body).context("can't write the request")?;
    if bytes.len() > MAX_BODY {
        return Err(Code::Limit
            .because("the request is past the limit of 4 MiB")
            .hint("Do it in smaller steps."));
    }
    Ok(bytes)
}

/// Text from a person or an agent, as one segment of a URL's path.
pub fn segment(text: &str) -> impl std::fmt::Display {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC)
}
