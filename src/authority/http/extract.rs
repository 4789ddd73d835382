//! Reads a request's parts. Whatever is wrong with one gets a JSON error that names the field.

use aide::generate::GenContext;
use aide::openapi::Operation;
use aide::{OperationInput, OperationOutput};
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Code, Error, Result};

pub type Shared = axum::extract::State<std::sync::Arc<crate::authority::Authority>>;

/// How long a JSON body may take to arrive.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

/// A JSON body. An empty one reads as `{}`.
pub struct Body<T>(pub T);
pub struct Query<T>(pub T);
/// The `{id}` in the route's path.
pub struct Id(pub String);

#[derive(Deserialize, JsonSchema)]
struct IdInPath {
    /// An agent's or a person's id or name, or an action's id or the start of it.
    id: String,
}

/// No name, id or filter holds a NUL, and PostgreSQL refuses to compare with one.
fn refuse_nul(parts: &Parts) -> Result<()> {
    let has_one = parts.uri.path_and_query().is_some_and(|target| target.as_str().contains("%00"));
    if has_one { Err(Code::Invalid.because("the URL holds a NUL character")) } else { Ok(()) }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let read = tokio::time::timeout(PATIENCE, Bytes::from_request(request, state)).await;
        let bytes = read.map_err(|_| Code::Invalid.because("the body stalled"))?.map_err(|why| match why
            .status()
        {
            StatusCode::PAYLOAD_TOO_LARGE => Code::Limit.because("the body is past the limit of 4 MiB"),
            _ => Code::Invalid.because(why),
        })?;
        crate::wire::parse(if bytes.is_empty() { b"{}" } else { &bytes }).map(Self)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        refuse_nul(parts)?;
        let query = axum::extract::Query::try_from_uri(&parts.uri)
            .map_err(|why| Code::Invalid.because(why.body_text()))?;
        Ok(Self(query.0))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        refuse_nul(parts)?;
        let path = axum::extract::Path::<IdInPath>::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|why| Code::Invalid.because(why.body_text()))?.0.id))
    }
}

impl<T: JsonSchema> OperationInput for Body<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::Json::<T>::operation_input(context, operation);
    }
}

impl<T: JsonSchema> OperationInput for Query<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::extract::Query::<T>::operation_input(context, operation);
    }
}

impl OperationInput for Id {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::extract::Path::<IdInPath>::operation_input(context, operation);
    }
}

impl OperationOutput for Error {
    type Inner = Self;
}
