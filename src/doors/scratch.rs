//! Directories for throwaway repositories, where commits, merges and local pushes are ordinary.

use std::path::{Path, PathBuf};

use super::Guard;
use crate::policy::Push;
use crate::repo::{local_path, repository_at, resolve_links};
use crate::sockets::TcpSocket;

/// Where package managers clone and build: a variable that moves the cache, and where it is otherwise.
const CACHES: &[(&str, &str, &[&str])] = &[
    ("CARGO_HOME", ".cargo", &["git", "registry"]),
    ("npm_config_cache", ".npm", &[""]),
    (
        "XDG_CACHE_HOME",
        ".cache",
        &["pip", "uv", "pypoetry", "pre-commit", "yarn", "pnpm", "composer", "deno", "nix", "helm"],
    ),
    ("XDG_DATA_HOME", ".local/share", &["pnpm/store"]),
    ("GOPATH", "go", &["pkg/mod"]),
    ("GRADLE_USER_HOME", ".gradle", &["caches"]),
    ("BUNDLE_USER_HOME", ".bundle", &["cache"]),
    ("BUN_INSTALL", ".bun", &["install/cache"]),
    ("PUB_CACHE", ".pub-cache", &["git"]),
];

/// The scratch directories, with their links resolved now, so that no later link or variable widens them.
pub(crate) fn roots(home: &Path, listed: &[PathBuf], workspaces: &[PathBuf]) -> Vec<PathBuf> {
    let caches = CACHES.iter().flat_map(|(var, default, parts)| {
        let base = std::env::var_os(var).map_or_else(|| home.join(default), PathBuf::from);
        parts.iter().map(move |part| base.join(part))
    });
    // An agent can leave a cache as a link to anywhere for the next guard to find.
    let is_a_cache = |dir: &PathBuf| {
        !home.starts_with(dir) && !workspaces.iter().any(|workspace| workspace.starts_with(dir))
    };
    let caches = caches
        .filter(|dir| dir.is_absolute() && !dir.components().as_path().is_symlink())
        .map(|dir| resolve_links(&dir));
    let listed =
        listed.iter().map(|dir| dir.strip_prefix("~").map_or_else(|_| dir.clone(), |rest| home.join(rest)));
    listed.map(|dir| resolve_links(&dir)).chain(caches.filter(is_a_cache)).collect()
}

impl Guard {
    pub(crate) fn is_scratch(&self, path: &Path) -> bool {
        let path = resolve_links(path);
        let outside_a_guard = || {
            roots(
                &std::env::home_dir().unwrap_or_default(),
                self.settings().map_or(&[], |settings| &settings.scratch),
                &self.manifest.workspaces,
            )
        };
        let roots =
            self.manifest.scratch.as_ref().unwrap_or_else(|| self.scratch.get_or_init(outside_a_guard));
        // A seal's /tmp is scratch, but not what is mounted into it.
        let is_mounted_in = |root: &PathBuf| {
            let opened = self
                .sealed()
                .into_iter()
                .flat_map(|sealed| sealed.sight.writable.iter().chain(&sealed.sight.readable));
            root == Path::new("/tmp") && opened.into_iter().any(|dir| path.starts_with(dir))
        };
        roots.iter().any(|root| path.starts_with(root) && !is_mounted_in(root))
    }

    /// A repository's refs are what a commit or a push changes, so they decide, wherever its directory is.
    pub(crate) fn is_scratch_repository(&self, common_dir: &Path) -> bool {
        ["", "refs", "refs/heads", "refs/tags"]
            .into_iter()
            .all(|part| self.is_scratch(&common_dir.join(part)))
    }

    /// Whether a push to `url` stays in scratch. A relative path starts at `top`.
    pub(crate) fn is_scratch_push(&self, url: &str, top: &Path, push: &Push) -> bool {
        let stays = |path: PathBuf| {
            self.is_scratch_repository(&repository_at(&path).map_or(path, |(_, common)| common))
        };
        // Elsewhere the agent has the person's credentials, and a port on loopback may be a tunnel to a forge.
        let is_the_agents_server =
            || self.manifest.is_sealed && self.is_scratch(top) && listens_in_the_seal(url);
        push.doubt.is_none() && local_path(url, top).map_or_else(is_the_agents_server, stays)
    }
}

/// Whether `url` is on loopback, at a port that one of the seal's own processes listens on.
fn listens_in_the_seal(url: &str) -> bool {
    const LISTENING: &str = "0A";
    let url = gix_url::parse(url).ok().filter(|url| url.host().is_some_and(crate::net::is_loopback));
    let Some(port) = url.and_then(|url| url.port_or_default()).map(|port| format!(":{port:04X}")) else {
        return false;
    };
    let mut listeners = TcpSocket::all()
        .filter(|socket| socket.state == LISTENING && socket.local.ends_with(&port))
        .peekable();
    listeners.peek().is_some()
        && listeners
            .all(|socket| crate::files::entries("/proc".as_ref()).any(|process| socket.is_open_in(&process)))
}
