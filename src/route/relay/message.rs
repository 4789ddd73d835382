//! What the relay reads in a request, takes out of it, and answers when it can't carry it.

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

pub type Request = axum::http::Request<Body>;

/// Where clients put a credential for a forge.
pub const CREDENTIALS: [&str; 4] = ["authorization", "private-token", "job-token", "cookie"];
pub const FOR_THE_PROXY: [&str; 2] = ["proxy-authorization", "proxy-connection"];
const OF_ONE_HOP: [&str; 7] =
    ["connection", "expect", "host", "keep-alive", "te", "transfer-encoding", "upgrade"];

pub fn remove(headers: &mut HeaderMap, names: &[&str]) {
    names.iter().for_each(|&name| _ = headers.remove(name));
}

pub fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    remove(&mut headers, &OF_ONE_HOP);
    remove(&mut headers, &FOR_THE_PROXY);
    headers
}

pub fn host_of(request: &Request) -> String {
    request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().into()
}

pub fn target_of(request: &Request) -> String {
    request.uri().path_and_query().map_or("/", |target| target.as_str()).into()
}

/// The secret in a credential: bare, after any scheme, or as a basic password.
pub fn secret_in(credential: &HeaderValue) -> Option<String> {
    let credential = credential.to_str().ok()?;
    match credential.split_once(' ').unwrap_or(("", credential)) {
        (scheme, pair) if scheme.eq_ignore_ascii_case("basic") => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(pair.trim()).ok()?).ok()?;
            Some(pair.split_once(':')?.1.into())
        }
        (_, secret) => Some(secret.trim().into()),
    }
}

/// As plain text, which git shows.
pub fn refusal(status: StatusCode, why: impl std::fmt::Display) -> Response {
    (status, format!("ceiling: {why}\n")).into_response()
}
