//! What the authority and its clients say to each other. The same types are the `--json` output.

mod agents;
mod approvals;
mod elevation;
mod errand;
mod evidence;
mod forges;
mod gate;
mod gateway;
mod ids;
mod notify;
mod outcome;
mod reach;
mod site;
mod stop;
mod told;

pub use agents::*;
pub use approvals::*;
pub use elevation::*;
pub use errand::*;
pub use evidence::*;
pub use forges::*;
pub use gate::*;
pub use gateway::*;
pub use ids::*;
pub use outcome::*;

pub use crate::approval::{Basis, Door, Status};
pub use notify::*;
pub use reach::*;
pub use site::*;
pub use stop::*;

/// Sent with every request, so that a guard left over from another version fails closed.
pub const VERSION_HEADER: &str = "ceiling-version";
/// Marks a request that no person has just typed, so that it rereads no config.
pub const POLLING_HEADER: &str = "ceiling-polling";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const MAX_BODY: usize = 4 << 20;
/// The most rows that one page of a list holds.
pub const MAX_PAGE: u32 = 1000;
/// The last line of a held connection when the authority was told to stop, as opposed to crashing.
pub const STOPPED: &str = "stopped";

/// Reads a JSON object that someone else wrote. The error names the field that is wrong.
pub fn parse<T: serde::de::DeserializeOwned>(json: &[u8]) -> crate::error::Result<T> {
    use crate::error::Code::Invalid;
    // Serde would read an array as a struct's fields in order.
    if json.trim_ascii_start().starts_with(b"[") {
        return Err(Invalid.because("expected a JSON object, not an array"));
    }
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|why| Invalid.because(why))?;
    reader.end().map_err(|why| Invalid.because(why))?;
    Ok(value)
}
