//! One request from an agent's tool, and passing a read on to the forge.

use axum::body::{Body, HttpBody};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use url::Url;

use super::access::Access;
use super::token::Scheme;
use super::upstream::{PATIENCE, UPLOAD_PATIENCE};
use crate::error::{Code, Result};
use crate::wire::{BASE_HEADER, CALL_HEADER, CallTag, GATEWAY};

/// All that is passed on. Nothing else can then change who asks or what is asked, as `Sudo`, `Cookie` and
/// `X-HTTP-Method-Override` would. Without `Accept-Encoding`, the reply can be searched for the token.
#[rustfmt::skip]
const PASSED_ON: &[&str] = &[
    "accept", "content-type", "content-encoding", "user-agent", "git-protocol", "if-match", "if-none-match",
    "if-modified-since", "graphql-features", "time-zone", "x-github-api-version",
];
#[rustfmt::skip]
const NOT_PASSED_BACK: &[&str] = &[
    "connection", "keep-alive", "transfer-encoding", "upgrade", "set-cookie", "www-authenticate", "alt-svc",
];

#[derive(Clone)]
pub struct Visit {
    pub access: Access,
    pub(super) method: Method,
    /// On the forge, with `.` and `..` resolved. This very URL is judged, and sent.
    pub(super) url: Url,
    /// Only those that the forge may get.
    pub(super) headers: HeaderMap,
    pub tag: Option<CallTag>,
    /// What the agent's tool calls the forge's origin, if it can't use the real one.
    base: Option<String>,
}

/// The host in `GATEWAY/HOST/PATH`, in lower case, and the path with its query.
pub fn host_asked_for(uri: &Uri) -> Result<(String, &str)> {
    let target =
        uri.path_and_query().and_then(|target| target.as_str().strip_prefix(GATEWAY)?.strip_prefix('/'));
    match target.and_then(|target| target.split_once('/')) {
        Some((host, path)) => Ok((host.to_lowercase(), path)),
        None => Err(Code::NotFound.because("no such route")),
    }
}

impl Visit {
    pub fn new(access: Access, request: &Parts) -> Result<Self> {
        let (host, path) = host_asked_for(&request.uri)?;
        let last = |name| request.headers.get_all(name).iter().next_back()?.to_str().ok();
        // With two values, the gateway and the forge might each go by another.
        let first = |&name| Some((header::HeaderName::from_static(name), request.headers.get(name)?.clone()));
        Ok(Self {
            method: request.method.clone(),
            url: access.upstream.url(&host, path)?,
            headers: PASSED_ON.iter().filter_map(first).collect(),
            tag: last(CALL_HEADER).and_then(CallTag::parse),
            base: last(BASE_HEADER).map(|base| base.trim_end_matches('/').into()),
            access,
        })
    }

    /// Sends a request that has no effect. With no `scheme` it goes without the token.
    pub(super) async fn read(&self, scheme: Option<Scheme>, body: Body) -> Result<reqwest::Response> {
        let (upstream, method, url) = (&self.access.upstream, self.method.clone(), self.url.clone());
        let request = match scheme {
            Some(scheme) => upstream.request(method, url, scheme)?,
            None => upstream.anonymous(method, url)?,
        };
        let mut request = request.headers(self.headers.clone());
        if body.is_end_stream() {
            return Ok(upstream.send(request, PATIENCE).await?);
        }
        // Not every server takes a request in chunks.
        if let Some(length) = body.size_hint().exact() {
            request = request.header(header::CONTENT_LENGTH, length);
        }
        let body = reqwest::Body::wrap_stream(body.into_data_stream());
        Ok(upstream.send(request.body(body), UPLOAD_PATIENCE).await?)
    }

    /// A link to the forge, as the agent's tool has to spell it to come through the gateway again.
    pub(super) fn link(&self, text: &str) -> String {
        let Some(base) = &self.base else { return text.into() };
        match text.strip_prefix('/') {
            Some(path) if !path.starts_with('/') => format!("{base}/{path}"),
            _ => text.replace(&format!("{}/", self.url.origin().ascii_serialization()), &format!("{base}/")),
        }
    }

    /// A reply with the forge's status and headers.
    pub(super) fn reply(&self, status: StatusCode, headers: &[(String, String)], body: Body) -> Response {
        let mut passed = HeaderMap::new();
        for (name, value) in headers {
            let value =
                if matches!(name.as_str(), "location" | "link") { self.link(value) } else { value.clone() };
            if let (Ok(name), Ok(value)) = (header::HeaderName::try_from(name), HeaderValue::try_from(value))
            {
                passed.append(name, value);
            }
        }
        (status, passed, body).into_response()
    }

    /// The forge's reply as it comes, but for the token. A pack or an LFS object is `verbatim`.
    pub(super) fn stream(&self, reply: reqwest::Response, verbatim: bool) -> Response {
        let (scrubber, status) = (self.access.upstream.scrubber().for_reply(&reply), reply.status());
        let headers = headers_of(&self.access, &reply);
        let chunks = Box::pin(futures_util::stream::try_unfold(reply, async |mut reply| {
            let chunk =
                tokio::time::timeout(PATIENCE, reply.chunk()).await?.map_err(std::io::Error::other)?;
            std::io::Result::Ok(chunk.map(|chunk| (chunk, reply)))
        }));
        let body = if verbatim && status.is_success() {
            Body::from_stream(chunks)
        } else {
            Body::from_stream(scrubber.stream(chunks))
        };
        self.reply(status, &headers, body)
    }
}

/// The headers of a reply that the agent may get, without the token.
pub(super) fn headers_of(access: &Access, reply: &reqwest::Response) -> Vec<(String, String)> {
    let scrubber = access.upstream.scrubber();
    let passed = reply.headers().iter().filter(|(name, _)| !NOT_PASSED_BACK.contains(&name.as_str()));
    passed.map(|(name, value)| (name.to_string(), scrubber.text(value.as_bytes()))).collect()
}
