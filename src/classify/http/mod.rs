//! HTTP clients. A request to a forge's API is judged as `gh api` is, and any other is ordinary.

mod curl;
mod httpie;
mod request;
mod wget;

pub use curl::curl;
pub use httpie::httpie;
pub use wget::wget;
