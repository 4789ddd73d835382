//! Who is calling.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use tokio::net::UnixStream;

use crate::authority::{Authority, PersonRow};
use crate::error::{Code, Error, Result};
use crate::mark;
use crate::secret::Secret;

/// What the kernel says of the process that connected to the people's socket.
#[derive(Clone, Copy)]
pub struct Peer {
    is_a_person: bool,
}

impl Peer {
    pub fn of(stream: &UnixStream) -> Self {
        let is_a_person = stream.peer_cred().is_ok_and(|peer| {
            let ours = peer.uid() == rustix::process::geteuid().as_raw();
            ours && peer.pid().is_some_and(mark::is_absent_from)
        });
        Self { is_a_person }
    }
}

pub async fn local_owner(
    State(authority): State<Arc<Authority>>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    if !peer.is_a_person || request.headers().contains_key(AUTHORIZATION) {
        return Err(mark::not_a_person());
    }
    authority.touch();
    // Whoever waits for changes, and then lists what waits, has typed nothing.
    if request.uri().path().starts_with("/api/")
        && !request.headers().contains_key(crate::wire::POLLING_HEADER)
    {
        authority.reread_config().await?;
    }
    request.extensions_mut().insert(PersonRow::owner());
    Ok(next.run(request).await)
}

/// On the network, a person is whoever has a person's token, or that of a session in the inbox.
pub async fn person_by_token(
    State(authority): State<Arc<Authority>>,
    Bearer(token): Bearer,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let person = match authority.person_in_session(&token).await? {
        Some(_) if !is_the_inboxs(&request) => {
            return Err(Code::Forbidden.because("a session in the inbox can't do this"));
        }
        Some(person) => person,
        None => authority.person_with(&token).await?,
    };
    // A page that polls is no command, or an agent's edit to the config would take effect by itself.
    if !request.method().is_safe() {
        authority.reread_config().await?;
    }
    request.extensions_mut().insert(person);
    Ok(next.run(request).await)
}

/// A session reads, answers and sets modes. It gets no key, token or link, which would outlast it.
fn is_the_inboxs(request: &Request) -> bool {
    let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str).unwrap_or_default();
    request.method().is_safe()
        || ["/approve", "/deny", "/mode", "/elevation"].iter().any(|end| route.ends_with(end))
}

/// The credential in `Authorization: Bearer …`, not yet checked.
pub struct Bearer(pub Secret);

impl<S: Sync> FromRequestParts<S> for Bearer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' ')) {
            Some((scheme, credential)) if scheme.eq_ignore_ascii_case("bearer") => {
                Ok(Self(Secret::new(credential)))
            }
            _ => Err(Code::Unauthorized.because("no credential: send `Authorization: Bearer …`")),
        }
    }
}
