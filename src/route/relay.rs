//! Carries the tools' requests to the gateway. Any local user can reach its port, so it holds no key.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use base64::Engine;
use url::Url;

use super::Listeners;
use crate::client::Address;
use crate::config::SocketPath;
use crate::error::{Context, Result};
use crate::secret;
use crate::wire::{BASE_HEADER, Forge, GATEWAY, VERSION, VERSION_HEADER};

/// A path that the relay answers itself once it has seen a key, for `doctor`.
pub const PROBE: &str = ".ceiling-probe";
pub const PROBE_ANSWER: &str = "this request reached the relay";
const CREDENTIALS: [&str; 3] = ["proxy-authorization", "authorization", "private-token"];
#[rustfmt::skip]
const OF_ONE_HOP: [&str; 9] = [
    "connection", "expect", "host", "keep-alive", "proxy-authorization", "proxy-connection", "te", "transfer-encoding",
    "upgrade",
];

type Reply = Result<Response, (StatusCode, String)>;

pub struct Relay {
    authority: reqwest::Client,
    origin: String,
    hosts: Vec<String>,
    /// Its short name lasts as long as it does.
    _socket: Option<SocketPath>,
}

fn client() -> reqwest::ClientBuilder {
    crate::net::cryptography();
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    builder.connect_timeout(Duration::from_secs(10))
}

impl Relay {
    pub fn to(server: &Address, forges: &[Forge]) -> Result<Self> {
        let builder = client().no_proxy();
        let (builder, origin, socket) = match server {
            Address::Socket(path) => {
                let socket = SocketPath::new(path).context(path.display())?;
                (
                    builder.unix_socket(socket.short.clone()).tls_certs_only([]),
                    "http://localhost",
                    Some(socket),
                )
            }
            Address::Url { url, roots: Some(pem) } => {
                let roots =
                    reqwest::Certificate::from_pem_bundle(pem.trim_start_matches('\u{feff}').as_bytes());
                (builder.tls_certs_only(roots.context("the authority's certificates")?), &**url, None)
            }
            Address::Url { url, .. } if url.starts_with("http:") => {
                (builder.tls_certs_only([]), &**url, None)
            }
            Address::Url { url, .. } => (builder, &**url, None),
        };
        Ok(Self {
            authority: builder.build().context("can't set up TLS")?,
            origin: origin.into(),
            hosts: forges.iter().flat_map(Forge::hosts).collect(),
            _socket: socket,
        })
    }

    /// Returns only if it can't serve.
    pub(crate) fn serve(self, Listeners { port, socket }: Listeners) -> std::io::Result<()> {
        let relay = Arc::new(self);
        port.set_nonblocking(true)?;
        socket.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let port = tokio::net::TcpListener::from_std(port)?.tap_io(|stream| _ = stream.set_nodelay(true));
            let socket = tokio::net::UnixListener::from_std(socket)?;
            let port = axum::serve(port, Router::new().fallback(on_the_port).with_state(relay.clone()));
            let socket = axum::serve(socket, Router::new().fallback(on_the_socket).with_state(relay));
            tokio::try_join!(port.into_future(), socket.into_future()).map(drop)
        })
    }

    fn serves(&self, host: &str) -> bool {
        self.hosts.iter().any(|served| served.eq_ignore_ascii_case(host))
    }

    /// `base` is what the client calls `https://HOST`.
    async fn forward(&self, host: &str, target: &str, base: &str, mut request: Request) -> Reply {
        if !self.serves(host) {
            return Err(refusal(StatusCode::FORBIDDEN, format_args!("this guard routes no forge at {host}")));
        }
        let route = format!("{}{GATEWAY}/{host}/", self.origin);
        let url = Url::parse(&format!("{route}{}", target.strip_prefix('/').unwrap_or(target))).ok();
        let url = url
            .filter(|url| url.as_str().starts_with(&route))
            .ok_or_else(|| refusal(StatusCode::BAD_REQUEST, "this path leads out of the forge"))?;

        let headers = request.headers_mut();
        let key = CREDENTIALS.iter().flat_map(|&name| headers.get_all(name)).find_map(key_in);
        let key =
            key.ok_or_else(|| refusal(StatusCode::UNAUTHORIZED, "the gateway needs the agent's key"))?;
        if target.trim_start_matches('/').starts_with(PROBE) {
            return Err(refusal(StatusCode::NOT_FOUND, PROBE_ANSWER));
        }
        CREDENTIALS.iter().for_each(|&name| _ = headers.remove(name));
        headers.remove(BASE_HEADER);
        headers.insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
        let sending = self.authority.request(request.method().clone(), url).bearer_auth(key);
        pass(sending.header(BASE_HEADER, base), request, "the authority").await
    }
}

/// Takes `http://HOST/PATH`, as a proxy is asked, and `/-/HOST/PATH`.
async fn on_the_port(State(relay): State<Arc<Relay>>, request: Request) -> Reply {
    let (uri, target) = (request.uri().clone(), target_of(&request));
    match (uri.authority(), target.strip_prefix("/-/").and_then(|rest| rest.split_once('/'))) {
        _ if request.method() == Method::CONNECT => {
            Err(refusal(StatusCode::FORBIDDEN, "the relay makes no tunnels"))
        }
        (Some(host), _) => relay.forward(host.as_str(), &target, &format!("http://{host}"), request).await,
        (None, Some((host, rest))) => {
            relay.forward(host, rest, &format!("http://{}/-/{host}", host_of(&request)), request).await
        }
        (None, None) => Err(refusal(StatusCode::NOT_FOUND, "ask the relay for /-/HOST/PATH")),
    }
}

/// gh sends every host's requests here, in clear. Only the agent's user can.
async fn on_the_socket(State(relay): State<Arc<Relay>>, mut request: Request) -> Reply {
    let (host, target) = (host_of(&request), target_of(&request));
    let origin = format!("https://{host}");
    if relay.serves(&host) {
        return relay.forward(&host, &target, &origin, request).await;
    }
    // gh puts a host's token on requests to its subdomains too.
    for name in CREDENTIALS {
        if request.headers().get_all(name).iter().any(|value| key_in(value).is_some()) {
            request.headers_mut().remove(name);
        }
    }
    let direct = client().build().map_err(|cause| refusal(StatusCode::BAD_GATEWAY, cause))?;
    pass(direct.request(request.method().clone(), format!("{origin}{target}")), request, &host).await
}

fn host_of(request: &Request) -> String {
    request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().into()
}

fn target_of(request: &Request) -> String {
    request.uri().path_and_query().map_or("/", |target| target.as_str()).into()
}

/// The agent's key: bare, after any scheme, or as a basic password.
fn key_in(credential: &HeaderValue) -> Option<String> {
    let credential = credential.to_str().ok()?;
    let secret = match credential.split_once(' ').unwrap_or(("", credential)) {
        (scheme, pair) if scheme.eq_ignore_ascii_case("basic") => {
            let pair = base64::engine::general_purpose::STANDARD.decode(pair.trim()).ok()?;
            String::from_utf8(pair).ok()?.split_once(':')?.1.to_owned()
        }
        (_, secret) => secret.trim().to_owned(),
    };
    secret.starts_with(secret::PREFIX).then_some(secret)
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    OF_ONE_HOP.iter().for_each(|&name| _ = headers.remove(name));
    headers
}

/// Both bodies stream.
async fn pass(sending: reqwest::RequestBuilder, request: Request, whom: &str) -> Reply {
    let (parts, body) = request.into_parts();
    let mut sending = sending.headers(end_to_end(parts.headers));
    if !body.is_end_stream() {
        sending = sending.body(reqwest::Body::wrap_stream(body.into_data_stream()));
    }
    let reply = sending.send().await.map_err(|cause| {
        refusal(StatusCode::BAD_GATEWAY, format_args!("{whom} can't be reached: {}", cause.without_url()))
    })?;
    let (status, headers) = (reply.status(), end_to_end(reply.headers().clone()));
    Ok((status, headers, Body::from_stream(reply.bytes_stream())).into_response())
}

/// As plain text, which git shows.
fn refusal(status: StatusCode, why: impl std::fmt::Display) -> (StatusCode, String) {
    (status, format!("ceiling: {why}\n"))
}
