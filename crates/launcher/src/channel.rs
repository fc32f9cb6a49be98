//! Buffered descriptors that never block, and the messages between head and agent on top of them.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::SendFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::beats::{Beats, Unstuffer, stuff};
use crate::waiting::{Waiting, has_passed};

/// The most that one read asks for.
pub const CHUNK: usize = 64 << 10;
/// An agent on another host says this, then its version, on a line of its own.
pub const GREETING: &str = "tramline-agent ";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The reading end of a pipe or socket. `fd` is gone after the end or an error.
pub struct Inlet {
    pub fd: Option<OwnedFd>,
    pub bytes: Vec<u8>,
}

impl Inlet {
    pub fn new(fd: impl Into<OwnedFd>) -> io::Result<Inlet> {
        let fd = fd.into();
        ioctl_fionbio(&fd, true)?;
        Ok(Inlet { fd: Some(fd), bytes: Vec::new() })
    }

    /// Reads once, and says how many bytes came.
    pub fn fill(&mut self) -> usize {
        let Some(fd) = &self.fd else { return 0 };
        self.bytes.reserve(CHUNK);
        match rustix::io::read(fd, spare_capacity(&mut self.bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => self.fd = None,
            Ok(len) => return len,
        }
        0
    }

    pub fn line(&mut self) -> Option<String> {
        let end = self.bytes.iter().position(|&byte| byte == b'\n')?;
        Some(String::from_utf8_lossy(self.bytes.drain(..=end).as_slice()).into_owned())
    }
}

/// Bytes on their way to a descriptor. They are dropped if the reader is gone.
#[derive(Default)]
pub struct Backlog(VecDeque<u8>);

impl Backlog {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Writes what fits, and says whether the reader is still there.
    pub fn flush(&mut self, fd: impl AsFd) -> bool {
        while !self.0.is_empty() {
            let bytes = self.0.as_slices().0;
            // Only a launcher's own processes write to pipes, and they ignore SIGPIPE.
            let sent = match rustix::net::send(&fd, bytes, SendFlags::NOSIGNAL) {
                Err(Errno::NOTSOCK) => rustix::io::write(&fd, bytes),
                sent => sent,
            };
            match sent {
                Ok(len) => drop(self.0.drain(..len)),
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(_) => {
                    self.0.clear();
                    return false;
                }
            }
        }
        true
    }
}

/// A message is its length, its bytes and a newline, which makes `srun` pass it on at once.
pub struct Channel {
    pub inlet: Inlet,
    outlet: OwnedFd,
    backlog: Backlog,
    /// The silence after which the other end is lost.
    pub patience: Option<Duration>,
    pub heard: Instant,
    spoke: Instant,
    /// When this end last judged the other's silence.
    judged: Instant,
    /// How many of the inlet's bytes are messages that have been received.
    taken: usize,
    /// The stream to another host's agent carries [beats](crate::beats). The head stuffs it, and the agent unstuffs it.
    pub stuffs: bool,
    unstuffer: Option<Unstuffer>,
}

impl Channel {
    pub fn new(from: impl Into<OwnedFd>, to: impl Into<OwnedFd>) -> io::Result<Channel> {
        let (inlet, outlet, now) = (Inlet::new(from)?, to.into(), Instant::now());
        ioctl_fionbio(&outlet, true)?;
        Ok(Channel {
            inlet,
            outlet,
            backlog: Backlog::default(),
            patience: None,
            heard: now,
            spoke: now,
            judged: now,
            taken: 0,
            stuffs: false,
            unstuffer: None,
        })
    }

    pub fn over(socket: UnixStream) -> io::Result<Channel> {
        Channel::new(socket.try_clone()?, socket)
    }

    /// The far end of a remote shell.
    pub fn of_agent() -> io::Result<Channel> {
        let (from, mut to) = (io::stdin(), io::stdout());
        writeln!(to, "\n{GREETING}{VERSION}")?;
        let channel = Channel::new(from.as_fd().try_clone_to_owned()?, to.as_fd().try_clone_to_owned()?)?;
        Ok(Channel { unstuffer: Some(Unstuffer::default()), ..channel })
    }

    /// Closes all but the way to send beats, if the other end takes them.
    pub fn into_beats(self) -> Option<Beats> {
        self.stuffs.then_some(Beats(self.outlet))
    }

    /// Ends the stream to the other end, though another process may hold its socket too.
    pub fn shut_down(self) {
        let _ = rustix::net::shutdown(&self.outlet, rustix::net::Shutdown::Write);
    }

    /// Queues a message for the next [`flush`](Self::flush).
    pub fn send(&mut self, message: &impl Serialize) {
        let bytes = tramline_bootstrap::encode(message).expect("messages hold only plain data");
        let parts = [&(bytes.len() as u32).to_le_bytes()[..], &bytes, b"\n"];
        match self.stuffs {
            true => self.backlog.push(&stuff(&parts.concat())),
            false => parts.iter().for_each(|part| self.backlog.push(part)),
        }
        self.spoke = Instant::now();
    }

    pub fn flush(&mut self) {
        self.backlog.flush(&self.outlet);
    }

    /// Waits until all is sent, or the other end is lost. What it says meanwhile is dropped.
    pub fn drain(&mut self) -> io::Result<()> {
        loop {
            self.flush();
            if self.backlog.is_empty() || self.is_silent() {
                return Ok(());
            }
            self.spoke = Instant::now();
            let mut waiting = Waiting::new();
            self.watch(&mut waiting, ());
            waiting.wait()?;
            self.taken = self.inlet.bytes.len();
            self.fill();
        }
    }

    pub fn fill(&mut self) {
        self.inlet.bytes.drain(..std::mem::take(&mut self.taken));
        let old = self.inlet.bytes.len();
        if self.inlet.fill() > 0 {
            self.heard = Instant::now();
        }
        if let Some(unstuffer) = &mut self.unstuffer {
            let mut fresh = self.inlet.bytes.split_off(old);
            unstuffer.unstuff(&mut fresh);
            self.inlet.bytes.append(&mut fresh);
        }
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some((len, rest)) = self.inlet.bytes[self.taken..].split_first_chunk() else { return Ok(None) };
        let len = u32::from_le_bytes(*len) as usize;
        let Some(frame) = rest.get(..=len) else { return Ok(None) };
        let message = frame.strip_suffix(b"\n").and_then(|bytes| tramline_bootstrap::decode(bytes).ok());
        self.taken += 4 + len + 1;
        message.map(Some).ok_or_else(|| io::Error::other("a message between its hosts is damaged"))
    }

    pub fn is_closed(&self) -> bool {
        self.inlet.fd.is_none()
    }

    fn silent_at(&self) -> Option<Instant> {
        self.patience.map(|patience| self.heard + patience)
    }

    /// Whether the other end is lost. Call this after every wait.
    pub fn is_silent(&mut self) -> bool {
        // A wait ends at the next beat, so after a longer gap this process was stopped, and perhaps the other too.
        let gap = std::mem::replace(&mut self.judged, Instant::now()).elapsed();
        if self.patience.is_some_and(|patience| gap > patience / 2) {
            self.heard = self.judged;
        }
        has_passed(self.silent_at())
    }

    fn beat_at(&self) -> Option<Instant> {
        self.patience.map(|patience| self.spoke + patience / 4)
    }

    /// Whether it is time to show the other end that this one lives.
    pub fn owes_beat(&self) -> bool {
        has_passed(self.beat_at())
    }

    pub fn watch<'fd, T: Copy>(&'fd self, waiting: &mut Waiting<'fd, T>, token: T) {
        waiting.read(self.inlet.fd.as_ref(), token);
        waiting.write(Some(&self.outlet).filter(|_| !self.backlog.is_empty()), token);
        waiting.until(self.silent_at());
        waiting.until(self.beat_at());
    }
}
