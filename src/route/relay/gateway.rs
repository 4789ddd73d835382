//! Sends a tool's request on to the authority's gateway, with the agent's key.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use url::Url;

use super::message::{CREDENTIALS, Request, end_to_end, refusal, remove};
use crate::client::Address;
use crate::config::SocketPath;
use crate::error::{Context, Result};
use crate::route::names::{LONGEST_SOCKET, PROBE, PROBE_ANSWER};
use crate::secret::Secret;
use crate::wire::CALL_HEADER;
use crate::wire::{BASE_HEADER, GATEWAY, VERSION, VERSION_HEADER};

/// The authority closes a connection that has been idle for 30 s.
const LONGEST_IDLE: Duration = Duration::from_secs(20);

pub struct Gateway {
    client: reqwest::Client,
    origin: String,
    key: Secret,
    /// Its short name lasts as long as it does.
    _socket: Option<SocketPath>,
}

/// What the relay has worked out about a request for a forge.
pub struct ForForge<'a> {
    pub host: &'a str,
    /// The path and the query.
    pub target: &'a str,
    /// What the client calls `https://HOST`, if it doesn't use the real URL.
    pub base: Option<String>,
    pub tag: Option<String>,
}

impl Gateway {
    pub fn at(server: &Address, key: &Secret) -> Result<Self> {
        crate::net::cryptography();
        let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let builder = builder.connect_timeout(Duration::from_secs(10)).pool_idle_timeout(LONGEST_IDLE);
        let mut socket = None;
        let (builder, origin) = match server {
            Address::Socket(path) => {
                // A short name needs /proc.
                if path.as_os_str().len() > LONGEST_SOCKET {
                    socket = Some(SocketPath::new(path).context(path.display())?);
                }
                let path = socket.as_ref().map_or(path, |socket| &socket.short);
                (builder.unix_socket(path.clone()).tls_certs_only([]), "http://localhost")
            }
            Address::Url { url, roots: Some(pem) } => {
                let roots = reqwest::Certificate::from_pem_bundle(pem.as_bytes());
                (builder.tls_certs_only(roots.context("the authority's certificates")?), &**url)
            }
            Address::Url { url, .. } if url.starts_with("http:") => (builder.tls_certs_only([]), &**url),
            Address::Url { url, .. } => (builder, &**url),
        };
        let client = builder.build().context("can't set up TLS")?;
        Ok(Self { client, origin: origin.into(), key: key.clone(), _socket: socket })
    }

    /// Both bodies stream.
    pub(super) async fn forward(&self, to: ForForge<'_>, request: Request) -> Response {
        let path = to.target.strip_prefix('/').unwrap_or(to.target);
        if path.starts_with(PROBE) {
            return refusal(StatusCode::NOT_FOUND, PROBE_ANSWER);
        }
        let route = format!("{}{GATEWAY}/{}/", self.origin, to.host);
        let url = Url::parse(&format!("{route}{path}")).ok();
        let Some(url) = url.filter(|url| url.as_str().starts_with(&route)) else {
            return refusal(StatusCode::BAD_REQUEST, "this path leads out of the forge");
        };

        let (parts, body) = request.into_parts();
        let mut headers = end_to_end(parts.headers);
        remove(&mut headers, &CREDENTIALS);
        remove(&mut headers, &[BASE_HEADER, CALL_HEADER]);
        headers.insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
        let mut sending =
            self.client.request(parts.method, url).headers(headers).bearer_auth(self.key.expose());
        if let Some(base) = to.base {
            sending = sending.header(BASE_HEADER, base);
        }
        if let Some(tag) = to.tag {
            sending = sending.header(CALL_HEADER, tag);
        }
        if !body.is_end_stream() {
            sending = sending.body(reqwest::Body::wrap_stream(body.into_data_stream()));
        }
        match sending.send().await {
            Ok(reply) => {
                let (status, headers) = (reply.status(), end_to_end(reply.headers().clone()));
                (status, headers, Body::from_stream(reply.bytes_stream())).into_response()
            }
            Err(cause) => {
                let why = format!("the authority can't be reached: {}", cause.without_url());
                refusal(StatusCode::BAD_GATEWAY, why)
            }
        }
    }
}
