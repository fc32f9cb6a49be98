//! The wait of an event loop, on `mio`: descriptors and timers, each of which stands for an event.
//!
//! An event is a hint, and its handler finds out what has really happened. A closed descriptor can still raise
//! its event while a forked process holds a copy, and a timer is never cancelled.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};

/// `epoll` takes its timeout as 31 bits of milliseconds.
const MAX_WAIT: Duration = Duration::from_secs(3600);

/// The descriptors and timers that one loop waits for. A forked child must make its own.
pub struct Poller<E> {
    poll: Poll,
    ready: Events,
    /// The event of each token, and the token of each event.
    events: Vec<E>,
    tokens: BTreeMap<E, Token>,
    /// The timers in the order of time, and by event.
    timers: BTreeSet<(Instant, E)>,
    deadlines: BTreeMap<E, Instant>,
    /// Why a descriptor could not be watched. The next wait returns it.
    error: Option<io::Error>,
}

impl<E: Copy + Ord> Poller<E> {
    pub fn new() -> io::Result<Self> {
        Ok(Poller {
            poll: Poll::new()?,
            ready: Events::with_capacity(1024),
            events: Vec::new(),
            tokens: BTreeMap::new(),
            timers: BTreeSet::new(),
            deadlines: BTreeMap::new(),
            error: None,
        })
    }

    fn token(&mut self, event: E) -> Token {
        *self.tokens.entry(event).or_insert_with(|| {
            self.events.push(event);
            Token(self.events.len() - 1)
        })
    }

    /// Raises `event` when `fd` is ready, also if it is ready now. `mio` is edge-triggered, so a handler that
    /// reads or writes only once calls this again. The descriptor's flags stay as they are.
    pub fn watch(&mut self, fd: impl AsFd, interest: Interest, event: E) {
        let (token, source) = (self.token(event), &mut SourceFd(&fd.as_fd().as_raw_fd()));
        let registry = self.poll.registry();
        match registry
            .reregister(source, token, interest)
            .or_else(|_| registry.register(source, token, interest))
        {
            // `epoll` refuses regular files and /dev/null, which are always ready.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => self.wake_at(Instant::now(), event),
            Err(error) => self.error = Some(error),
            Ok(()) => {}
        }
    }

    pub fn unwatch(&self, fd: impl AsFd) {
        let _ = self.poll.registry().deregister(&mut SourceFd(&fd.as_fd().as_raw_fd()));
    }

    /// Raises `event` at this time, if there is one. An event has one timer, which keeps the earlier of two times.
    pub fn wake_at(&mut self, time: impl Into<Option<Instant>>, event: E) {
        let Some(time) = time.into() else { return };
        let deadline = self.deadlines.entry(event).or_insert(time);
        self.timers.remove(&(*deadline, event));
        *deadline = time.min(*deadline);
        self.timers.insert((*deadline, event));
    }

    /// The means for another thread to raise `event`. A poller has at most one.
    pub fn waker(&mut self, event: E) -> io::Result<Waker> {
        let token = self.token(event);
        Waker::new(self.poll.registry(), token)
    }

    /// Waits for events, and gives each once, in the order of their type. There may be none.
    pub fn wait(&mut self) -> io::Result<BTreeSet<E>> {
        self.error.take().map_or(Ok(()), Err)?;
        let left = self.timers.first().map(|(time, _)| time.saturating_duration_since(Instant::now()));
        let mut raised = match self.poll.poll(&mut self.ready, left.map(|left| left.min(MAX_WAIT))) {
            Ok(()) => self.ready.iter().map(|ready| self.events[ready.token().0]).collect(),
            Err(error) if error.kind() == ErrorKind::Interrupted => BTreeSet::new(),
            Err(error) => return Err(error),
        };
        while let Some(&(time, event)) = self.timers.first()
            && has_passed(time)
        {
            self.timers.pop_first();
            self.deadlines.remove(&event);
            raised.insert(event);
        }
        Ok(raised)
    }
}

pub fn has_passed(deadline: impl Into<Option<Instant>>) -> bool {
    deadline.into().is_some_and(|deadline| deadline <= Instant::now())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// The events that need no waiting.
    fn raised(poller: &mut Poller<u8>) -> Vec<u8> {
        poller.wake_at(Instant::now(), 0);
        poller.wait().unwrap().into_iter().skip(1).collect()
    }

    #[test]
    fn unread_bytes_raise_their_event_after_each_watch() {
        let (mut poller, (reader, mut writer)) = (Poller::new().unwrap(), io::pipe().unwrap());
        poller.watch(&reader, Interest::READABLE, 1);
        assert_eq!(raised(&mut poller), []);
        writer.write_all(b"x").unwrap();
        assert_eq!(raised(&mut poller), [1]);
        poller.watch(&reader, Interest::READABLE, 1);
        assert_eq!(raised(&mut poller), [1]);
        poller.unwatch(&reader);
        writer.write_all(b"x").unwrap();
        assert_eq!(raised(&mut poller), []);
    }

    #[test]
    fn a_file_is_always_ready() {
        let mut poller = Poller::new().unwrap();
        for path in ["/dev/null".into(), std::env::current_exe().unwrap()] {
            poller.watch(std::fs::File::open(path).unwrap(), Interest::READABLE, 1);
            assert_eq!(raised(&mut poller), [1]);
        }
    }

    #[test]
    fn an_event_keeps_its_earliest_time() {
        let (mut poller, now) = (Poller::new().unwrap(), Instant::now());
        for (time, event) in
            [(now + MAX_WAIT, 1), (now, 1), (now, 2), (now + MAX_WAIT, 2), (now + MAX_WAIT, 3)]
        {
            poller.wake_at(time, event);
        }
        assert_eq!(raised(&mut poller), [1, 2]);
        assert_eq!(poller.timers.len(), 1);
    }
}
