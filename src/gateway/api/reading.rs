//! Reads a request, and refuses one that a forge could read in another way.

use std::fmt::Display;

use serde_json::Value;

use super::json::has_distinct_names;
use crate::classify::forge::api::{self, Fields, Path, Request, Root};
use crate::error::{Code, Error, Result};
use crate::policy::ForgeKind;

pub const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
/// Parameters that change who asks, or by which method.
const REFUSED: [&str; 7] =
    ["sudo", "token", "access_token", "private_token", "job_token", "bearer_token", "_method"];

pub struct Reading {
    pub kind: ForgeKind,
    pub path: Path,
    pub request: Request,
    pub fields: Fields,
    /// What a GraphQL document's mutations call.
    pub mutations: Vec<Root>,
}

pub fn refused(what: impl Display) -> Error {
    Code::Forbidden.because(format_args!("the gateway refuses {what}"))
}

impl Reading {
    /// `is_known` says that a person named the forge's kind, or its host did.
    pub fn of(mut kind: ForgeKind, is_known: bool, request: Request) -> Result<Self> {
        let path = Path::normalise(&request.path_and_query);
        if path.ambiguous || path.query.contains(';') {
            return Err(refused("a path with `..`, or a query with `;`"));
        }
        let fields = request.all_fields();
        // A trigger's token starts one pipeline, as the trigger's owner. It is all that this route takes.
        let is_a_trigger =
            kind == ForgeKind::GitLab && path.segments.ends_with(&["trigger".into(), "pipeline".into()]);
        let mut forbidden = REFUSED.iter().filter(|&&name| name != "token" || !is_a_trigger);
        if let Some(name) = forbidden.find(|name| fields.values(name).next().is_some()) {
            return Err(refused(format_args!("the parameter `{name}`")));
        }
        // GitHub Enterprise and GitLab have GraphQL at the same path.
        if path.is_graphql() && !is_known && is_in_gitlabs_words(&fields) {
            kind = ForgeKind::GitLab;
        }
        let mut reading = Self { kind, path, request, fields, mutations: Vec::new() };
        if reading.path.is_graphql() {
            reading.mutations = reading.roots(true)?;
        }
        Ok(reading)
    }

    /// The fields at the top of a GraphQL document's mutations, or else of its other operations.
    pub fn roots(&self, of_mutations: bool) -> Result<Vec<Root>> {
        let roots = self.document().and_then(|document| api::roots(&document, &self.fields, of_mutations));
        roots.ok_or_else(|| {
            refused("GraphQL that isn't one readable `query` and its `variables`, posted as JSON")
        })
    }

    fn document(&self) -> Option<String> {
        let is_plain = |(name, value): (&String, &Value)| match (name.as_str(), value) {
            ("query" | "operationName", _) | ("variables", Value::Null) => true,
            // A name with a dot would be read as a member of another variable.
            ("variables", Value::Object(variables)) => variables.keys().all(|key| !key.contains('.')),
            _ => false,
        };
        let json = self.json()?;
        if !self.path.query.is_empty() || !json.as_object()?.iter().all(is_plain) {
            return None;
        }
        json.get("query")?.as_str().map(String::from)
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

    /// The arguments of its one mutation, or else its parameters.
    pub fn arguments(&self) -> &Fields {
        match self.mutations.as_slice() {
            [only] => &only.arguments,
            _ => &self.fields,
        }
    }

    /// The path's segments after the repository's name, in lower case.
    pub fn below_the_repository(&self) -> Vec<String> {
        below_the_repository(&self.path, self.kind)
    }
}

pub fn below_the_repository(path: &Path, kind: ForgeKind) -> Vec<String> {
    let below = path.in_repository(kind).map(|(_, below)| below).unwrap_or_default();
    below.iter().map(|segment| segment.to_ascii_lowercase()).collect()
}

fn is_in_gitlabs_words(fields: &Fields) -> bool {
    let mut queries = fields.values("query");
    let has_a_variable = fields.iter().any(|(name, _)| name.ends_with("projectPath"));
    has_a_variable || queries.any(|query| query.contains("projectPath") || query.contains("fullPath"))
}

/// The content type by which a body is judged, and with which it is then sent. `said` is the client's own.
pub fn kind_of_body(bytes: &[u8], said: &str) -> Result<&'static str> {
    if serde_json::from_slice::<Value>(bytes).is_ok() {
        if !str::from_utf8(bytes).is_ok_and(has_distinct_names) {
            return Err(refused(
                "JSON with a name that is given twice, or that a forge may take for another",
            ));
        }
        return Ok(JSON);
    }
    if !said.starts_with(FORM) || bytes.iter().any(|byte| b"{;".contains(byte)) {
        return Err(refused("a body that is neither JSON nor a plain form"));
    }
    Ok(FORM)
}
