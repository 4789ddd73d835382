//! Reads a request, and refuses one that a forge could read in another way.

use crate::policy::ForgeKind;
use std::collections::HashSet;
use std::fmt;

use axum::body::Body;
use axum::http::{HeaderValue, Method, header};
use futures_util::StreamExt;
use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use super::Call;
use crate::classify::forge::api::{self, Fields, Path, Request, Root, sends};
use crate::error::{Code, Context, Error, Result};
use crate::text;
use crate::wire::{Evidence, MAX_BODY};

/// GitHub's own limit on a release's asset.
const MAX_UPLOAD: u64 = 2 << 30;
const MAX_SHOWN: usize = 1 << 20;
/// Parameters that change who asks, or by which method.
const REFUSED: [&str; 7] =
    ["sudo", "token", "access_token", "private_token", "job_token", "bearer_token", "_method"];

pub struct Reading {
    pub forge: ForgeKind,
    pub path: Path,
    pub request: Request,
    pub fields: Fields,
    /// What a GraphQL document calls.
    pub mutations: Vec<Root>,
    /// An upload, on disk, with its digest.
    upload: Option<(tokio::fs::File, String)>,
}

pub fn refused(why: impl fmt::Display) -> Error {
    Code::Forbidden.because(format_args!("the gateway refuses {why}"))
}

impl Reading {
    /// Sets the call's content type to the one by which its body is judged.
    pub async fn of(call: &mut Call, body: Body) -> Result<Self> {
        let query = call.url.query().unwrap_or_default();
        let target = format!("{}?{query}", call.url.path());
        let path = Path::normalise(&target);
        if path.ambiguous || query.contains(';') || call.headers.contains_key(header::CONTENT_ENCODING) {
            return Err(refused("a path with `..`, a query with `;` and a compressed body"));
        }
        let mut forge = dialect(call)?;
        let mut request =
            Request { method: call.method.to_string(), path_and_query: target, ..Request::default() };
        let said = call
            .headers
            .get(header::CONTENT_TYPE)
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default()
            .to_lowercase();
        let (mut upload, mut content_type) = (None, None);
        if is_upload(&call.method, forge, &path) {
            upload = Some(spool(call, body).await?);
            if said.starts_with("multipart/") {
                // Its parts may be parameters, so it is held.
                request.headers.push(("content-type".into(), said));
                request.body = api::Body::Bytes(Vec::new());
            } else if forge != ForgeKind::GitHub {
                content_type = Some("application/octet-stream");
            }
        } else {
            let bytes =
                axum::body::to_bytes(body, MAX_BODY).await.or_code(Code::Limit, "a body is at most 4 MiB")?;
            if bytes.is_empty() {
                // A merge gets a body when it is pinned.
                content_type = (!call.method.is_safe()).then_some("application/json");
            } else {
                let kind = kind_of_body(&call.method, &bytes, &said)?;
                request.headers.push(("content-type".into(), kind.into()));
                (content_type, request.body) = (Some(kind), api::Body::Bytes(bytes.into()));
            }
        }
        if let Some(kind) = content_type {
            call.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
        }
        let fields = request.all_fields();
        if let Some(name) = REFUSED.iter().find(|name| fields.values(name).next().is_some()) {
            return Err(refused(format_args!("the parameter `{name}`")));
        }
        // GitHub Enterprise and GitLab have GraphQL at the same path.
        if path.is_graphql()
            && call.forge.public.kind.is_none()
            && fields.iter().any(|(name, value)| {
                name.ends_with("projectPath") || name == "query" && value.contains("projectPath")
            })
        {
            forge = ForgeKind::GitLab;
        }
        let mut reading = Self { forge, path, request, fields, mutations: Vec::new(), upload };
        if reading.path.is_graphql() {
            reading.mutations = reading.roots(true)?;
        }
        Ok(reading)
    }

    pub fn roots(&self, of_mutations: bool) -> Result<Vec<Root>> {
        let is_plain = |(name, value): (&String, &Value)| match name.as_str() {
            // A name with a dot would be read as a member of another variable.
            "variables" => {
                value.as_object().map_or(value.is_null(), |it| it.keys().all(|key| !key.contains('.')))
            }
            name => ["query", "operationName"].contains(&name),
        };
        let json = self.json().filter(|json| {
            self.path.query.is_empty() && json.as_object().is_some_and(|it| it.iter().all(is_plain))
        });
        let roots =
            json.and_then(|json| api::roots(json.get("query")?.as_str()?, &self.fields, of_mutations));
        roots.ok_or_else(|| {
            refused("GraphQL that isn't one readable `query` and its `variables`, posted as JSON")
        })
    }

    pub fn is_upload(&self) -> bool {
        self.upload.is_some()
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.request.body {
            api::Body::Bytes(bytes) => bytes,
            api::Body::None | api::Body::Unread => &[],
        }
    }

    pub fn json(&self) -> Option<Value> {
        serde_json::from_slice(self.bytes()).ok()
    }

    pub fn digest(&self) -> String {
        self.upload.as_ref().map_or_else(|| sends::digest(self.bytes()), |(_, digest)| digest.clone())
    }

    pub fn evidence(&self) -> Evidence {
        let body = self
            .json()
            .map_or_else(|| String::from_utf8_lossy(self.bytes()).into(), |json| format!("{json:#}"));
        let body = text::redact(&body);
        Evidence {
            diff: text::shorten(&body, MAX_SHOWN).into(),
            diff_cut: body.len() > MAX_SHOWN,
            ..Evidence::default()
        }
    }

    pub fn into_body(self) -> reqwest::Body {
        match self.upload {
            Some((file, _)) => file.into(),
            None => self.bytes().to_vec().into(),
        }
    }
}

/// A forge's web pages take its token too, and no table knows them.
fn dialect(call: &Call) -> Result<ForgeKind> {
    let public = &call.forge.public;
    let segments: Vec<&str> = call.url.path().split('/').skip(1).take(2).collect();
    match (segments.as_slice(), public.kind) {
        _ if call.url.origin().ascii_serialization() != public.url => Ok(ForgeKind::GitHub),
        (["api", "v3" | "uploads" | "graphql"], None | Some(ForgeKind::GitHub)) => Ok(ForgeKind::GitHub),
        (["api", "v4" | "graphql"], None | Some(ForgeKind::GitLab)) => Ok(ForgeKind::GitLab),
        (["api", "v1"], None | Some(ForgeKind::Gitea)) => Ok(ForgeKind::Gitea),
        _ => Err(refused("a path that is neither git's nor the API's")),
    }
}

fn is_upload(method: &Method, forge: ForgeKind, path: &Path) -> bool {
    let below = path.in_repository(forge).map(|(_, below)| below).unwrap_or_default();
    let below: Vec<&str> = below.iter().map(String::as_str).collect();
    matches!(
        (method.as_str(), below.as_slice()),
        ("POST", ["releases" | "issues", _, "assets"] | ["uploads"]) | ("PUT", ["packages", "generic", ..])
    )
}

async fn spool(call: &mut Call, body: Body) -> Result<(tokio::fs::File, String)> {
    const FAILED: &str = "can't keep the upload";
    let mut file = tokio::fs::File::from_std(tempfile::tempfile().context(FAILED)?);
    let (mut chunks, mut hash, mut size) = (body.into_data_stream(), Sha256::new(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.or_code(Code::Invalid, "the upload")?;
        size += chunk.len() as u64;
        if size > MAX_UPLOAD {
            return Err(Code::Limit.because("an upload is at most 2 GiB"));
        }
        hash.update(&chunk);
        file.write_all(&chunk).await.context(FAILED)?;
    }
    file.flush().await.context(FAILED)?;
    file.rewind().await.context(FAILED)?;
    call.headers.insert(header::CONTENT_LENGTH, size.into());
    Ok((file, format!("sha256:{}", hex::encode(hash.finalize()))))
}

fn kind_of_body(method: &Method, bytes: &[u8], said: &str) -> Result<&'static str> {
    const FORM: &str = "application/x-www-form-urlencoded";
    if method.is_safe() {
        return Err(refused("a read with a body"));
    }
    // Parsing it whole first bounds the depth.
    match serde_json::from_slice::<Value>(bytes) {
        Ok(_) if str::from_utf8(bytes).is_ok_and(has_distinct_names) => Ok("application/json"),
        Ok(_) => Err(refused("JSON with a name that is given twice, or that a forge may take for another")),
        Err(_) if said.starts_with(FORM) && !bytes.iter().any(|byte| b"{;".contains(byte)) => Ok(FORM),
        Err(_) => Err(refused("a body that is neither JSON nor a plain form")),
    }
}

/// Parsers differ on which of two members wins. Go's ignores letter case, and takes `ſ` for `s` and `K` for `k`.
fn has_distinct_names(json: &str) -> bool {
    match json.trim_start().bytes().next() {
        Some(b'{') => serde_json::from_str::<Distinct>(json).is_ok(),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(json)
            .is_ok_and(|items| items.iter().all(|item| has_distinct_names(item.get()))),
        _ => true,
    }
}

struct Distinct;

impl<'de> Deserialize<'de> for Distinct {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_map(Self)
    }
}

impl<'de> Visitor<'de> for Distinct {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut names = HashSet::new();
        while let Some((name, value)) = members.next_entry::<String, &RawValue>()? {
            // Below an empty name, a member would be read as its parent's.
            let misleads = name.is_empty() || name.contains(['\u{17f}', '\u{212a}']);
            if misleads || !names.insert(name.to_lowercase()) || !has_distinct_names(value.get()) {
                return Err(A::Error::custom("a misleading name"));
            }
        }
        Ok(self)
    }
}
