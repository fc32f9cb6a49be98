//! The providers that carry frames to and from other jobs. Only those with traffic are polled; the rest are armed.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{Timespec, epoll};
use slab::Slab;
use tramline_transport::{Armed, Error, Provider, Rank, Sink};

/// A carrier is armed when it has had no traffic for this long.
const QUIET: Duration = Duration::from_millis(2);
/// A peer's last frames are read by this many polls at most, however much others send meanwhile.
const LAST_POLLS: usize = 4096;

/// What a descriptor belongs to.
#[derive(Clone, Copy)]
pub enum Source {
    Directory,
    Listener,
    Line(usize),
    Carrier(usize),
}

/// An `epoll` instance, which stands for all the descriptors in it.
pub struct Epoll(OwnedFd);

impl Epoll {
    pub fn new() -> io::Result<Epoll> {
        Ok(Epoll(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    /// Waits for a descriptor to be readable, or else writable, in place of whatever was waited for.
    pub fn watch(&self, fd: impl AsFd, source: Source, for_writing: bool) -> io::Result<()> {
        let data = epoll::EventData::new_u64(match source {
            Source::Directory => 0,
            Source::Listener => 1,
            Source::Line(key) => (key as u64) << 2 | 2,
            Source::Carrier(key) => (key as u64) << 2 | 3,
        });
        let flags = if for_writing { epoll::EventFlags::OUT } else { epoll::EventFlags::IN };
        Ok(epoll::add(&self.0, &fd, data, flags).or_else(|_| epoll::modify(&self.0, &fd, data, flags))?)
    }

    /// Closing is not enough, since a child of `fork` may have a copy.
    pub fn unwatch(&self, fd: impl AsFd) {
        let _ = epoll::delete(&self.0, fd);
    }

    /// Some of the sources that are ready, without waiting.
    pub fn ready(&self) -> Vec<Source> {
        let mut events = [const { std::mem::MaybeUninit::uninit() }; 32];
        let Ok((events, _)) = epoll::wait(&self.0, &mut events, Some(&Timespec::default())) else {
            return Vec::new();
        };
        let source = |data: u64| match data & 3 {
            0 => Source::Directory,
            1 => Source::Listener,
            2 => Source::Line(data as usize >> 2),
            _ => Source::Carrier(data as usize >> 2),
        };
        events.iter().map(|event| source(event.data.u64())).collect()
    }
}

impl AsFd for Epoll {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A provider whose "job" is this process and one other, or this job and one other.
pub struct Carrier {
    pub provider: Box<dyn Provider>,
    /// Turns one of its ranks into this process's number for it, by a wrapping addition.
    offset: u32,
    /// When it last had traffic. `None` while it is armed.
    busy_at: Option<Instant>,
    /// When it must be polled, while it is armed.
    deadline: Option<Instant>,
}

impl Carrier {
    /// Its own rank for a process.
    pub fn rank_of(&self, process: Rank) -> Rank {
        process.wrapping_sub(self.offset)
    }

    /// Returns false, and stays unarmed, if it has work.
    fn arm(&mut self, now: Instant) -> bool {
        let Armed::Sleep(time) = self.provider.arm() else { return false };
        (self.busy_at, self.deadline) = (None, time.and_then(|time| now.checked_add(time)));
        true
    }
}

/// A carrier's sink. It passes frames on under this process's numbers, and keeps failures.
struct Renumber<'a> {
    sink: &'a mut dyn Sink,
    offset: u32,
    failures: &'a mut Vec<(Rank, Error)>,
}

impl Sink for Renumber<'_> {
    fn frame(&mut self, peer: Rank, bytes: &[u8]) {
        self.sink.frame(peer.wrapping_add(self.offset), bytes);
    }

    // No remote memory is used between jobs.
    fn done(&mut self, _: u64, _: Result<(), Error>) {}
    fn landed(&mut self, _: Rank, _: u32) {}

    fn failed(&mut self, peer: Rank, cause: Error) {
        self.failures.push((peer.wrapping_add(self.offset), cause));
    }
}

/// All carriers, by key.
#[derive(Default)]
pub struct Carriers {
    all: Slab<Carrier>,
    /// Those that are not armed.
    active: Vec<usize>,
    /// No armed one is due before this.
    deadline: Option<Instant>,
    /// The processes that a carrier has lost.
    pub failures: Vec<(Rank, Error)>,
}

impl Carriers {
    /// Adds a provider in which `rank` is the process with the number `process`, and so on.
    pub fn insert(
        &mut self,
        epoll: &Epoll,
        provider: Box<dyn Provider>,
        rank: Rank,
        process: Rank,
    ) -> io::Result<usize> {
        let source = Source::Carrier(self.all.vacant_key());
        provider.descriptors().into_iter().try_for_each(|fd| epoll.watch(fd, source, false))?;
        let key = self.all.insert(Carrier {
            provider,
            offset: process.wrapping_sub(rank),
            busy_at: None,
            deadline: None,
        });
        self.activate(key);
        Ok(key)
    }

    pub fn remove(&mut self, epoll: &Epoll, key: usize) {
        self.all.remove(key).provider.descriptors().into_iter().for_each(|fd| epoll.unwatch(fd));
        self.active.retain(|&other| other != key);
    }

    /// Has a carrier polled again, if it still exists.
    #[inline]
    pub fn activate(&mut self, key: usize) {
        if let Some(carrier) = self.all.get_mut(key).filter(|carrier| carrier.busy_at.is_none()) {
            (carrier.busy_at, carrier.deadline) = (Some(Instant::now()), None);
            self.active.push(key);
        }
    }

    /// A carrier that is about to be given work.
    #[inline]
    pub fn using(&mut self, key: usize) -> &mut Carrier {
        self.activate(key);
        &mut self.all[key]
    }

    pub fn providers(&self) -> impl Iterator<Item = &dyn Provider> {
        self.all.iter().map(|(_, carrier)| &*carrier.provider)
    }

    /// Takes in all that has come by one carrier.
    pub fn drain(&mut self, key: usize, sink: &mut dyn Sink) {
        self.activate(key);
        let Carrier { provider, offset, .. } = &mut self.all[key];
        let mut sink = Renumber { sink, offset: *offset, failures: &mut self.failures };
        let _ = (0..LAST_POLLS).all(|_| provider.poll(&mut sink));
    }

    /// Polls the active carriers and those that are due. Returns whether anything happened.
    pub fn poll(&mut self, now: Instant, sink: &mut dyn Sink) -> bool {
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            let due = self.all.iter().filter(|(_, carrier)| carrier.deadline.is_some_and(|time| time <= now));
            due.map(|(key, _)| key).collect::<Vec<_>>().into_iter().for_each(|key| self.activate(key));
            self.deadline = self.all.iter().filter_map(|(_, carrier)| carrier.deadline).min();
        }
        let mut moved = false;
        self.active.retain(|&key| {
            let carrier = &mut self.all[key];
            if carrier.provider.poll(&mut Renumber {
                sink,
                offset: carrier.offset,
                failures: &mut self.failures,
            }) {
                (carrier.busy_at, moved) = (Some(now), true);
            } else if carrier.busy_at.is_some_and(|time| now > time + QUIET) {
                // Arming may clear a wake-up that was meant for a sleeping thread, so a refusal counts as news.
                moved |= !carrier.arm(now);
                self.deadline = self.deadline.into_iter().chain(carrier.deadline).min();
            }
            carrier.busy_at.is_some()
        });
        moved
    }

    pub fn arm(&mut self) -> Armed {
        let now = Instant::now();
        self.active.retain(|&key| {
            let is_armed = self.all[key].arm(now);
            self.deadline = self.deadline.into_iter().chain(self.all[key].deadline).min();
            !is_armed
        });
        match self.active.is_empty() && self.failures.is_empty() {
            true => Armed::Sleep(self.deadline.map(|deadline| deadline.saturating_duration_since(now))),
            false => Armed::Ready,
        }
    }
}
