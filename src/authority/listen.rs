//! Serves the network's routes: over TLS, or in clear on loopback.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::serve::ListenerExt;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use super::{Authority, http};
use crate::error::{Code, Context, Result};
use crate::net;

pub struct Listen {
    pub address: String,
    /// The certificate chain and the private key, as PEM files.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Where people's browsers find it, if not at `address`.
    pub public_url: Option<String>,
}

impl Authority {
    /// Where people's browsers find this authority, with no `/` at the end. One that was not told to listen
    /// starts to now, on a free loopback port.
    pub async fn url(self: &Arc<Self>) -> Result<&str> {
        let on_loopback = Listen { address: "127.0.0.1:0".into(), tls: None, public_url: None };
        let url = self.url.get_or_try_init(|| async { self.bind(&on_loopback).await.map(|(url, _)| url) });
        url.await.map(String::as_str)
    }

    pub(super) async fn listen(self: &Arc<Self>, listen: &Listen) -> Result<JoinHandle<()>> {
        let mut server = None;
        // Binds inside the cell, so that a request that comes at once waits for the URL.
        let bind = async {
            self.bind(listen).await.map(|(url, bound)| {
                server = Some(bound);
                url
            })
        };
        self.url.get_or_try_init(|| bind).await?;
        server.ok_or_else(|| Code::Failed.because("the authority listens already"))
    }

    async fn bind(self: &Arc<Self>, listen: &Listen) -> Result<(String, JoinHandle<()>)> {
        let Listen { address, tls, public_url } = listen;
        let acceptor = tls.as_ref().map(acceptor).transpose()?;
        let wanted: Vec<SocketAddr> = tokio::net::lookup_host(address)
            .await
            .or_code(Code::Invalid, format_args!("--listen {address}"))?
            .collect();
        if acceptor.is_none() && !wanted.iter().all(|address| address.ip().is_loopback()) {
            return Err(Code::Invalid
                .because(format_args!("--listen {address}: keys would cross the network in clear"))
                .hint("Add --tls-cert and --tls-key, or listen on 127.0.0.1 behind a proxy that has TLS."));
        }
        let tcp = TcpListener::bind(&*wanted).await.context(format_args!("can't listen on {address}"))?;
        let own =
            format!("http{}://{}", if tls.is_some() { "s" } else { "" }, tcp.local_addr().context(address)?);
        let url = net::url_for_secrets(public_url.as_deref().unwrap_or(&own))?
            .as_str()
            .trim_end_matches('/')
            .into();

        let (authority, routes) = (self.clone(), http::network(self));
        let tcp = tcp.tap_io(without_delay as fn(&mut TcpStream));
        let server = match acceptor {
            Some(acceptor) => tokio::spawn(authority.serve_connections(tcp, routes, move |stream| {
                let handshake = acceptor.accept(stream);
                async { Some((handshake.await.ok()?, ())) }
            })),
            None => {
                tokio::spawn(authority.serve_connections(tcp, routes, |stream| async { Some((stream, ())) }))
            }
        };
        Ok((url, server))
    }
}

fn without_delay(stream: &mut TcpStream) {
    let _ = stream.set_nodelay(true);
}

fn acceptor((chain, key): &(PathBuf, PathBuf)) -> Result<TlsAcceptor> {
    let certificates = CertificateDer::pem_file_iter(chain)
        .and_then(Iterator::collect)
        .or_code(Code::BadConfig, chain.display())?;
    let private = PrivateKeyDer::from_pem_file(key).or_code(Code::BadConfig, key.display())?;
    let config = rustls::ServerConfig::builder_with_provider(net::cryptography())
        .with_safe_default_protocol_versions();
    let config =
        config.and_then(|config| config.with_no_client_auth().with_single_cert(certificates, private));
    Ok(Arc::new(config.or_code(Code::BadConfig, format_args!("{} and {}", chain.display(), key.display()))?)
        .into())
}
