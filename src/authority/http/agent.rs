//! The agents' routes, and the two that monitors read. None of them can approve, elevate or change a mode.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::Shared;
use super::caller::Bearer;
use super::extract::{Body, Id, Query};
use crate::authority::Authority;
use crate::authority::leases::Lease;
use crate::error::{Context, Result};
use crate::policy::Decision;
use crate::wire::{
    Claim, Errand, Errands, FETCHES, GATEWAY, LfsPush, Outcome, Preview, ProposedAction, RepeatedPush,
    RequestElevation, STOPPED, Signed, Standing, Submitted, Waited,
};

const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Writing now and then finds a peer that vanished without closing, and keeps a proxy from giving up.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub fn routes() -> Router<Arc<Authority>> {
    Router::new()
        .route("/healthz", get(async |State(authority): Shared| authority.health().await.map(|()| "ok\n")))
        .route("/metrics", get(async |State(authority): Shared| authority.metrics().await))
        .route(
            "/api/agent/forges",
            get(async |State(authority): Shared, Bearer(key): Bearer| {
                authority.forges_for(&key).await.map(Json)
            }),
        )
        .route(
            &format!("{GATEWAY}/{{*target}}"),
            any(async |State(authority): Shared, Bearer(key): Bearer, request| {
                authority.visit(&key, request).await
            }),
        )
        .route("/api/agent/status", get(status))
        .route("/api/agent/preview", post(preview))
        .route("/api/agent/elevation-requests", post(request_elevation))
        .route("/api/agent/ask", post(ask))
        .route("/api/agent/actions/{id}", get(wait))
        .route("/api/agent/actions/{id}/outcome", post(report))
        .route("/api/agent/actions/{id}/run", post(run_approved))
        .route("/api/agent/calls/{id}", get(call))
        .route("/api/agent/commands", post(submit_command))
        .route("/api/agent/lfs-pushes", post(submit_lfs_push))
        .route("/api/agent/repeated-pushes", post(repeated_push))
        .route("/api/agent/errands", post(submit_errands))
        .route("/api/agent/signatures", post(sign))
        .route("/api/agent/first-copies", get(first_copies))
        .route(&format!("{FETCHES}/url/{{id}}"), get(fetch_directly))
}

async fn submit_errands(
    State(authority): Shared,
    Bearer(key): Bearer,
    Body(asked): Body<Errands>,
) -> Result<Json<Submitted>> {
    authority.submit_errands(&key, asked).await.map(Json)
}

async fn sign(
    State(authority): Shared,
    Bearer(key): Bearer,
    Body(errand): Body<Errand>,
) -> Result<Json<Signed>> {
    authority.sign(&key, errand).await.map(Json)
}

async fn first_copies(State(authority): Shared, Bearer(key): Bearer) -> Result<Json<Option<u64>>> {
    drop(authority.begin_as(&key).await?);
    crate::threads::blocking(move || Ok(Json(authority.gateway.mirrors.copied_so_far()))).await
}

async fn fetch_directly(
    State(authority): Shared,
    Bearer(key): Bearer,
    Id(id): Id,
    request: Request,
) -> Result<Response> {
    authority.fetch_directly(&key, &format!("url/{id}"), request).await
}

async fn run_approved(State(authority): Shared, Bearer(key): Bearer, Id(id): Id) -> Result<Json<()>> {
    authority.run_approved(&key, &id).await.map(Json)
}

async fn call(State(authority): Shared, Bearer(key): Bearer, Id(id): Id) -> Result<Json<Vec<Submitted>>> {
    authority.call(&key, &id).await.map(Json)
}

async fn submit_command(
    State(authority): Shared,
    Bearer(key): Bearer,
    body: axum::body::Body,
) -> Result<Json<Submitted>> {
    authority.submit_command(&key, body).await.map(Json)
}

async fn submit_lfs_push(
    State(authority): Shared,
    Bearer(key): Bearer,
    Body(push): Body<LfsPush>,
) -> Result<Json<Submitted>> {
    authority.submit_lfs_push(&key, push).await.map(Json)
}

async fn repeated_push(
    State(authority): Shared,
    Bearer(key): Bearer,
    Body(push): Body<RepeatedPush>,
) -> Result<Json<Submitted>> {
    authority.repeated_push(&key, push).await.map(Json)
}

async fn status(State(authority): Shared, Bearer(key): Bearer) -> Result<Json<Standing>> {
    authority.standing(&key).await.map(Json)
}

async fn preview(
    State(authority): Shared,
    Bearer(key): Bearer,
    Body(preview): Body<Preview>,
) -> Result<Json<Vec<Decision>>> {
    authority.preview(&key, preview).await.map(Json)
}

async fn request_elevation(
    State(authority): Shared,
    Bearer(key): Bearer,
    Body(asked): Body<RequestElevation>,
) -> Result<Json<ProposedAction>> {
    authority.request_elevation(&key, asked).await.map(Json)
}

async fn ask(State(authority): Shared, Bearer(key): Bearer, Body(claim): Body<Claim>) -> Result<Response> {
    match authority.ask(&key, claim).await? {
        (answer, Some(lease)) => held_open(&authority, &answer, lease),
        (answer, None) => Ok(Json(answer).into_response()),
    }
}

#[derive(Deserialize)]
struct Patience {
    #[serde(default)]
    millis: u64,
}

async fn wait(
    State(authority): Shared,
    Bearer(key): Bearer,
    Id(id): Id,
    Query(patience): Query<Patience>,
) -> Result<Json<Waited>> {
    authority.wait(&key, &id, Duration::from_millis(patience.millis).min(LONGEST_WAIT)).await.map(Json)
}

async fn report(
    State(authority): Shared,
    Bearer(key): Bearer,
    Id(id): Id,
    Body(outcome): Body<Outcome>,
) -> Result<Json<ProposedAction>> {
    authority.report(&key, &id, outcome).await.map(Json)
}

/// A response of one line of JSON that then stays open. The lease lasts as long as it does.
pub fn held_open(authority: &Authority, answer: &impl Serialize, lease: Lease) -> Result<Response> {
    let first = serde_json::to_string(answer).context("can't write the answer")? + "\n";
    let rest = stream::unfold(Some((lease, authority.stopping.subscribe())), |state| async {
        let (lease, mut stopping) = state?;
        let stopped = tokio::time::timeout(HEARTBEAT, stopping.wait_for(|&stopping| stopping)).await.is_ok();
        Some(if stopped { (format!("{STOPPED}\n"), None) } else { ("\n".into(), Some((lease, stopping))) })
    });
    let lines = stream::iter([first]).chain(rest).map(Ok::<_, Infallible>);
    let headers = [("content-type", "application/x-ndjson"), ("x-accel-buffering", "no")];
    Ok((headers, axum::body::Body::from_stream(lines)).into_response())
}
