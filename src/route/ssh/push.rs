//! `git-receive-pack`: one request with the commands, the push options and the pack.

use std::io::{self, BufRead, Read, Write};

use ureq::SendBody;

use super::packet::Section;
use super::remote::Remote;

pub fn push(mut remote: Remote, from_git: &mut impl BufRead, to_git: &mut impl Write) -> io::Result<()> {
    to_git.write_all(&remote.advertisement()?.bytes())?;
    let commands = Section::read(from_git)?;
    // A shallow repository names its boundary even when it has nothing to send.
    let updates: Vec<String> = commands.lines().filter(|line| !line.starts_with("shallow ")).collect();
    let Some(first) = updates.first() else { return Ok(()) };

    let mut head = commands.bytes();
    let capabilities = first.split_once('\0').map_or("", |(_, capabilities)| capabilities);
    if capabilities.split(' ').any(|capability| capability == "push-options") {
        head.extend(Section::read(from_git)?.bytes());
    }
    // Git closes its end after a pack. With no pack to send, it leaves it open while it waits for the report.
    let mut report: Box<dyn Read> = if updates.iter().all(|update| is_a_deletion(update)) {
        Box::new(remote.post(head)?)
    } else {
        Box::new(remote.post(SendBody::from_reader(&mut head.chain(from_git)))?)
    };
    io::copy(&mut report, to_git).map(drop)
}

fn is_a_deletion(update: &str) -> bool {
    update.split(' ').nth(1).is_some_and(|new| new.bytes().all(|digit| digit == b'0'))
}
