//! Reaches a host that the gateway doesn't serve, as the tool would have: directly, or through the person's proxy.

use std::sync::{Arc, OnceLock};

use axum::BoxError;
use axum::body::Body;
use axum::http::{StatusCode, Uri, header};
use axum::response::Response;
use hyper::upgrade::OnUpgrade;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tower::{ServiceExt, service_fn};

use super::message::{FOR_THE_PROXY, Request, remove, target_of};
use crate::net::without_brackets;

const BUFFER: usize = 64 << 10;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

/// The person's proxies.
pub struct Onward(pub Matcher);

impl Onward {
    /// A connection to the host and port in `url`, whose scheme only chooses the proxy.
    pub async fn connect(&self, url: &Uri) -> Result<Stream, BoxError> {
        match self.0.intercept(url) {
            Some(proxy) => through(&proxy, url.clone()).await,
            None => directly(url.clone()).await,
        }
    }

    /// Sends `request` to `url` as it came, and the reply back. An upgrade, as to a WebSocket, is carried too.
    pub async fn pass(&self, url: &Uri, mut request: Request) -> Result<Response, BoxError> {
        remove(request.headers_mut(), &FOR_THE_PROXY);
        let is_secure = url.scheme_str() == Some("https");
        let stream = match self.0.intercept(url) {
            Some(proxy) if !is_secure && !is_socks(&proxy) => {
                let credential = proxy.basic_auth().map(|value| (header::PROXY_AUTHORIZATION, value.clone()));
                request.headers_mut().extend(credential);
                *request.uri_mut() = url.clone();
                to_proxy(proxy.uri().clone()).await?.into_inner()
            }
            _ => {
                *request.uri_mut() = target_of(&request).parse()?;
                let stream = self.connect(url).await?;
                if is_secure { secured(stream, url).await? } else { stream }
            }
        };

        let mut client = hyper::client::conn::http1::Builder::new();
        let (mut sender, connection) =
            client.preserve_header_case(true).handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection.with_upgrades());
        let near = hyper::upgrade::on(&mut request);
        let mut reply = sender.send_request(request).await?;
        if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
            let far = hyper::upgrade::on(&mut reply);
            tokio::spawn(async { join(near, Box::new(TokioIo::new(far.await?))).await });
        }
        Ok(reply.map(Body::new))
    }
}

/// Copies bytes both ways, once the client has been answered.
pub async fn join(near: OnUpgrade, mut far: Stream) -> Result<(), BoxError> {
    let mut near = TokioIo::new(near.await?);
    tokio::io::copy_bidirectional_with_sizes(&mut near, &mut far, BUFFER, BUFFER).await?;
    Ok(())
}

fn is_socks(proxy: &Intercept) -> bool {
    proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
}

async fn directly(url: Uri) -> Result<Stream, BoxError> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    Ok(Box::new(connector.oneshot(url).await?.into_inner()))
}

async fn to_proxy(proxy: Uri) -> Result<TokioIo<Stream>, BoxError> {
    let stream = match proxy.scheme_str() {
        Some("https") => secured(directly(proxy.clone()).await?, &proxy).await?,
        Some("http") => directly(proxy).await?,
        _ => directly(with_port(&proxy, 1080)?).await?,
    };
    Ok(TokioIo::new(stream))
}

async fn through(proxy: &Intercept, url: Uri) -> Result<Stream, BoxError> {
    let url = with_port(&url, if url.scheme_str() == Some("http") { 80 } else { 443 })?;
    let (address, connector) = (proxy.uri().clone(), service_fn(to_proxy));
    let stream = match proxy.uri().scheme_str().unwrap_or_default() {
        scheme @ ("socks4" | "socks4a") => {
            SocksV4::new(address, connector).local_dns(scheme == "socks4").oneshot(url).await.map_err(said)?
        }
        // Go and most libraries leave the name to the proxy under either scheme.
        "socks5" | "socks5h" => {
            let mut socks = SocksV5::new(address, connector);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            socks.oneshot(url).await.map_err(said)?
        }
        _ => {
            let mut tunnel = Tunnel::new(address, connector);
            if let Some(credential) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credential.clone());
            }
            tunnel.oneshot(url).await?
        }
    };
    Ok(stream.into_inner())
}

fn said(cause: impl std::fmt::Display) -> BoxError {
    cause.to_string().into()
}

fn with_port(url: &Uri, default: u16) -> Result<Uri, BoxError> {
    let (scheme, host) = (url.scheme_str().unwrap_or_default(), url.host().unwrap_or_default());
    Ok(format!("{scheme}://{host}:{}", url.port_u16().unwrap_or(default)).parse()?)
}

/// The system's certificates are read when they are first needed, since there may be none.
async fn secured(stream: Stream, url: &Uri) -> Result<Stream, BoxError> {
    static CONFIG: OnceLock<Result<Arc<rustls::ClientConfig>, rustls::Error>> = OnceLock::new();
    let config =
        CONFIG.get_or_init(|| rustls::ClientConfig::with_platform_verifier().map(Arc::new)).clone()?;
    let name = without_brackets(url.host().unwrap_or_default()).to_owned().try_into()?;
    Ok(Box::new(tokio_rustls::TlsConnector::from(config).connect(name, stream).await?))
}
