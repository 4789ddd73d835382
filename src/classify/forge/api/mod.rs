//! What an HTTP request to a forge's API would do. Reads pass, and a write that no table knows is `forge_admin`.

mod fields;
mod graphql;
mod path;
mod routes;
pub mod sends;

pub use fields::Fields;
pub use graphql::{Root, roots};
pub use path::Path;
pub(super) use routes::push_to;

use crate::policy::{ActionType, Effect, ForgeKind, Tier, Triggers};
use crate::text::shorten;

const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub method: String,
    /// With or without the API's prefix, or a whole URL.
    pub path_and_query: String,
    pub headers: Vec<(String, String)>,
    /// Parameters that the client has yet to encode, named as in `labels[]` or `input[body]`. A value is `None`
    /// if it couldn't be read. They make the body, or go into the query if there is a body already.
    pub fields: Vec<(String, Option<String>)>,
    pub body: Body,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Body {
    #[default]
    None,
    /// JSON or a form.
    Bytes(Vec<u8>),
    /// There is one, and it couldn't be read.
    Unread,
}

impl Request {
    fn header(&self, wanted: &str) -> impl Iterator<Item = &str> {
        let named = self.headers.iter().filter(move |(name, _)| name.trim().eq_ignore_ascii_case(wanted));
        named.map(|(_, value)| value.as_str())
    }

    fn has_content_type(&self, part: &str) -> bool {
        self.header("content-type").any(|value| value.to_ascii_lowercase().contains(part))
    }

    /// The server would find fields in the body that we don't.
    fn hides_fields(&self) -> bool {
        matches!(self.body, Body::Bytes(_))
            && (self.has_content_type("multipart") || self.header("content-encoding").next().is_some())
    }

    /// Each writing method that the server might take the request to have.
    fn writes(&self, fields: &Fields) -> Vec<String> {
        let overrides =
            METHOD_OVERRIDES.iter().flat_map(|name| self.header(name)).chain(fields.values("_method"));
        let mut methods: Vec<String> = overrides
            .chain([self.method.as_str()])
            .map(|method| method.trim().to_ascii_uppercase())
            .collect();
        methods.retain(|method| !matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS"));
        methods.sort_unstable();
        methods.dedup();
        methods
    }
}

/// Whether the request has no effect, whatever the tables say. A GraphQL query is not that plain.
pub fn is_plain_read(request: &Request) -> bool {
    request.writes(&request.all_fields()).is_empty() && !Path::normalise(&request.path_and_query).is_graphql()
}

pub fn classify(forge: ForgeKind, request: &Request, triggers: &Triggers) -> Vec<Effect> {
    let path = Path::normalise(&request.path_and_query);
    let fields = request.all_fields();
    let writes = request.writes(&fields);
    let shown = path.segments.join("/");
    let summary = |method: &str| shorten(&format!("{method} {shown}"), 120).into_owned();
    let mut unclear = path.ambiguous || request.hides_fields();
    let mut effects = Vec::new();
    if path.is_graphql() {
        effects = graphql::classify(forge, request, &fields, !writes.is_empty(), triggers);
    } else {
        for method in &writes {
            match routes::rest(forge, method, &path) {
                Some(route) => effects.extend(route.effects(summary(method), &fields, triggers)),
                None => unclear = true,
            }
        }
    }
    let held_anyway = effects.iter().any(|effect| effect.action_type.tier() == Tier::Ceiling);
    if let Some(method) = writes.first().filter(|_| unclear && !held_anyway) {
        effects.push(Effect::new(ActionType::ForgeAdmin, summary(method)));
    }
    effects.dedup();
    effects
}
