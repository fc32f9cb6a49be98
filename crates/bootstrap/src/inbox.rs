//! Reading the launcher's socket from several threads.
//!
//! No thread reads for the others, because it might be waiting for a lock that one of them holds. Whichever thread
//! needs a line reads the socket, one at a time, and leaves the lines that it does not want for the others.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, recv};

use crate::{LauncherEvent, Line};

const READ_SIZE: usize = 4096;

/// What has been read from the socket, and whether a thread is reading.
#[derive(Default)]
struct State {
    /// The start of a line.
    partial: Vec<u8>,
    replies: VecDeque<Line>,
    events: Vec<LauncherEvent>,
    /// Whether a thread is blocked on the socket.
    has_reader: bool,
    is_closed: bool,
}

/// The lines that the launcher has sent and no thread has taken.
pub struct Inbox {
    pub socket: UnixStream,
    /// An eventfd that is readable when another thread has read an event, or the end of the stream.
    pub wakeup: OwnedFd,
    state: Mutex<State>,
    changed: Condvar,
}

impl Inbox {
    pub fn new(socket: UnixStream) -> io::Result<Inbox> {
        let wakeup = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Inbox { socket, wakeup, state: Mutex::default(), changed: Condvar::new() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sorts what was read. No bytes mean that the launcher is gone.
    fn add(&self, state: &mut State, bytes: &[u8]) {
        state.is_closed |= bytes.is_empty();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            state.partial.extend(piece);
            if piece.ends_with(b"\n") {
                let line = Line(String::from_utf8_lossy(&std::mem::take(&mut state.partial)).into());
                match LauncherEvent::from_line(&line) {
                    Some(event) => state.events.push(event),
                    None => state.replies.push_back(line),
                }
            }
        }
        self.changed.notify_all();
    }

    /// Waits for the first reply that `is_wanted`. Gives `None` once the launcher is gone.
    pub fn reply(&self, is_wanted: impl Fn(&Line) -> bool) -> Option<Line> {
        let mut state = self.state();
        loop {
            if let Some(index) = state.replies.iter().position(&is_wanted) {
                return state.replies.remove(index);
            } else if state.is_closed {
                return None;
            } else if std::mem::replace(&mut state.has_reader, true) {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            drop(state);
            let mut buffer = [0; READ_SIZE];
            let read = retry_on_intr(|| recv(&self.socket, &mut buffer, RecvFlags::empty()));
            state = self.state();
            state.has_reader = false;
            self.add(&mut state, &buffer[..read.map_or(0, |(len, _)| len)]);
            if !state.events.is_empty() || state.is_closed {
                let _ = rustix::io::write(&self.wakeup, &1u64.to_ne_bytes());
            }
        }
    }

    /// The events that have come, without waiting. Gives `None` once the launcher is gone and none is left.
    pub fn events(&self) -> Option<Vec<LauncherEvent>> {
        let _ = rustix::io::read(&self.wakeup, &mut [0; 8]);
        let (mut state, mut buffer) = (self.state(), [0; READ_SIZE]);
        let has_reader = state.has_reader;
        if !has_reader {
            match retry_on_intr(|| recv(&self.socket, &mut buffer, RecvFlags::DONTWAIT)) {
                Err(Errno::AGAIN) => {}
                read => self.add(&mut state, &buffer[..read.map_or(0, |(len, _)| len)]),
            }
        }
        let events =
            (!state.is_closed || !state.events.is_empty()).then(|| std::mem::take(&mut state.events));
        drop(state);
        if has_reader {
            // The socket stays readable until that thread has run.
            std::thread::yield_now();
        }
        events
    }
}

/// The source of the launcher's events.
pub struct Listener(pub(crate) Arc<Inbox>);

impl Listener {
    /// One of these is readable when [`Listener::events`] may have something.
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.0.socket.as_fd(), self.0.wakeup.as_fd()]
    }

    /// The events that have come, without waiting. Gives `None` once the launcher is gone.
    pub fn events(&self) -> Option<Vec<LauncherEvent>> {
        self.0.events()
    }
}
