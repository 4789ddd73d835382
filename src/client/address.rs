//! Where an authority is. A key travels in clear only to a Unix socket or to loopback.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::error::{Code, Context, Result};
use crate::{net, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    Socket(PathBuf),
    /// `roots` is PEM: the only certificates to trust. Without it the system's are.
    Url {
        url: String,
        roots: Option<String>,
    },
}

impl Address {
    /// A socket's path, or a URL. `ca_file` is read now, so that a guard keeps its own copy.
    pub fn parse(text: &str, ca_file: Option<&Path>) -> Result<Self> {
        if !text.contains("://") {
            return Ok(Self::Socket(
                std::path::absolute(text).or_code(Code::Invalid, "the server's address")?,
            ));
        }
        let url = net::url_for_secrets(text)?.as_str().trim_end_matches('/').into();
        Ok(Self::Url { url, roots: ca_file.map(read_roots).transpose()? })
    }
}

/// Where an authority that failed to start leaves the reason, for those who find nobody at `socket`.
pub fn failure_note(socket: &Path) -> PathBuf {
    socket.with_extension("failure")
}

fn read_roots(file: &Path) -> Result<String> {
    let bytes = std::fs::read(file).or_code(Code::BadConfig, file.display())?;
    let pem = text::decode(&bytes).into_owned();
    if certificates(&pem).is_empty() {
        return Err(Code::BadConfig.because(format_args!("{}: no PEM certificate in it", file.display())));
    }
    Ok(pem)
}

fn certificates(pem: &str) -> Vec<ureq::tls::Certificate<'static>> {
    let certificate = |item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    };
    parse_pem(pem.as_bytes()).filter_map(certificate).collect()
}

pub(super) fn tls(roots: Option<&str>) -> TlsConfig {
    net::cryptography();
    TlsConfig::builder()
        .root_certs(
            roots.map_or(RootCerts::PlatformVerifier, |pem| RootCerts::new_with_certs(&certificates(pem))),
        )
        .build()
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Socket(path) => path.display().fmt(f),
            Self::Url { url, .. } => url.fmt(f),
        }
    }
}
