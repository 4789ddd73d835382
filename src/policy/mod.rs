//! What may run, what waits and what is denied. Pure: no I/O and no clock.

mod action;
mod action_type;
mod agent;
mod claim;
mod decide;
mod elevation;
mod forge_kind;
mod mode;
mod permissions;
mod push;
mod reason;
mod repo_id;
mod triggers;

pub use action::{Action, Effect, PullRequest, fact};
pub use action_type::{ActionType, Tier};
pub use agent::{Agent, RuleTarget, Rules};
pub use claim::{Claim, Claims};
pub use decide::{Decision, decide};
pub use elevation::{Elevated, Elevation, MAX_MINUTES, MIN_MINUTES, NOTICE_MINUTES, check_elevation};
pub use forge_kind::ForgeKind;
pub use mode::{Mode, Verdict};
pub use permissions::{Pattern, Permissions};
pub use push::{Change, Policy, Push, PushRequest, RefUpdate};
pub use reason::{AUTOMATIC_MODE, ReasonCode};
pub use repo_id::RepoId;
pub use triggers::{Trigger, Triggers};

pub type Time = chrono::DateTime<chrono::Utc>;

/// Reads a type from JSON or TOML through its `FromStr`, so that every door takes the same spellings.
macro_rules! deserialize_from_str {
    ($name:ty) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use deserialize_from_str;

/// Finds the variant that `text` names, in any letter case and with or without `_` or `-`.
pub(crate) fn variant_named<T: strum::VariantArray + Copy + Into<&'static str>>(
    what: &str,
    text: &str,
) -> Result<T, String> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.trim().bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    T::VARIANTS.iter().copied().find(|&variant| letters(variant.into()).eq(letters(text))).ok_or_else(|| {
        let names: Vec<&str> = T::VARIANTS.iter().map(|&variant| variant.into()).collect();
        format!("`{text}` is no {what}; expected one of {}", names.join(", "))
    })
}
