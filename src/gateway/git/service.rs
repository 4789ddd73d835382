//! Which of git's services a request is for.

use axum::http::Method;

use super::lfs::Object;
use crate::gateway::lookup::is_a_repository_name;
use crate::gateway::visit::Visit;
use crate::policy::ForgeKind;

#[derive(Clone, Debug)]
pub enum Service {
    /// Any of git's or LFS's reads that passes as it is.
    Fetch,
    Advertise,
    Receive,
    LfsBatch,
    LfsDownload(Object),
    LfsUpload(Object),
    /// Takes or gives up a lock.
    LfsLock,
}

/// The repository and the service that a request names, if it is git's. Whatever else a forge might make of a
/// path goes to the API's tables, where a write waits.
pub fn recognise(visit: &Visit) -> Option<(String, Service)> {
    if !visit.access.upstream.is_main_host(&visit.url) {
        return None;
    }
    let path = visit.url.path().strip_prefix('/')?;
    let (repository, service) = match path.split_once("/info/lfs/") {
        Some((repository, rest)) => (repository, of_lfs(&visit.method, rest, visit.url.query())?),
        None => of_git(&visit.method, path, visit.url.query())?,
    };
    let name = repository.strip_suffix(".git").unwrap_or(repository).to_lowercase();
    // `RepoId` and a forge may each take another `.git` off, and `/-/` starts one of GitLab's pages.
    let is_misleading =
        name.starts_with("api/") || name.ends_with(".git") || name.split('/').any(|part| part == "-");
    // Only GitLab has groups in groups. Elsewhere, a longer path is one of the repository's pages.
    let may_be_nested = matches!(visit.access.upstream.forge.kind, None | Some(ForgeKind::GitLab));
    if !may_be_nested && name.split('/').count() > 2 {
        return None;
    }
    (visit.access.upstream.direct.is_some() || is_a_repository_name(&name) && !is_misleading)
        .then_some((name, service))
}

fn of_git<'a>(method: &Method, path: &'a str, query: Option<&str>) -> Option<(&'a str, Service)> {
    let (end, service) = match (method.as_str(), query) {
        ("GET", Some("service=git-upload-pack")) => ("/info/refs", Service::Fetch),
        ("GET", Some("service=git-receive-pack")) => ("/info/refs", Service::Advertise),
        ("POST", None) if path.ends_with("/git-upload-pack") => ("/git-upload-pack", Service::Fetch),
        ("POST", None) => ("/git-receive-pack", Service::Receive),
        _ => return None,
    };
    Some((path.strip_suffix(end)?, service))
}

fn of_lfs(method: &Method, rest: &str, query: Option<&str>) -> Option<Service> {
    let segments: Vec<&str> = rest.split('/').collect();
    let is_an_id = |id: &str| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    match (method.as_str(), segments.as_slice(), query) {
        ("GET", ["locks"], _) | ("POST", ["locks", "verify"], None) => Some(Service::Fetch),
        ("POST", ["objects", "batch"], None) => Some(Service::LfsBatch),
        ("GET", ["objects", oid, size], None) => Some(Service::LfsDownload(Object::parse(oid, size)?)),
        ("PUT", ["objects", oid, size], None) => Some(Service::LfsUpload(Object::parse(oid, size)?)),
        ("POST", ["locks"], None) => Some(Service::LfsLock),
        ("POST", ["locks", id, "unlock"], None) if is_an_id(id) => Some(Service::LfsLock),
        _ => None,
    }
}
