//! Routes that only the people's socket has: starting a guard, approving in a terminal, and stopping the authority.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};

use super::Shared;
use super::extract::{Body, Id};
use crate::authority::{Authority, PersonRow};
use crate::error::{Code, Result};
use crate::wire::{ApproveHere, Attach, ProposedAction};

pub const STOP: &str = "/local/stop";

pub fn routes(on_demand: bool) -> Router<Arc<Authority>> {
    let stop = move |State(authority): Shared, Body(only_on_demand): Body<bool>| async move {
        if only_on_demand && !on_demand {
            return Err(Code::Conflict.because("an authority runs already").hint("`ceiling stop` ends it."));
        }
        authority.stopping.send_replace(true);
        Ok(Json(()))
    };
    Router::new()
        .route("/local/attach", post(attach))
        .route("/local/approvals/{id}/approve", post(approve))
        .route(STOP, post(stop))
}

/// Unlike the API's, it can use the approver's variables and terminal.
async fn approve(
    State(authority): Shared,
    Id(id): Id,
    Body(here): Body<ApproveHere>,
) -> Result<Json<ProposedAction>> {
    authority.reread_config().await?;
    authority.approve(&PersonRow::owner(), &id, here.how, Some(here.approver)).await.map(Json)
}

async fn attach(State(authority): Shared, Body(attach): Body<Attach>) -> Result<Response> {
    if !attach.again {
        authority.reread_config().await?;
    }
    let (agent, lease) = authority.attach(attach).await?;
    super::agent::held_open(&authority, &agent, lease)
}
