//! Tells the API from the rest of a forge's host: its pages, logs and downloads, which never get the token.

use axum::Json;
use axum::body::Body;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::reading::refused;
use crate::error::{Error, Result};
use crate::gateway::visit::Visit;
use crate::policy::ForgeKind;
use crate::wire::Stop;

/// The API that a request is for, if it is for one.
pub fn kind_of(visit: &Visit) -> Option<ForgeKind> {
    let upstream = &visit.access.upstream;
    if !upstream.is_main_host(&visit.url) {
        return Some(ForgeKind::GitHub);
    }
    let start: Vec<&str> = visit.url.path().split('/').skip(1).take(2).collect();
    match (start.as_slice(), upstream.forge.kind) {
        _ if upstream.forge.is_hosted_by_github() => None,
        (["api", "v3" | "uploads" | "graphql"], None | Some(ForgeKind::GitHub)) => Some(ForgeKind::GitHub),
        (["api", "v4" | "graphql"], None | Some(ForgeKind::GitLab)) => Some(ForgeKind::GitLab),
        (["api", "v1"], None | Some(ForgeKind::Gitea)) => Some(ForgeKind::Gitea),
        _ => None,
    }
}

pub async fn web_page(visit: &Visit) -> Result<Response> {
    if visit.method != Method::GET && visit.method != Method::HEAD {
        return Err(refused("a write to a path that is neither git's nor the API's"));
    }
    Ok(visit.stream(visit.read(None, Body::empty()).await?, false))
}

/// gh and glab print `message`.
pub fn refusal(why: &Error) -> Response {
    (why.code.http_status(), Json(json!({"message": Stop::Failed(why.clone()).to_string()}))).into_response()
}
