//! One repository on a forge, spoken to in git's smart HTTP, through the relay.

use std::io::{self, BufRead, BufReader};

use ureq::http::{Response, header};
use ureq::{AsSendBody, Body, RequestBuilder};
use url::Url;

use super::packet::Section;
use crate::route::address::RelayAddress;
use crate::route::tag::{CALL_VAR, NO_TAG};
use crate::wire::CALL_HEADER;
use crate::wire::Forge;

const MOST_REDIRECTS: usize = 20;
const LONGEST_COMPLAINT: u64 = 16 << 10;

pub struct Remote<'a> {
    http: ureq::Agent,
    relay: &'a RelayAddress,
    /// The repository's URL on the relay.
    url: String,
    service: &'a str,
    /// What git would have had ssh pass on, such as `version=2`.
    protocol: Option<String>,
}

/// The URL on the relay of the repository that is at `path` over SSH.
pub fn url_on_relay(relay: &RelayAddress, forge: &Forge, path: &str) -> io::Result<String> {
    let mut url = Url::parse(&forge.url).map_err(io::Error::other)?;
    url.set_path(path.trim_matches('/'));
    Ok(relay.url_of(forge.host()) + url.path())
}

impl<'a> Remote<'a> {
    pub fn new(relay: &'a RelayAddress, url: String, service: &'a str, protocol: Option<String>) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        // Some forges speak the smart protocol only to a client that calls itself git.
        Self { http: config.user_agent("git/ceiling").build().into(), relay, url, service, protocol }
    }

    fn with_headers<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let tag = std::env::var(CALL_VAR).unwrap_or(NO_TAG.into());
        let request = request.header(header::AUTHORIZATION, self.relay.bearer()).header(CALL_HEADER, tag);
        match &self.protocol {
            Some(protocol) => request.header("git-protocol", protocol),
            None => request,
        }
    }

    /// What the server says first. As in git, a redirect of this request moves the repository for those that follow.
    pub fn advertisement(&mut self) -> io::Result<Section> {
        let suffix = format!("/info/refs?service={}", self.service);
        for _ in 0..MOST_REDIRECTS {
            let request = self.with_headers(self.http.get(format!("{}{suffix}", self.url)));
            let reply = request.call().map_err(unreachable)?;
            let location = reply.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
            if let Some(location) = location.filter(|_| reply.status().is_redirection()) {
                self.url = self.redirected(location, &suffix)?;
                continue;
            }
            let mut body = body_of(reply)?;
            let first = Section::read(&mut body)?;
            let is_a_preamble = first.lines().next().is_some_and(|line| line.starts_with("# service="));
            return if is_a_preamble { Section::read(&mut body) } else { Ok(first) };
        }
        Err(io::Error::other("the forge redirects without end"))
    }

    /// The gateway gives a location on the same forge as a URL on the relay, and leaves any other as it was.
    fn redirected(&self, location: &str, suffix: &str) -> io::Result<String> {
        let prefix = self.relay.url_of("");
        let as_on_the_forge = |url: &str| url.replacen(&prefix, "https://", 1);
        let from =
            Url::parse(&as_on_the_forge(&format!("{}{suffix}", self.url))).map_err(io::Error::other)?;
        let to = from.join(&as_on_the_forge(location)).map_err(io::Error::other)?;
        match to[url::Position::BeforeHost..].strip_suffix(suffix) {
            Some(repository) => Ok(self.relay.url_of(repository)),
            None => Err(io::Error::other(format!("the forge redirects to {to}, which is no repository"))),
        }
    }

    /// Both bodies stream.
    pub fn post(&self, body: impl AsSendBody) -> io::Result<impl BufRead + 'static> {
        let request = self.with_headers(self.http.post(format!("{}/{}", self.url, self.service)));
        let request = request
            .header(header::CONTENT_TYPE, format!("application/x-{}-request", self.service))
            .header(header::ACCEPT, format!("application/x-{}-result", self.service));
        body_of(request.send(body).map_err(unreachable)?)
    }
}

fn unreachable(cause: ureq::Error) -> io::Error {
    io::Error::other(format!("the guard's relay can't be reached: {cause}"))
}

/// A refusal becomes an error, in the gateway's own words.
fn body_of(mut reply: Response<Body>) -> io::Result<impl BufRead + 'static> {
    let status = reply.status();
    if status.is_success() {
        return Ok(BufReader::with_capacity(64 << 10, reply.into_body().into_reader()));
    }
    let is_a_page = reply.body().mime_type() == Some("text/html");
    let text = reply.body_mut().with_config().limit(LONGEST_COMPLAINT).read_to_string().unwrap_or_default();
    let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let said = json.get("message").and_then(|message| message.as_str()).unwrap_or(&text).trim();
    if is_a_page || said.is_empty() {
        return Err(io::Error::other(format!("the forge answered {status}")));
    }
    Err(io::Error::other(said.trim_start_matches("ceiling: ")))
}
