//! Runs the authority: takes the lock, opens the store, listens, and leaves when told to or when idle.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use super::{Authority, Listen, Store, http};
use crate::client::failure_note;
use crate::config::{Home, SocketPath, create_private_dir};
use crate::error::{Code, Context, Error, Result, log};
use crate::threads::lock;

/// An authority that a command started leaves after this long with no guard and nothing done.
const IDLE: Duration = Duration::from_secs(60);
/// How long requests under way get to finish.
const GRACE: Duration = Duration::from_secs(2);
/// SQLite's smallest page.
const SMALLEST_STORE: u64 = 512;

pub struct Options {
    pub home: Home,
    /// Another socket for agents, which any user may connect to.
    pub socket: Option<PathBuf>,
    pub listen: Option<Listen>,
    /// A PostgreSQL URL, in place of the SQLite file in the home.
    pub database: Option<String>,
    pub on_demand: bool,
}

/// Fails with [`Code::Conflict`] if another authority has this home.
#[expect(unsafe_code, reason = "the standard library can't ignore a signal")]
pub fn serve(options: Options) -> Result<()> {
    // SAFETY: no handler is installed. A closed pipe or a file at its size limit is an error to report.
    let _ = unsafe { [libc::SIGPIPE, libc::SIGXFSZ].map(|signal| libc::signal(signal, libc::SIG_IGN)) };
    create_private_dir(&options.home.private())?;
    let held = File::options()
        .create(true)
        .append(true)
        .open(options.home.lock())
        .context("can't open the authority's lock")?;
    held.try_lock().or_code(Code::Conflict, "another authority runs in this home")?;
    // The process id is only for people to read, so a full disk needn't stop the start.
    let _ = held.set_len(0).and_then(|()| writeln!(&held, "{}", std::process::id()));
    // Keeps the same user's other processes out of this one's memory and descriptors.
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)
        .context("prctl")?;
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let raised = rustix::process::Rlimit { current: files.maximum, ..files };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, raised)
        .context("can't raise the limit on open files")?;
    let runtime = tokio::runtime::Runtime::new().context("can't start the runtime")?;
    let note = failure_note(&options.home.agents_socket());
    let ended = runtime.block_on(run(&options));
    if let Err(why) = &ended {
        // Doors read the note. Whoever started this reads its output, which needs no room on a disk.
        let _ = fs::write(note, &why.message);
        if options.on_demand {
            let _ = serde_json::to_writer(std::io::stdout(), why);
            let _ = std::io::stdout().flush();
        }
    }
    // A git that is still fetching must not keep the lock held.
    runtime.shutdown_background();
    ended
}

async fn run(options: &Options) -> Result<()> {
    let home = &options.home;
    let store = open_store(options).await?;
    let authority = Authority::open(store, home, Box::new(chrono::Utc::now)).await?;
    if !options.on_demand {
        authority.reread_config().await?;
    }

    let _ = fs::remove_file(failure_note(&home.agents_socket()));

    authority.end_what_was_being_sent().await?;
    if let Some(url) = options.database.clone() {
        let changed = authority.changed.clone();
        tokio::spawn(async move { Store::follow_announcements(&url, || changed.send_replace(())).await });
    }
    tokio::spawn(authority.clone().keep_house());

    // People come last but one: a command that finds their socket counts on the agents' being there, and
    // whoever waits for `--socket` to appear counts on both.
    let mut servers = JoinSet::new();
    if let Some(listen) = &options.listen {
        let server = authority.listen(listen).await?;
        servers.spawn(async { _ = server.await });
    }
    let agents = |listener| {
        authority.clone().serve_connections(listener, http::agents_socket(&authority), |stream| async {
            Some((stream, ()))
        })
    };
    servers.spawn(agents(bind(&home.agents_socket(), 0o600)?));
    let people = http::people_socket(&authority, options.on_demand);
    servers.spawn(authority.clone().serve_connections(
        bind(&home.people_socket(), 0o600)?,
        people,
        |stream| async {
            let peer = http::Peer::of(&stream);
            Some((stream, peer))
        },
    ));
    if let Some(socket) = &options.socket {
        servers.spawn(agents(bind(socket, 0o666)?));
    }
    servers.spawn(authority.clone().send_notifications());
    tokio::spawn(carry_out_approvals(authority.clone()));

    if !options.on_demand {
        let place =
            authority.url.get().cloned().unwrap_or_else(|| {
                options.socket.clone().unwrap_or(home.agents_socket()).display().to_string()
            });
        let _ = writeln!(std::io::stdout(), "The authority is at {place}");
    }

    let mut terminate = signal(SignalKind::terminate()).context("can't watch for signals")?;
    tokio::select! {
        () = authority.stopped() => {}
        () = until_idle(&authority, options) => {}
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    authority.stopping.send_replace(true);
    let _ = tokio::time::timeout(GRACE, servers.join_all()).await;
    let _ = tokio::time::timeout(GRACE, authority.store.close()).await;
    Ok(())
}

async fn open_store(options: &Options) -> Result<Store> {
    // A command must not start an authority on an empty SQLite store just because the fleet's is down.
    let elsewhere = options.home.private().join("uses-postgres");
    let (place, opened) = match &options.database {
        Some(url) if !url.starts_with("postgres://") && !url.starts_with("postgresql://") => {
            return Err(Code::Invalid.because("--database: expected a postgres:// URL"));
        }
        Some(url) => (crate::text::redact(url).into_owned(), Store::postgres(url).await),
        None if options.on_demand && elsewhere.exists() => {
            return Err(Code::Unavailable.because(
                "this home's store is PostgreSQL, so start it with `ceiling serve --database URL`",
            ));
        }
        None => {
            let path = options.home.private().join("store.db");
            (path.display().to_string(), open_sqlite(&path).await)
        }
    };
    let store = opened.map_err(|why| Error { message: format!("{place}: {why}"), ..why })?;
    match options.database {
        Some(_) => fs::write(&elsewhere, "").context(elsewhere.display())?,
        None => _ = fs::remove_file(&elsewhere),
    }
    Ok(store)
}

/// SQLite takes a file that is empty or gone for a new store, and deletes the write-ahead log beside it.
async fn open_sqlite(path: &Path) -> Result<Store> {
    let size = |path: &Path| fs::metadata(path).ok().map(|file| file.len());
    let is_new = size(path).is_none() && size(&path.with_extension("db-wal")).unwrap_or(0) == 0;
    let is_empty = || size(path).unwrap_or(0) < SMALLEST_STORE;
    if !is_new && is_empty() {
        return Err(Code::Unavailable
            .because("the store is damaged: its file is empty or gone")
            .hint("Restore it. To start afresh, move it and its `-wal` file away."));
    }
    let opened = Store::sqlite(path).await;
    // What a full disk left of a first start must not pass for damage at the next.
    if opened.is_err() && is_new && is_empty() {
        let _ = fs::remove_file(path);
    }
    opened
}

/// Once at the start, and in a fleet whenever another authority may have taken an approval.
async fn carry_out_approvals(authority: std::sync::Arc<Authority>) {
    let mut changed = authority.changed.subscribe();
    loop {
        let _ = authority.carry_out_what_is_due().await.inspect_err(|why| log(why));
        if !authority.store.is_shared() || changed.changed().await.is_err() {
            return;
        }
    }
}

/// Keeps leases renewed. Returns when an on-demand authority has no more reason to run.
async fn until_idle(authority: &Authority, options: &Options) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if let Err(why) = authority.begin().await {
            log(why);
        }
        if !lock(&authority.leases).is_empty() {
            authority.touch();
        }
        if options.on_demand && (lock(&authority.last_used).elapsed() > IDLE || !options.home.lock().exists())
        {
            return;
        }
    }
}

fn bind(path: &Path, mode: u32) -> Result<UnixListener> {
    let listen = || {
        if let Some(dir) = path.parent() {
            fs::create_dir_all(dir)?;
        }
        let socket = SocketPath::new(path)?;
        let left_over = fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket());
        if left_over && std::os::unix::net::UnixStream::connect(&socket.short).is_err() {
            fs::remove_file(path)?;
        }
        let listener = UnixListener::bind(&socket.short)?;
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        std::io::Result::Ok(listener)
    };
    listen().context(format_args!("can't listen on {}", path.display()))
}
