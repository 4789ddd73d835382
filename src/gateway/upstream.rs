//! Sends a request to a forge with its token.

use std::sync::OnceLock;
use std::time::Duration;

use axum::http::{HeaderValue, Method, header};
use reqwest::{RequestBuilder, Response};
use url::Url;

use super::scrub::{Scrubber, basic};
use crate::error::{Code, Context, Error, Result};
use crate::secret::Secret;
use crate::wire::{Credential, Forge};

/// How long a forge may be silent.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// How long a body may take to send.
pub const UPLOAD_PATIENCE: Duration = Duration::from_hours(1);

/// A forge, with the token that one agent's requests get.
#[derive(Clone)]
pub struct Upstream {
    pub forge: Forge,
    pub credential: Credential,
    token: Secret,
}

/// How the forge takes its token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Git,
    Api,
}

/// A request that got no answer.
pub struct Unanswered {
    pub error: Error,
    /// No connection was made, so the forge can't have acted on it.
    pub was_never_sent: bool,
}

impl From<Unanswered> for Error {
    fn from(unanswered: Unanswered) -> Self {
        unanswered.error
    }
}

/// No redirect is followed and no proxy is used, so the token goes to the URL that it is sent to and nowhere else.
fn client() -> Result<&'static reqwest::Client> {
    static CLIENT: OnceLock<Result<reqwest::Client>> = OnceLock::new();
    let build = || {
        crate::net::cryptography();
        let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        builder
            .user_agent("ceiling")
            .connect_timeout(Duration::from_secs(10))
            .build()
            .context("can't set up TLS")
    };
    CLIENT.get_or_init(build).as_ref().map_err(Clone::clone)
}

impl Upstream {
    pub fn new(forge: Forge, credential: Credential, token: Secret) -> Self {
        Self { forge, credential, token }
    }

    /// The URL of `path` on one of the forge's hosts, with `.` and `..` resolved.
    pub(super) fn url(&self, host: &str, path: &str) -> Result<Url> {
        let scheme = self.forge.url.split_once("://").map_or("https", |(scheme, _)| scheme);
        Url::parse(&format!("{scheme}://{host}/{path}")).or_code(Code::Invalid, "the URL")
    }

    /// Whether the token is for this URL's scheme, host and port.
    pub(super) fn owns(&self, url: &Url) -> bool {
        self.forge.hosts().iter().any(|host| self.url(host, "").is_ok_and(|own| own.origin() == url.origin()))
    }

    /// Whether the URL is on the host that serves git and the web pages.
    pub(super) fn is_main_host(&self, url: &Url) -> bool {
        url.origin().ascii_serialization() == self.forge.url
    }

    pub(super) fn scrubber(&self) -> Scrubber {
        Scrubber::of(&self.token)
    }

    pub(super) fn authorization(&self, scheme: Scheme) -> String {
        match scheme {
            Scheme::Git => format!("Basic {}", basic(&self.token)),
            Scheme::Api => format!("Bearer {}", self.token.expose()),
        }
    }

    pub(super) fn request(&self, method: Method, url: Url, scheme: Scheme) -> Result<RequestBuilder> {
        if !self.owns(&url) {
            return Err(Code::Forbidden.because("the gateway sends a forge's token to that forge only"));
        }
        let mut token = HeaderValue::from_str(&self.authorization(scheme)).context("the forge's token")?;
        token.set_sensitive(true);
        Ok(self.anonymous(method, url)?.header(header::AUTHORIZATION, token))
    }

    pub(super) fn anonymous(&self, method: Method, url: Url) -> Result<RequestBuilder> {
        Ok(client()?.request(method, url))
    }

    /// Returns once the reply's head is there.
    pub(super) async fn send(
        &self,
        request: RequestBuilder,
        patience: Duration,
    ) -> Result<Response, Unanswered> {
        match tokio::time::timeout(patience, request.send()).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(cause)) => {
                Err(Unanswered { was_never_sent: cause.is_connect(), error: self.down(cause.without_url()) })
            }
            Err(_) => {
                Err(Unanswered { was_never_sent: false, error: self.down("it gave no answer in time") })
            }
        }
    }

    /// A reply's body, if it has at most `most` bytes.
    pub(super) async fn body_of(&self, mut reply: Response, most: usize) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        loop {
            let next = tokio::time::timeout(PATIENCE, reply.chunk())
                .await
                .map_err(|_| self.down("its reply stalled"))?;
            let Some(chunk) = next.map_err(|cause| self.down(cause.without_url()))? else { return Ok(body) };
            body.extend_from_slice(&chunk);
            if body.len() > most {
                return Err(Code::Limit.because(format_args!("the forge's reply is past {} MiB", most >> 20)));
            }
        }
    }

    /// Where a reply says that a resource has gone, if that is on the same host.
    pub(super) fn moved_to(&self, reply: &Response) -> Option<Url> {
        if !matches!(reply.status().as_u16(), 301 | 302 | 307 | 308) {
            return None;
        }
        let target = reply.url().join(reply.headers().get(header::LOCATION)?.to_str().ok()?).ok()?;
        (target.origin() == reply.url().origin()).then_some(target)
    }

    pub(super) fn down(&self, cause: impl std::fmt::Display) -> Error {
        Code::Unavailable.because(format_args!("the gateway can't reach {}: {cause}", self.forge.url))
    }
}
