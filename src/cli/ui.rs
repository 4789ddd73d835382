//! `ceiling ui`

use super::{Output, people};
use crate::doors::Gated;
use crate::wire::SignInLink;

/// Print a link that signs you in to the web inbox, once
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    /// Starts no browser: an agent could read the link from its command line.
    pub fn run(self, out: Output) -> Gated<u8> {
        out.show(&people()?.post("/api/sign-in-links", &serde_json::json!({}))?, |link: &SignInLink| {
            format!("Paste this into your browser. It works once, within 5 minutes.\n{}", link.url)
        })
    }
}
