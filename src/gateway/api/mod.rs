//! A forge's API, REST and GraphQL, judged by the tables that `gh api` uses.

mod effects;
mod json;
mod labels;
mod pages;
mod pin;
mod place;
mod reading;
mod request;
mod send;

pub use pages::{kind_of, refusal, web_page};
pub use request::ReceivedRequest;
pub use send::RequestPlan;
