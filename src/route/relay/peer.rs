//! Finds the tag of a client that has no way to send one, in the environment of its process.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;

use rustix::process::{Gid, Uid};
use rustix::thread;

use crate::environment::Environment;
use crate::route::tag::{CALL_VAR, is_a_tag};
use crate::sockets::TcpSocket;

pub fn tag_of_process(pid: i32) -> Option<String> {
    as_owner_of(pid, || tag_in(pid))
}

/// The tag of the process whose TCP connection from `client` leads to `relay`.
pub fn tag_of_connection(client: SocketAddr, relay: SocketAddr) -> Option<String> {
    let [from, to] = [client, relay].map(|address| format!(":{:04X}", address.port()));
    let socket =
        TcpSocket::all().find(|socket| socket.local.ends_with(&from) && socket.remote.ends_with(&to))?;
    let processes = fs::read_dir("/proc").ok()?.flatten();
    let of_the_user =
        processes.filter(|process| process.metadata().is_ok_and(|found| found.uid() == socket.uid));
    let mut pids = of_the_user.filter_map(|process| process.file_name().to_str()?.parse().ok());
    pids.find_map(|pid| {
        as_owner_of(pid, || {
            let tag = tag_in(pid)?;
            socket.is_open_in(format!("/proc/{pid}").as_ref()).then_some(tag)
        })
    })
}

fn tag_in(pid: i32) -> Option<String> {
    Environment::of_process(pid).ok()?.text(CALL_VAR).filter(|tag| is_a_tag(tag)).map(String::from)
}

/// In a container, even root may not look into another user's process. A thread of its own becomes that user.
fn as_owner_of<T: Send>(pid: i32, look: impl FnOnce() -> Option<T> + Send) -> Option<T> {
    let process = fs::metadata(format!("/proc/{pid}")).ok()?;
    let (uid, gid) = (Uid::from_raw(process.uid()), Gid::from_raw(process.gid()));
    if uid == rustix::process::geteuid() {
        return look();
    }
    let as_the_owner = || {
        thread::set_thread_res_gid(gid, gid, gid).ok()?;
        thread::set_thread_res_uid(uid, uid, uid).ok()?;
        look()
    };
    std::thread::scope(|threads| threads.spawn(as_the_owner).join()).ok()?
}
