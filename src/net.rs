//! What both sides need of a network: hosts' names, and what it takes to send a secret.

use std::net::IpAddr;

use url::{Host, Url};

use crate::error::{Code, Context, Result};

/// rustls's cryptography. It is also made the default, so call this before the first connection.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but aws-lc runs code before every shim's `main`"
)]
pub fn cryptography() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    let provider = rustls::crypto::ring::default_provider();
    // It fails only if that has been done already.
    let _ = provider.clone().install_default();
    provider.into()
}

/// A URL that a key or a token may be sent to: HTTPS, or HTTP on loopback.
pub fn url_for_secrets(text: &str) -> Result<Url> {
    let shown = crate::text::without_credentials(text);
    let url = Url::parse(text.trim()).or_code(Code::Invalid, &shown)?;
    let refused = |why: &str| Err(Code::Invalid.because(format_args!("{shown}: {why}")));
    let on_loopback = || match url.host() {
        Some(Host::Domain(name)) if name != "localhost" => false,
        _ => url.socket_addrs(|| None).is_ok_and(|all| all.iter().all(|address| address.ip().is_loopback())),
    };
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            refused("a credential doesn't belong in this URL")
        }
        _ if url.query().or(url.fragment()).is_some() => refused("this URL takes no query"),
        "https" => Ok(url),
        "http" if on_loopback() => Ok(url),
        _ => refused("a secret goes in clear only to loopback, so use https"),
    }
}

pub fn without_brackets(name: &str) -> &str {
    name.trim_start_matches('[').trim_end_matches(']')
}

/// The name has no brackets.
pub fn split_port(authority: &str) -> (&str, Option<u16>) {
    if authority.parse::<IpAddr>().is_err()
        && let Some((name, port)) = authority.rsplit_once(':')
        && let Ok(port) = port.parse()
    {
        return (without_brackets(name), Some(port));
    }
    (without_brackets(authority), None)
}

pub fn is_loopback(name: &str) -> bool {
    name == "localhost" || without_brackets(name).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
