//! Which listener serves which routes.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::{Json, Router};

use super::{agent, caller, local, people};
use crate::authority::{Authority, inbox};
use crate::error::{Code, Result};
use crate::wire::{MAX_BODY, VERSION, VERSION_HEADER};

/// The private socket: whoever passes the check on the peer is the local owner.
pub fn people_socket(authority: &Arc<Authority>, on_demand: bool) -> Router {
    let routes = people::routes().0.merge(local::routes(on_demand));
    finish(routes.layer(middleware::from_fn_with_state(authority.clone(), caller::local_owner)), authority)
}

/// The agents' socket has no people's route at all, whatever credential comes.
pub fn agents_socket(authority: &Arc<Authority>) -> Router {
    let refuse = || async { Code::Forbidden.because("the agents' socket serves only the agents' routes") };
    finish(agent::routes().route("/{*anything}", axum::routing::any(refuse)), authority)
}

/// `--listen`: the agents' routes by key, the people's by token, the document that describes those, and the inbox.
pub fn network(authority: &Arc<Authority>) -> Router {
    let (people, document) = people::routes();
    let people =
        people.route_layer(middleware::from_fn_with_state(authority.clone(), caller::person_by_token));
    let document = axum::routing::get(|| async { Json(document) });
    let routes =
        people.merge(agent::routes()).merge(inbox::routes(authority)).route("/api/openapi.json", document);
    finish(routes, authority).layer(middleware::from_fn_with_state(authority.clone(), inbox::for_browsers))
}

fn finish(routes: Router<Arc<Authority>>, authority: &Arc<Authority>) -> Router {
    routes
        .fallback(|| async { Code::NotFound.because("no such route") })
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::from_fn(same_version))
        .with_state(authority.clone())
}

/// Two versions may classify differently, so a guard from before an upgrade gets no answers.
async fn same_version(request: Request, next: Next) -> Result<Response> {
    match request.headers().get(VERSION_HEADER).map(|version| version.to_str().unwrap_or_default()) {
        Some(theirs) if theirs != VERSION && request.uri().path() != local::STOP => {
            let refusal = Code::Unavailable
                .because(format_args!(
                    "the authority is ceiling {VERSION}, and this program is ceiling {theirs}"
                ))
                .hint("A person runs `ceiling stop`, and starts or installs the guard again.");
            // A client that is still writing would see a broken pipe, and not the reason.
            let _ = axum::body::to_bytes(request.into_body(), MAX_BODY).await;
            Err(refusal)
        }
        _ => Ok(next.run(request).await),
    }
}
