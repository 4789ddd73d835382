//! Finds JSON that a forge could read in another way than the gateway does.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;

/// Parsers differ on which of two members wins. Go's ignores letter case, and takes `ſ` for `s` and `K` for `k`.
/// The caller has parsed `json` whole, which bounds its depth.
pub fn has_distinct_names(json: &str) -> bool {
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
