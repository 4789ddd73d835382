//! Facts about a repository. The real git answers every question, so no ref format or config source is missed.

mod config;
mod destination;
mod evidence;
mod git;
mod history;
mod location;
mod plan;
mod refspec;
mod remote;
mod snapshot;

pub use config::GitConfig;
pub use destination::{Destination, local_path};
pub use evidence::{Range, evidence};
pub use git::{Git, Limits};
pub use history::Ancestry;
pub use location::{Location, repository_at, resolve_links};
pub use plan::{Outlook, plan};
pub use remote::RemoteRefs;
pub use snapshot::Snapshot;
