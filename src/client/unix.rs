//! HTTP over a Unix socket.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use ureq::config::Config;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};

use crate::config::SocketPath;

const BUFFER_BYTES: usize = 16 << 10;

pub fn agent(config: Config, socket: &Path) -> ureq::Agent {
    ureq::Agent::with_parts(config, Socket(socket.into()), NoNames)
}

pub fn connect(socket: &Path, patience: Option<std::time::Duration>) -> io::Result<UnixStream> {
    let path = SocketPath::new(socket)?;
    let stream =
        rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    // Connecting blocks when a hung listener's queue is full, and obeys the time-out for sending.
    sockopt::set_socket_timeout(&stream, sockopt::Timeout::Send, patience)?;
    rustix::net::connect(&stream, &SocketAddrUnix::new(&path.short)?)?;
    Ok(stream.into())
}

#[derive(Debug)]
struct Socket(PathBuf);

impl Connector for Socket {
    type Out = Stream;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Stream>, ureq::Error> {
        let stream = connect(&self.0, details.timeout.not_zero().map(|left| *left))
            .map_err(|error| timed_out(error, details.timeout))?;
        Ok(Some(Stream { stream, buffers: LazyBuffers::new(BUFFER_BYTES, BUFFER_BYTES) }))
    }
}

#[derive(Debug)]
struct NoNames;

impl Resolver for NoNames {
    fn resolve(
        &self,
        _: &ureq::http::Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        Ok(self.empty())
    }
}

#[derive(Debug)]
struct Stream {
    stream: UnixStream,
    buffers: LazyBuffers,
}

fn timed_out(error: io::Error, timeout: NextTimeout) -> ureq::Error {
    if error.kind() == io::ErrorKind::WouldBlock {
        ureq::Error::Timeout(timeout.reason)
    } else {
        error.into()
    }
}

impl Transport for Stream {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.set_write_timeout(timeout.not_zero().map(|left| *left))?;
        let output = self.buffers.output().get(..amount).unwrap_or_default();
        match self.stream.write_all(output) {
            // A route that reads no body may answer and close before the body is written. Reading tells which it was.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|error| timed_out(error, timeout)),
        }
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.set_read_timeout(timeout.not_zero().map(|left| *left))?;
        let amount = loop {
            match self.stream.read(self.buffers.input_append_buf()) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => break read.map_err(|error| timed_out(error, timeout))?,
            }
        };
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// An idle connection has nothing to read, unless it was closed.
    fn is_open(&mut self) -> bool {
        rustix::event::poll(&mut [PollFd::new(&self.stream, PollFlags::IN)], Some(&Timespec::default()))
            == Ok(0)
    }
}
