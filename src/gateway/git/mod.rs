//! Git over HTTP. Clones and fetches stream through. A push is received here, with its LFS objects.

mod incoming;
mod lfs;
mod protocol;
mod push;
mod send;
mod service;
mod smart_http;
mod tunnel;

pub use lfs::{batch as lfs_batch, download as lfs_download, upload as lfs_upload};
pub use protocol::{Command, Commands};
pub use push::{ReceivedPush, repeat_key};
pub use send::PushPlan;
pub use service::{Service, recognise};
pub use smart_http::{advertise, fetch, receive, refusal, result};
pub use tunnel::tunnel;
