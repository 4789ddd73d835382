//! Answers one client's requests: checks that it is in the guard, and chooses where each request goes.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::BoxError;
use axum::body::Body;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::response::Response;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_rustls::TlsAcceptor;

use super::gateway::{ForForge, Gateway};
use super::message::{CREDENTIALS, Request, host_of, refusal, secret_in, target_of};
use super::onward::{Duplex, Onward, Stream, join};
use super::peer;
use crate::route::address::{RelayAddress, split_tag};
use crate::route::hosts::Host;
use crate::route::tag::is_a_tag;
use crate::wire::CALL_HEADER;

/// The first byte that a TLS client sends.
const HANDSHAKE: u8 = 0x16;

/// An error closes the connection with no reply.
type Reply = io::Result<Response>;

pub struct Proxy {
    pub address: RelayAddress,
    pub hosts: Vec<Host>,
    pub tls: TlsAcceptor,
    pub gateway: Gateway,
    pub onward: Onward,
}

async fn serve_http<F>(stream: impl Duplex + 'static, answer: impl Fn(Request) -> F)
where
    F: Future<Output = Reply>,
{
    let service = hyper::service::service_fn(|request: hyper::Request<_>| answer(request.map(Body::new)));
    let mut server = hyper::server::conn::http1::Builder::new();
    server.preserve_header_case(true).auto_date_header(false);
    // A client that hangs up, or doesn't speak HTTP, is no concern of any other.
    let _ = server.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}

/// The last tag that a request has in a header.
fn tag_in(request: &Request) -> Option<String> {
    let values = request.headers().get_all(CALL_HEADER).iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim).rfind(|tag| is_a_tag(tag)).map(String::from)
}

impl Proxy {
    /// Any local user can reach the port.
    pub async fn serve_port(self: Arc<Self>, stream: impl Duplex + 'static, client: SocketAddr) {
        serve_http(stream, |request| self.clone().on_the_port(request, client)).await;
    }

    /// Only the agent's user can reach the socket.
    pub async fn serve_socket(self: Arc<Self>, stream: impl Duplex + 'static, client: Option<i32>) {
        let tag = client.and_then(peer::tag_of_process);
        serve_http(stream, |request| self.on_the_socket(request, tag.clone())).await;
    }

    fn host_named(&self, authority: &str) -> Option<&Host> {
        self.hosts.iter().find(|host| host.authority.eq_ignore_ascii_case(authority))
    }

    fn host_at(&self, name: &str, port: u16) -> Option<&Host> {
        self.hosts.iter().find(|host| host.is_at(name, port))
    }

    async fn on_the_port(self: Arc<Self>, request: Request, client: SocketAddr) -> Reply {
        let url = request.uri().clone();
        let Some(name) = url.host() else { return Ok(self.by_path(request, client).await) };

        let password =
            request.headers().get(header::PROXY_AUTHORIZATION).and_then(secret_in).unwrap_or_default();
        let (credential, tag) = split_tag(&password);
        if !self.address.accepts(credential) {
            let why = "this proxy serves only its own guard, whose HTTPS_PROXY has the password";
            let mut reply = refusal(StatusCode::PROXY_AUTHENTICATION_REQUIRED, why);
            let challenge = HeaderValue::from_static("Basic realm=\"ceiling\"");
            reply.headers_mut().insert(header::PROXY_AUTHENTICATE, challenge);
            return Ok(reply);
        }
        let tag = tag.filter(|tag| is_a_tag(tag)).map(String::from);

        if request.method() == Method::CONNECT {
            return self.connect(request, name, url.port_u16().unwrap_or(443), tag).await;
        }
        let authority = url.authority().map_or("", |authority| authority.as_str());
        if authority == self.address.port.to_string() {
            return Ok(self.by_path(request, client).await);
        }
        let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
        match self.host_at(name, port).or_else(|| self.host_named(authority)) {
            Some(host) => Ok(self.by_real_url(host, request, tag).await),
            // A script that waits for a server to come up must see a failure, and not a reply of ours.
            None => self.onward.pass(&url, request).await.map_err(io::Error::other),
        }
    }

    async fn connect(self: Arc<Self>, request: Request, name: &str, port: u16, tag: Option<String>) -> Reply {
        let near = hyper::upgrade::on(request);
        if let Some(host) = self.host_at(name, port).cloned() {
            tokio::spawn(self.terminate(near, host, tag));
            return Ok(Response::default());
        }
        let url: Uri = format!("{}://{name}:{port}", if port == 80 { "http" } else { "https" })
            .parse()
            .map_err(io::Error::other)?;
        match self.onward.connect(&url).await {
            Ok(far) => {
                tokio::spawn(join(near, far));
                Ok(Response::default())
            }
            Err(cause) => Ok(refusal(StatusCode::BAD_GATEWAY, format!("{name} can't be reached: {cause}"))),
        }
    }

    /// Is the far end of a tunnel to a served host. Node sends plain HTTP through a tunnel too.
    async fn terminate(
        self: Arc<Self>,
        near: OnUpgrade,
        host: Host,
        tag: Option<String>,
    ) -> Result<(), BoxError> {
        let mut near = BufReader::new(TokioIo::new(near.await?));
        let is_tls = near.fill_buf().await?.first() == Some(&HANDSHAKE);
        let stream: Stream = if is_tls { Box::new(self.tls.accept(near).await?) } else { Box::new(near) };
        serve_http(stream, |request| async { Ok(self.by_real_url(&host, request, tag.clone()).await) }).await;
        Ok(())
    }

    /// `tag` is the connection's, which one in a header beats.
    async fn by_real_url(&self, host: &Host, request: Request, tag: Option<String>) -> Response {
        let (target, tag) = (target_of(&request), tag_in(&request).or(tag));
        self.gateway
            .forward(ForForge { host: &host.authority, target: &target, base: None, tag }, request)
            .await
    }

    /// Takes `/-/HOST/PATH`, from a client that takes no proxy.
    async fn by_path(&self, request: Request, client: SocketAddr) -> Response {
        let target = target_of(&request);
        let Some((authority, target)) = target.strip_prefix("/-/").and_then(|rest| rest.split_once('/'))
        else {
            return refusal(StatusCode::NOT_FOUND, "ask the relay for /-/HOST/PATH");
        };
        let credentials = CREDENTIALS.iter().flat_map(|&name| request.headers().get_all(name));
        if !credentials.filter_map(secret_in).any(|secret| self.address.accepts(&secret)) {
            return refusal(StatusCode::UNAUTHORIZED, "the relay needs the secret in $CEILING_GATEWAY_AUTH");
        }
        let Some(host) = self.host_named(authority) else {
            return refusal(StatusCode::FORBIDDEN, format!("this guard routes no forge at {authority}"));
        };
        let mut tag = tag_in(&request);
        if !request.headers().contains_key(CALL_HEADER) {
            let relay = self.address.port;
            tag = tokio::task::spawn_blocking(move || peer::tag_of_connection(client, relay))
                .await
                .ok()
                .flatten();
        }
        let base = Some(self.address.url_of(&host.authority));
        self.gateway.forward(ForForge { host: &host.authority, target, base, tag }, request).await
    }

    /// gh sends every host's requests here, in clear.
    async fn on_the_socket(&self, request: Request, tag: Option<String>) -> Reply {
        let authority = host_of(&request);
        if let Some(host) = self.host_named(authority.trim_end_matches(":443")) {
            return Ok(self.by_real_url(host, request, tag).await);
        }
        let url = format!("https://{authority}{}", target_of(&request)).parse().map_err(io::Error::other)?;
        Ok(self.onward.pass(&url, without_stand_ins(request)).await.unwrap_or_else(|cause| {
            refusal(StatusCode::BAD_GATEWAY, format!("{authority} can't be reached: {cause}"))
        }))
    }
}

/// gh puts a host's token on requests to its subdomains too, which would refuse the stand-in.
fn without_stand_ins(mut request: Request) -> Request {
    let token = request.headers().get(header::AUTHORIZATION).and_then(secret_in);
    if token.is_some_and(|token| token.starts_with(crate::secret::PREFIX)) {
        request.headers_mut().remove(header::AUTHORIZATION);
    }
    request
}
