//! The relay's port and socket, and the thread that serves them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;

use axum::serve::Listener;
use hyper_util::client::proxy::matcher::Matcher;
use rustix::process::{DumpableBehavior, Resource, Rlimit};

use super::gateway::Gateway;
use super::onward::Onward;
use super::proxy::Proxy;
use crate::config::SocketPath;
use crate::error::{Context, Result};
use crate::route::address::RelayAddress;
use crate::route::hosts::Host;
use crate::route::names::{LONGEST_SOCKET, SOCKET};

pub struct Listeners {
    port: TcpListener,
    socket: UnixListener,
}

impl Listeners {
    pub fn open(dir: &Path) -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("can't listen on loopback")?;
        let path = dir.join(SOCKET);
        let _ = std::fs::remove_file(&path);
        // A short name needs /proc.
        let socket = if path.as_os_str().len() > LONGEST_SOCKET {
            SocketPath::new(&path).and_then(|path| UnixListener::bind(&path.short))
        } else {
            UnixListener::bind(&path)
        };
        Ok(Self { port, socket: socket.context(path.display())? })
    }

    pub fn port(&self) -> Result<SocketAddr> {
        self.port.local_addr().context("the relay's port")
    }
}

pub struct Relay {
    listeners: Listeners,
    proxy: Arc<Proxy>,
}

impl Relay {
    pub fn new(
        listeners: Listeners,
        address: RelayAddress,
        hosts: Vec<Host>,
        tls: Arc<rustls::ServerConfig>,
        gateway: Gateway,
        persons_proxies: Matcher,
    ) -> Self {
        let proxy = Proxy { address, hosts, tls: tls.into(), gateway, onward: Onward(persons_proxies) };
        Self { listeners, proxy: proxy.into() }
    }

    /// Returns only if it can't serve.
    pub fn serve(self) -> io::Result<()> {
        self.serve_until(std::future::pending::<()>())
    }

    /// Call it on a thread of its own, and after starting any child that must not inherit a higher limit on files.
    pub fn serve_until(self, end: impl Future) -> io::Result<()> {
        prepare_to_serve();
        let Self { listeners: Listeners { port, socket }, proxy } = self;
        port.set_nonblocking(true)?;
        socket.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let served = runtime.block_on(async {
            tokio::spawn(accept_on_port(tokio::net::TcpListener::from_std(port)?, proxy.clone()));
            tokio::spawn(accept_on_socket(tokio::net::UnixListener::from_std(socket)?, proxy));
            end.await;
            Ok(())
        });
        // A name that is still being looked up must not hold up the end.
        runtime.shutdown_background();
        served
    }
}

/// [`Listener::accept`] waits out an error, such as having no descriptor to spare.
async fn accept_on_port(mut port: tokio::net::TcpListener, proxy: Arc<Proxy>) {
    loop {
        let (stream, client) = Listener::accept(&mut port).await;
        let _ = stream.set_nodelay(true);
        tokio::spawn(proxy.clone().serve_port(stream, client));
    }
}

async fn accept_on_socket(mut socket: tokio::net::UnixListener, proxy: Arc<Proxy>) {
    loop {
        let (stream, _) = Listener::accept(&mut socket).await;
        let client = stream.peer_cred().ok().and_then(|client| client.pid());
        tokio::spawn(proxy.clone().serve_socket(stream, client));
    }
}

/// The agent may be this process's user, and must not read the keys in its memory.
pub fn hide_memory() {
    let _ = rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
}

#[expect(unsafe_code, reason = "the standard library has no signal masks")]
fn prepare_to_serve() {
    hide_memory();
    // Every connection of every tool takes two descriptors.
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    // A write to a client that has gone must fail, and not end the process.
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&raw mut signals);
        libc::sigaddset(&raw mut signals, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const signals, std::ptr::null_mut());
    }
}
