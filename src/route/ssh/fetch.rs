//! `git-upload-pack`. Git holds one conversation, and the server remembers nothing from one request to the next.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Write};

use super::packet::{Packet, Section};
use super::remote::Remote;

pub fn fetch(mut remote: Remote, from_git: &mut impl BufRead, to_git: &mut impl Write) -> io::Result<()> {
    let advertisement = remote.advertisement()?;
    to_git.write_all(&advertisement.bytes())?;
    if advertisement.lines().next().as_deref() == Some("version 2") {
        version_2(&remote, from_git, to_git)
    } else {
        version_0(&remote, from_git, to_git)
    }
}

/// Each command stands by itself.
fn version_2(remote: &Remote, from_git: &mut impl BufRead, to_git: &mut impl Write) -> io::Result<()> {
    loop {
        let command = Section::read(from_git)?;
        if command.is_empty() {
            return Ok(());
        }
        io::copy(&mut remote.post(command.bytes())?, to_git)?;
    }
}

/// Git says what it wants, and then what it has, in rounds. Each request repeats the wants and what is common so far.
fn version_0(remote: &Remote, from_git: &mut impl BufRead, to_git: &mut impl Write) -> io::Result<()> {
    let wants = Section::read(from_git)?;
    if wants.is_empty() {
        return Ok(());
    }
    // The server starts every reply to a shallow fetch with the new boundary, which git expects once.
    let deepens = wants.lines().any(|line| line.starts_with("deepen"));
    if deepens {
        to_git.write_all(&Section::read(&mut remote.post(wants.bytes())?)?.bytes())?;
    }
    let mut common = BTreeSet::<String>::new();
    while let Some((round, is_the_last)) = read_round(from_git)? {
        let mut request = wants.bytes();
        request.extend(common.iter().flat_map(|id| Packet::of_line(&format!("have {id}")).0));
        request.extend(round);
        let mut reply = remote.post(request)?;
        if deepens {
            Section::read(&mut reply)?;
        }
        if is_the_last {
            return io::copy(&mut reply, to_git).map(drop);
        }
        while let Some(packet) = Packet::read(&mut reply)? {
            let is_news = common_commit(&packet).is_none_or(|id| common.insert(id));
            if is_news {
                to_git.write_all(&packet.0)?;
            }
        }
    }
    Ok(())
}

/// The packets up to and with a flush or `done`, and whether it was `done`. `None` if git has hung up.
fn read_round(from_git: &mut impl BufRead) -> io::Result<Option<(Vec<u8>, bool)>> {
    let mut round = Vec::new();
    while let Some(packet) = Packet::read(from_git)? {
        round.extend(&packet.0);
        let is_done = packet.text() == "done";
        if is_done || packet.is_flush() {
            return Ok(Some((round, is_done)));
        }
    }
    Ok(None)
}

fn common_commit(packet: &Packet) -> Option<String> {
    Some(packet.text().strip_prefix("ACK ")?.strip_suffix(" common")?.into())
}
