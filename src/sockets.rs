//! The machine's TCP sockets, as `/proc` lists them.

use std::path::{Path, PathBuf};

pub struct TcpSocket {
    /// Each is an address and a port, in hex.
    pub local: String,
    pub remote: String,
    pub state: String,
    pub uid: u32,
    /// What a descriptor for it links to.
    link: PathBuf,
}

impl TcpSocket {
    /// Those that some process has open.
    pub fn all() -> impl Iterator<Item = Self> {
        let read = |line: &str| {
            let columns: Vec<&str> = line.split_whitespace().collect();
            let &[_, local, remote, state, _, _, _, uid, _, inode, ..] = &*columns else { return None };
            let link = format!("socket:[{inode}]").into();
            (inode != "0").then_some(Self {
                local: local.into(),
                remote: remote.into(),
                state: state.into(),
                uid: uid.parse().ok()?,
                link,
            })
        };
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
            .into_iter()
            .filter_map(|file| std::fs::read_to_string(file).ok());
        tables.flat_map(move |table| table.lines().filter_map(read).collect::<Vec<_>>())
    }

    /// `process` is a directory in `/proc`.
    pub fn is_open_in(&self, process: &Path) -> bool {
        crate::files::entries(&process.join("fd"))
            .any(|descriptor| descriptor.read_link().is_ok_and(|link| link == self.link))
    }
}
