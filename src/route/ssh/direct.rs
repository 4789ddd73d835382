//! Reaches a repository that has no web URL: one that the gateway gets to with the person's ssh, or by its path.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;

use serde_json::json;

use super::push::push;
use super::remote::Remote;
use crate::client::Client;
use crate::endpoint::SshUrl;
use crate::error::Result;
use crate::process::Launch;
use crate::repo::repository_at;
use crate::route::address::RelayAddress;
use crate::route::routes::Routes;
use crate::wire::{DIRECT_HOST, FETCHES, direct_name};

const BUFFER: usize = 64 << 10;

fn on_the_relay(relay: &RelayAddress, url: &str) -> String {
    format!("{}/{}.git", relay.url_of(DIRECT_HOST), direct_name(url))
}

/// `service` is the command that git gave to ssh.
pub fn over_ssh(
    relay: &RelayAddress,
    client: Result<&Client>,
    service: &str,
    url: &SshUrl,
    to_git: &mut impl Write,
) -> io::Result<()> {
    let url = url.to_string();
    match service {
        "git-upload-pack" => fetch(client.map_err(io::Error::other)?, &url, to_git),
        "git-receive-pack" => push(
            Remote::new(relay, on_the_relay(relay, &url), service, None),
            &mut io::stdin().lock(),
            to_git,
        ),
        "git-lfs-authenticate" => {
            writeln!(to_git, "{}", json!({"href": on_the_relay(relay, &url) + "/info/lfs", "header": {}}))
        }
        _ => {
            Err(io::Error::other(format!("the gateway carries fetches, pushes and LFS, but not `{service}`")))
        }
    }
}

fn fetch(client: &Client, url: &str, to_git: &mut impl Write) -> io::Result<()> {
    let is_version_2 = std::env::var("GIT_PROTOCOL").is_ok_and(|protocol| protocol.contains("version=2"));
    let header = format!("git-protocol: version={}", if is_version_2 { 2 } else { 0 });
    let mut far =
        client.upgraded(&format!("{FETCHES}/{}", direct_name(url)), &header).map_err(io::Error::other)?;
    let mut to_far = far.get_ref().try_clone()?;
    std::thread::spawn(move || {
        pass_on(&mut io::stdin().lock(), &mut to_far).and_then(|()| to_far.shutdown(Shutdown::Write))
    });
    pass_on(&mut far, to_git)
}

/// Given the types, the standard library would use `splice`, which locks git out of its pipe while it waits.
fn pass_on(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<()> {
    io::copy(&mut io::BufReader::with_capacity(BUFFER, from), to).map(drop)
}

/// Stands in for `git-receive-pack`, for a repository on this machine. Returns `None` once the push has gone.
pub fn by_path(args: &[OsString], to_git: &mut impl Write) -> io::Result<Option<u8>> {
    let path = args.first().and_then(|path| Some(repository_at(path.as_ref())?.1.to_str()?.to_owned()));
    match Routes::of_this_process().zip(path).filter(|(routes, path)| routes.carries_path(path)) {
        Some((routes, path)) => {
            let remote =
                Remote::new(routes.relay(), on_the_relay(routes.relay(), &path), "git-receive-pack", None);
            push(remote, &mut io::stdin().lock(), to_git).map(|()| None)
        }
        None => Ok(Some(Launch::new("git-receive-pack", args).exec())),
    }
}
