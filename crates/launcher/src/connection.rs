//! The stream of messages between the head and an agent, and the heartbeats that show that both live.

use std::cell::OnceCell;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::Interest;
use rustix::event::{PollFd, PollFlags, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::buffers::{Reader, WriteQueue};
use crate::poller::{Poller, has_passed};
use crate::stuffing::{Unstuffer, stuff};

/// An agent on another host says this, then its version, on a line of its own.
pub const GREETING: &str = "tramline-agent ";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// An encoded message: its length, its bytes and a newline, which makes `srun` pass it on at once.
/// Any number of connections can send it from one copy.
pub struct Frame {
    plain: Arc<Vec<u8>>,
    stuffed: OnceCell<Arc<Vec<u8>>>,
}

impl Frame {
    pub fn new(message: &impl Serialize) -> Frame {
        let bytes = tramline_bootstrap::encode(message).expect("messages hold only plain data");
        let plain = [&(bytes.len() as u32).to_le_bytes()[..], &bytes, b"\n"].concat();
        Frame { plain: Arc::new(plain), stuffed: OnceCell::new() }
    }

    fn bytes(&self, is_stuffed: bool) -> &Arc<Vec<u8>> {
        if is_stuffed { self.stuffed.get_or_init(|| Arc::new(stuff(&self.plain))) } else { &self.plain }
    }
}

/// One end of the stream between the head and an agent.
pub struct Connection {
    pub reader: Reader,
    /// How many of the reader's bytes are messages that have been received.
    consumed: usize,
    writer: OwnedFd,
    queue: WriteQueue,
    is_writer_watched: bool,
    /// The silence after which the other end is lost.
    timeout: Option<Duration>,
    last_received: Instant,
    last_sent: Instant,
    /// When this end last looked for that silence.
    last_checked: Instant,
    /// The stream to another host's agent is [stuffed](crate::stuffing) by the head, and unstuffed by the agent.
    pub stuffs: bool,
    unstuffer: Option<Unstuffer>,
}

impl Connection {
    pub fn new(from: impl Into<OwnedFd>, to: impl Into<OwnedFd>) -> io::Result<Connection> {
        let (reader, writer, now) = (Reader::new(from)?, to.into(), Instant::now());
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok(Connection {
            reader,
            consumed: 0,
            writer,
            queue: WriteQueue::default(),
            is_writer_watched: false,
            timeout: None,
            last_received: now,
            last_sent: now,
            last_checked: now,
            stuffs: false,
            unstuffer: None,
        })
    }

    pub fn over(socket: UnixStream) -> io::Result<Connection> {
        Connection::new(socket.try_clone()?, socket)
    }

    /// The far end of a remote shell.
    pub fn of_agent() -> io::Result<Connection> {
        let (from, mut to) = (io::stdin(), io::stdout());
        writeln!(to, "\n{GREETING}{VERSION}")?;
        let connection =
            Connection::new(from.as_fd().try_clone_to_owned()?, to.as_fd().try_clone_to_owned()?)?;
        Ok(Connection { unstuffer: Some(Unstuffer::default()), ..connection })
    }

    /// Where messages are written.
    pub fn writer(&self) -> BorrowedFd<'_> {
        self.writer.as_fd()
    }

    /// Ends the stream to the other end, though another process may hold its socket too.
    pub fn shut_down(self) {
        let _ = rustix::net::shutdown(&self.writer, rustix::net::Shutdown::Write);
    }

    /// Queues a message for the next [`flush`](Self::flush).
    pub fn send(&mut self, message: &impl Serialize) {
        self.queue.push(Frame::new(message).bytes(self.stuffs));
        self.last_sent = Instant::now();
    }

    /// As [`send`](Self::send), for a message that goes to other connections too.
    pub fn send_shared(&mut self, frame: &Frame) {
        self.queue.push_shared(frame.bytes(self.stuffs).clone());
        self.last_sent = Instant::now();
    }

    pub fn flush(&mut self) {
        self.queue.flush(&self.writer);
    }

    /// Waits until all is sent, or the other end is lost. What it says meanwhile is dropped.
    pub fn drain<E: Copy + Ord>(&mut self, poller: &mut Poller<E>, event: E) -> io::Result<()> {
        loop {
            self.flush();
            if self.queue.is_empty() || self.is_silent() {
                return Ok(());
            }
            self.last_sent = Instant::now();
            self.watch(poller, event);
            poller.wait()?;
            self.consumed = self.reader.bytes.len();
            self.fill();
        }
    }

    pub fn fill(&mut self) {
        self.reader.bytes.drain(..std::mem::take(&mut self.consumed));
        let old = self.reader.bytes.len();
        if self.reader.fill() > 0 {
            self.last_received = Instant::now();
        }
        if let Some(unstuffer) = &mut self.unstuffer {
            let mut fresh = self.reader.bytes.split_off(old);
            unstuffer.unstuff(&mut fresh);
            self.reader.bytes.append(&mut fresh);
        }
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some((len, rest)) = self.reader.bytes[self.consumed..].split_first_chunk() else {
            return Ok(None);
        };
        let len = u32::from_le_bytes(*len) as usize;
        let Some(frame) = rest.get(..=len) else { return Ok(None) };
        let message = frame.strip_suffix(b"\n").and_then(|bytes| tramline_bootstrap::decode(bytes).ok());
        self.consumed += 4 + len + 1;
        message.map(Some).ok_or_else(|| io::Error::other("a message between its hosts is damaged"))
    }

    /// Waits for the next message. Gives `None` at the end of the stream.
    pub fn wait_for_message<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        loop {
            let message = self.receive()?;
            let Some(fd) = self.reader.fd.as_ref().filter(|_| message.is_none()) else { return Ok(message) };
            rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(fd, PollFlags::IN)], None))?;
            self.fill();
        }
    }

    pub fn is_closed(&self) -> bool {
        self.reader.fd.is_none()
    }

    /// Sets the silence after which the other end is lost, and counts it from now.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        let now = Instant::now();
        (self.timeout, self.last_received, self.last_checked) = (timeout, now, now);
    }

    fn silent_at(&self) -> Option<Instant> {
        self.timeout.map(|timeout| self.last_received + timeout)
    }

    /// Whether the other end is lost. Call this at each of the connection's events.
    pub fn is_silent(&mut self) -> bool {
        // An event comes for each heartbeat, so after a longer gap this process was stopped, and perhaps the other too.
        let gap = std::mem::replace(&mut self.last_checked, Instant::now()).elapsed();
        if self.timeout.is_some_and(|timeout| gap > timeout / 2) {
            self.last_received = self.last_checked;
        }
        has_passed(self.silent_at())
    }

    fn heartbeat_at(&self) -> Option<Instant> {
        self.timeout.map(|timeout| self.last_sent + timeout / 4)
    }

    pub fn is_heartbeat_due(&self) -> bool {
        has_passed(self.heartbeat_at())
    }

    /// Raises `event` when there is something to read, room for what is queued, a heartbeat due, or a timeout.
    /// Call this again after each such event, and after a flush.
    pub fn watch<E: Copy + Ord>(&mut self, poller: &mut Poller<E>, event: E) {
        if let Some(fd) = &self.reader.fd {
            poller.watch(fd, Interest::READABLE, event);
        }
        if !self.queue.is_empty() {
            poller.watch(&self.writer, Interest::WRITABLE, event);
        } else if self.is_writer_watched {
            poller.unwatch(&self.writer);
        }
        self.is_writer_watched = !self.queue.is_empty();
        poller.wake_at(self.silent_at(), event);
        poller.wake_at(self.heartbeat_at(), event);
    }
}
