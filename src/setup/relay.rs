//! Carries an agent's connections to the agents' socket, which lies where it can't go.

use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::{fs, io, thread};

use crate::config::SocketPath;
use crate::error::{Context, Result};

pub(super) fn listen(path: &Path) -> Result<UnixListener> {
    let _ = fs::remove_file(path);
    let listener =
        SocketPath::new(path).and_then(|path| UnixListener::bind(&path.short)).context(path.display())?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).context(path.display())?;
    Ok(listener)
}

/// A connection that can't be carried is closed, which its caller takes for an authority that is away.
pub(super) fn serve(listener: &UnixListener, socket: &Path) {
    for near in listener.incoming().flatten() {
        let _ = SocketPath::new(socket).and_then(|socket| {
            let far = UnixStream::connect(&socket.short)?;
            carry(near.try_clone()?, far.try_clone()?)?;
            carry(far, near)
        });
    }
}

fn carry(mut from: UnixStream, mut to: UnixStream) -> io::Result<()> {
    // A write to a peer that has gone must not raise SIGPIPE, which `splice` in `io::copy` would.
    let copy = move || {
        let mut buffer = vec![0; 128 << 10];
        while let Ok(count @ 1..) = io::Read::read(&mut from, &mut buffer) {
            if io::Write::write_all(&mut to, buffer.get(..count).unwrap_or_default()).is_err() {
                return from.shutdown(Shutdown::Both);
            }
        }
        to.shutdown(Shutdown::Write)
    };
    thread::Builder::new().spawn(copy).map(drop)
}
