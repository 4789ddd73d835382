//! Chooses what to do with one call of ssh.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use serde_json::json;

use super::arguments::Arguments;
use super::direct;
use super::fetch::fetch;
use super::own::become_own_ssh;
use super::push::push;
use super::remote::{Remote, url_on_relay};
use crate::client::Client;
use crate::endpoint::SshUrl;
use crate::error::Result;
use crate::net::is_loopback;
use crate::repo::Git;
use crate::route::address::RelayAddress;
use crate::route::hosts::forge_behind_ssh;
use crate::route::routes::Routes;
use crate::wire::Forge;

/// ssh's status for a failure of its own.
const FAILED: u8 = 255;

/// `git` is asked for its config, if the host is not a served one.
pub fn stand_in<'a>(
    git: impl FnOnce() -> Git,
    client: impl FnOnce() -> Result<&'a Client>,
    args: &[OsString],
) -> u8 {
    let bridged = Routes::of_this_process().zip(Arguments::read(args)).and_then(|(routes, arguments)| {
        let words = shell_words::split(&arguments.command).unwrap_or_default();
        let user = arguments.destination.rsplit_once('@').map(|(user, _)| user);
        if let [service, path, ..] = words.as_slice() {
            let url = SshUrl { user, name: arguments.host(), port: arguments.port, path };
            if routes.goes_directly(&url) {
                return Some(to_git().and_then(|mut to_git| {
                    direct::over_ssh(routes.relay(), client(), service, &url, &mut to_git)
                }));
            }
        }
        let forge = forge_behind_ssh(routes.forges(), arguments.host(), arguments.port)?;
        Some(bridge(routes.relay(), forge, &arguments.command))
    });
    match bridged {
        Some(bridged) => bridged.map_or_else(failed, |()| 0),
        None => become_own_ssh(git(), args).unwrap_or_else(failed),
    }
}

/// Stands in for `git-receive-pack`, for a repository on this machine.
pub fn receive_pack(args: &[OsString]) -> u8 {
    to_git()
        .and_then(|mut to_git| direct::by_path(args, &mut to_git))
        .map_or_else(failed, Option::unwrap_or_default)
}

fn failed(why: impl std::fmt::Display) -> u8 {
    why.to_string().lines().for_each(|line| eprintln!("ceiling: {}", crate::text::one_line(line)));
    FAILED
}

/// The standard library's own handle holds back what follows the last newline.
fn to_git() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

fn bridge(relay: &RelayAddress, forge: &Forge, command: &str) -> io::Result<()> {
    let mut to_git = to_git()?;
    let from_git = &mut io::stdin().lock();
    let words = shell_words::split(command).unwrap_or_default();
    match *words.iter().map(String::as_str).collect::<Vec<_>>() {
        [service @ "git-upload-pack", path] => {
            let protocol =
                std::env::var("GIT_PROTOCOL").ok().filter(|protocol| protocol.contains("version=2"));
            fetch(
                Remote::new(relay, url_on_relay(relay, forge, path)?, service, protocol),
                from_git,
                &mut to_git,
            )
        }
        [service @ "git-receive-pack", path] => {
            push(Remote::new(relay, url_on_relay(relay, forge, path)?, service, None), from_git, &mut to_git)
        }
        ["git-lfs-authenticate", path, ..] => {
            writeln!(to_git, "{}", json!({"href": lfs_url(relay, forge, path)?, "header": {}}))
        }
        _ => Err(io::Error::other(format!(
            "{} is reached through the gateway, which carries fetches, pushes and LFS, but not `{command}`",
            forge.host_name()
        ))),
    }
}

/// git-lfs uses no proxy for loopback.
fn lfs_url(relay: &RelayAddress, forge: &Forge, path: &str) -> io::Result<String> {
    let mut repository = url_on_relay(relay, forge, path)?;
    if !is_loopback(forge.host_name()) {
        repository = repository.replacen(&relay.url_of(forge.host()), &forge.url, 1);
    }
    Ok(format!("{}.git/info/lfs", repository.trim_end_matches(".git")))
}
