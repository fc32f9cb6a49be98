//! Sleeping until a provider, or another thread, has news.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use tramline_transport::Armed;

use crate::{Engine, Guarded};

/// Wakes one sleeping thread.
#[derive(Clone)]
pub struct Alarm(Arc<OwnedFd>);

impl Alarm {
    /// A silent alarm.
    pub fn new() -> io::Result<Alarm> {
        Ok(Alarm(Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)))
    }

    /// Ends the thread's sleep, or its next one.
    pub fn ring(&self) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

/// One sleep, to be taken outside the lock.
pub struct Bed {
    alarm: Alarm,
    descriptors: Vec<RawFd>,
    timeout: Option<Duration>,
}

impl Bed {
    /// Ends the sleep at `deadline`, if not before.
    pub fn until(self, deadline: Option<Instant>) -> Bed {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        Bed { timeout: self.timeout.into_iter().chain(left).min(), ..self }
    }

    /// Sleeps until there may be news, or a signal comes.
    ///
    /// # Safety
    /// The engine that made the bed must still have its providers.
    pub unsafe fn sleep(self) {
        // SAFETY: a provider keeps its descriptors open for its whole life.
        let providers = self.descriptors.iter().map(|&fd| unsafe { BorrowedFd::borrow_raw(fd) });
        let all = [self.alarm.0.as_fd()].into_iter().chain(providers);
        let mut set: Vec<_> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let _ = poll(&mut set, self.timeout.and_then(|time| Timespec::try_from(time).ok()).as_ref());
        if !set[0].revents().is_empty() {
            let _ = rustix::io::read(&self.alarm.0, &mut [0; 8]);
        }
    }
}

impl Engine {
    /// Arms every provider, unless there is work to do. Until [`Engine::rise`], whatever another thread
    /// does to the engine rings `alarm`.
    pub fn lie_down(&mut self, alarm: &Alarm) -> Option<Bed> {
        let mut bed = Bed { alarm: alarm.clone(), descriptors: Vec::new(), timeout: None };
        let mut ready =
            self.send_open_batches() | self.catch_up() || self.has_woken() || !self.core.actions.is_empty();
        for provider in self.links.all() {
            match provider.arm() {
                Armed::Ready => ready = true,
                Armed::Sleep(time) => bed.timeout = bed.timeout.into_iter().chain(time).min(),
            }
            bed.descriptors.extend(provider.descriptors().iter().map(AsRawFd::as_raw_fd));
        }
        self.core.stirred |= ready;
        self.leaving(false);
        (!ready).then(|| {
            self.sleepers.push(alarm.clone());
            bed
        })
    }

    /// Ends what [`Engine::lie_down`] began.
    pub fn rise(&mut self, alarm: &Alarm) {
        self.sleepers.retain(|other| !Arc::ptr_eq(&other.0, &alarm.0));
    }

    /// Wakes the sleeping threads, because something outside the engine has changed.
    pub fn stir(&mut self) {
        self.core.stirred = true;
    }
}

impl Guarded for Engine {
    fn leaving(&mut self, homecoming: bool) {
        let stirred = std::mem::take(&mut self.core.stirred) | std::mem::take(&mut self.links.used);
        if stirred || homecoming {
            self.sleepers.drain(..).for_each(|alarm| alarm.ring());
        }
    }
}
