//! A request to a forge's API, and the ways in which a server might read it.

use super::fields::Fields;
use super::path::Path;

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

    pub(super) fn has_content_type(&self, part: &str) -> bool {
        self.header("content-type").any(|value| value.to_ascii_lowercase().contains(part))
    }

    /// Whether the server would find fields in the body that we don't.
    pub(super) fn hides_fields(&self) -> bool {
        if !matches!(self.body, Body::Bytes(_)) {
            return false;
        }
        let is_compressed = self.header("content-encoding").next().is_some();
        is_compressed || self.has_content_type("multipart")
    }

    /// The methods that the server might take the request to have: its own, and each that overrides it.
    pub(super) fn methods(&self, fields: &Fields) -> Methods {
        let in_headers = METHOD_OVERRIDES.iter().flat_map(|name| self.header(name));
        let mut methods = Methods::default();
        for method in in_headers.chain(fields.values("_method")).chain([self.method.as_str()]) {
            let method = method.trim().to_ascii_uppercase();
            match method.as_str() {
                "GET" | "HEAD" => methods.reads = true,
                "OPTIONS" => {}
                _ => methods.writes.push(method),
            }
        }
        methods.writes.sort_unstable();
        methods.writes.dedup();
        methods
    }

    pub fn all_fields(&self) -> Fields {
        let mut fields = Fields::default();
        fields.add_form(Path::normalise(&self.path_and_query).query.as_bytes());
        let fields_make_the_body = self.body == Body::None;
        for (name, value) in &self.fields {
            match value {
                Some(value) => fields.add_encoded(name, value, fields_make_the_body),
                None => fields.add_unread(name),
            }
        }
        match &self.body {
            Body::None => {}
            Body::Unread => fields.add_unread(""),
            Body::Bytes(bytes) => fields.add_body(bytes, self.has_content_type("form")),
        }
        fields
    }
}

#[derive(Default)]
pub(super) struct Methods {
    /// One of them is GET or HEAD.
    pub reads: bool,
    /// Those that may change something, in upper case.
    pub writes: Vec<String>,
}
