//! Reads the canned answers in `fixtures/stand-in/`, whose README gives their notation.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Map, Value};

pub type Object = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Canned {
    #[serde(default)]
    pub routes: Object,
    objects: Object,
}

/// The blanks that can be filled, and the one fact that a list may depend on.
#[derive(Clone)]
pub struct Scope {
    blanks: BTreeMap<String, String>,
    is_open: bool,
}

impl Canned {
    /// Read when the tests run, so that a change needs no build.
    pub fn load(name: &str) -> Self {
        let path = format!("{}/fixtures/stand-in/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        toml::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap_or_else(|why| panic!("{path}: {why}"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.objects.contains_key(name)
    }

    /// One level of a value: follows a reference, inherits, and fills blanks. Also gives its members' scope.
    pub fn open(&self, value: &Value, scope: &Scope) -> (Value, Scope) {
        let mut scope = scope.clone();
        let opened = match value {
            Value::String(text) => match text.strip_prefix('@') {
                Some(name) => return self.open(self.named(name.trim_end_matches('?')), &scope),
                None => scope.fill(text),
            },
            Value::Array(items) => items.iter().filter(|item| scope.lists(item)).cloned().collect(),
            Value::Object(own) => {
                let mut members = Object::new();
                for (key, member) in self.inherited(own) {
                    match key.strip_prefix('$') {
                        Some(blank) => scope.set(blank, &text_of(&member)),
                        None => _ = members.insert(key, member),
                    }
                }
                members.into()
            }
            other => other.clone(),
        };
        (opened, scope)
    }

    /// Every level of a value.
    pub fn expand(&self, value: &Value, scope: &Scope) -> Value {
        let (opened, scope) = self.open(value, scope);
        match opened {
            Value::Array(items) => items.iter().map(|item| self.expand(item, &scope)).collect(),
            Value::Object(members) => {
                members.into_iter().map(|(key, member)| (key, self.expand(&member, &scope))).collect()
            }
            other => other,
        }
    }

    fn named(&self, name: &str) -> &Value {
        self.objects.get(name).unwrap_or_else(|| panic!("no canned object is called {name}"))
    }

    fn inherited(&self, own: &Object) -> Object {
        let mut members = match own.get("like").and_then(Value::as_str) {
            Some(parent) => self.inherited(self.named(parent).as_object().unwrap()),
            None => Object::new(),
        };
        members.extend(own.clone());
        members.remove("like");
        members
    }
}

impl Scope {
    pub fn new(is_open: bool) -> Self {
        Self { blanks: BTreeMap::new(), is_open }
    }

    pub fn set(&mut self, blank: &str, text: &str) {
        self.blanks.insert(blank.into(), text.into());
    }

    pub fn set_repository(&mut self, id: u64, full_name: &str) {
        let (owner, name) = full_name.rsplit_once('/').unwrap_or_default();
        self.set("repository_id", &id.to_string());
        self.set("owner", owner);
        self.set("name", name);
    }

    fn lists(&self, item: &Value) -> bool {
        let needs_open = item.as_str().is_some_and(|text| text.starts_with('@') && text.ends_with('?'));
        self.is_open || !needs_open
    }

    /// How closely `conditions`, such as `head=topic&state=*`, fit some arguments. `None` if one doesn't hold.
    pub fn fit(&self, conditions: &str, arguments: &Value) -> Option<usize> {
        let score = |condition: &str| {
            let (name, wanted) = condition.split_once('=').unwrap();
            let given = arguments.get(name)?;
            match wanted {
                "*" => (!given.is_null()).then_some(1),
                _ => (self.fill(wanted) == text_of(given)).then_some(2),
            }
        };
        conditions.split_terminator('&').map(score).sum()
    }

    fn fill(&self, text: &str) -> Value {
        static BLANK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[$#]([a-z_]+)").unwrap());
        let filled = BLANK.replace_all(text, |found: &Captures| match self.blanks.get(&found[1]) {
            Some(filling) => filling.clone(),
            None => found[0].to_owned(),
        });
        match text.starts_with('#') {
            true => filled.parse::<u64>().map_or(Value::Null, Value::from),
            false => filled.into_owned().into(),
        }
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
