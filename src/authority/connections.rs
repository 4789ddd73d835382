//! Serves the connections of one listener. None that stays silent is kept, and no listener can starve another.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::Authority;

/// How long a connection may take to send the head of a request, the first or the next.
const SILENCE: Duration = Duration::from_secs(30);
/// Each listener's share of the descriptors that the process may have open.
const SHARE_OF_DESCRIPTORS: u64 = 4;

impl Authority {
    /// Returns once the authority stops and the requests under way have ended. `greet` makes a connection ready, as
    /// by a TLS handshake, and says what its requests are told of it.
    pub(super) async fn serve_connections<L, Io, About, Greeting>(
        self: Arc<Self>,
        mut listener: L,
        routes: Router,
        greet: impl Fn(L::Io) -> Greeting,
    ) where
        L: Listener,
        Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        About: Clone + Send + Sync + 'static,
        Greeting: Future<Output = Option<(Io, About)>> + Send + 'static,
    {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20);
        let room = Arc::new(Semaphore::new((descriptors / SHARE_OF_DESCRIPTORS) as usize));
        let mut connections = JoinSet::new();
        loop {
            let accepting = async { (room.clone().acquire_owned().await, listener.accept().await.0) };
            let (seat, stream) = tokio::select! {
                accepted = accepting => accepted,
                () = self.stopped() => break,
            };
            let (greeting, routes, stopped) = (greet(stream), routes.clone(), self.stopped());
            connections.spawn(async move {
                if let Ok(Some((stream, about))) = tokio::time::timeout(SILENCE, greeting).await {
                    serve_one(stream, about, routes, stopped).await;
                }
                drop(seat);
            });
            while connections.try_join_next().is_some() {}
        }
        drop(listener);
        connections.join_all().await;
    }
}

async fn serve_one(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    about: impl Clone + Send + Sync + 'static,
    routes: Router,
    stopped: impl Future<Output = ()>,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(about.clone());
        routes.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(SILENCE);
    let mut connection =
        std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
    tokio::select! {
        _ = connection.as_mut() => {}
        () = stopped => {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}
