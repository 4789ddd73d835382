//! The lines of git's protocols, each of which starts with its length.

use std::io::{self, BufRead, Read};

pub const FLUSH: &[u8] = b"0000";
const HEAD: usize = 4;

/// A packet as it was sent, with its length.
pub struct Packet(pub Vec<u8>);

impl Packet {
    /// `None` at the end of the input.
    pub fn read(from: &mut impl BufRead) -> io::Result<Option<Self>> {
        if from.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut bytes = vec![0; HEAD];
        from.read_exact(&mut bytes)?;
        let length = str::from_utf8(&bytes).ok().and_then(|hex| usize::from_str_radix(hex, 16).ok());
        let length = length.ok_or_else(|| io::Error::other("this is not git's protocol"))?.max(HEAD);
        from.take((length - HEAD) as u64).read_to_end(&mut bytes)?;
        if bytes.len() < length { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(Some(Self(bytes))) }
    }

    pub fn of_line(line: &str) -> Self {
        Self(format!("{:04x}{line}\n", HEAD + line.len() + 1).into())
    }

    pub fn is_flush(&self) -> bool {
        self.0 == FLUSH
    }

    /// Without its newline.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.get(HEAD..).unwrap_or_default()).trim_end_matches('\n').into()
    }
}

/// The packets up to a flush. Empty if the flush, or the end of the input, comes first.
#[derive(Default)]
pub struct Section(pub Vec<Packet>);

impl Section {
    pub fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut packets = Vec::new();
        loop {
            match Packet::read(from)? {
                Some(packet) if !packet.is_flush() => packets.push(packet),
                None if !packets.is_empty() => return Err(io::ErrorKind::UnexpectedEof.into()),
                _ => return Ok(Self(packets)),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(Packet::text)
    }

    /// With the flush.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|packet| &packet.0).chain(FLUSH).copied().collect()
    }
}
