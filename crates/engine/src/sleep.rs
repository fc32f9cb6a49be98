//! Sleeping until a provider, or another thread, has news.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use tramline_transport::{Armed, LocalProvider};

use crate::{Engine, UnlockHook};

/// An eventfd that wakes one sleeping thread.
#[derive(Clone)]
pub struct Wakeup(Arc<OwnedFd>);

impl Wakeup {
    /// One that has not been signalled.
    pub fn new() -> io::Result<Wakeup> {
        Ok(Wakeup(Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)))
    }

    /// Ends the thread's sleep, or its next one.
    pub fn signal(&self) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

/// The descriptors and the timeout of one sleep, which happens outside the lock.
pub struct Sleep {
    wakeup: Wakeup,
    descriptors: Vec<RawFd>,
    timeout: Option<Duration>,
}

impl Sleep {
    /// Ends the sleep at `deadline`, if not before.
    pub fn until(self, deadline: Option<Instant>) -> Sleep {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        Sleep { timeout: self.timeout.into_iter().chain(left).min(), ..self }
    }

    /// Sleeps until there may be news, or a signal comes.
    ///
    /// # Safety
    /// The engine that made this value must still have its providers.
    pub unsafe fn wait(self) {
        // SAFETY: a provider keeps its descriptors open for its whole life.
        let providers = self.descriptors.iter().map(|&fd| unsafe { BorrowedFd::borrow_raw(fd) });
        let all = [self.wakeup.0.as_fd()].into_iter().chain(providers);
        let mut set: Vec<_> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let _ = poll(&mut set, self.timeout.and_then(|time| Timespec::try_from(time).ok()).as_ref());
        if !set[0].revents().is_empty() {
            let _ = rustix::io::read(&self.wakeup.0, &mut [0; 8]);
        }
    }
}

impl<L: LocalProvider> Engine<L> {
    /// Arms every provider, unless there is work to do. Until [`Engine::finish_sleep`], whatever another thread
    /// does to the engine signals `wakeup`.
    pub fn prepare_sleep(&mut self, wakeup: &Wakeup) -> Option<Sleep> {
        let mut sleep = Sleep { wakeup: wakeup.clone(), descriptors: Vec::new(), timeout: None };
        let mut ready =
            self.send_open_batches() | self.catch_up() || self.has_woken() || !self.core.actions.is_empty();
        for provider in self.links.all() {
            match provider.arm() {
                Armed::Ready => ready = true,
                Armed::Sleep(time) => sleep.timeout = sleep.timeout.into_iter().chain(time).min(),
            }
            sleep.descriptors.extend(provider.descriptors().iter().map(AsRawFd::as_raw_fd));
        }
        self.core.has_progressed |= ready;
        self.before_unlock(false);
        (!ready).then(|| {
            self.sleepers.push(wakeup.clone());
            sleep
        })
    }

    /// Ends what [`Engine::prepare_sleep`] began.
    pub fn finish_sleep(&mut self, wakeup: &Wakeup) {
        self.sleepers.retain(|other| !Arc::ptr_eq(&other.0, &wakeup.0));
    }

    /// Says that the helper thread takes over. Until the application does something or calls [`Engine::end_watch`],
    /// it does not get the lock's bias back, and so does not wake the helper.
    pub fn begin_watch(&mut self) {
        self.is_watched = true;
    }

    /// Says that the application communicates again.
    #[inline(always)]
    pub fn end_watch(&mut self) {
        self.is_watched = false;
    }

    /// Wakes the sleeping threads, because something outside the engine has changed.
    pub fn wake_sleepers(&mut self) {
        self.core.has_progressed = true;
    }
}

impl<L: LocalProvider> UnlockHook for Engine<L> {
    fn before_unlock(&mut self, is_owner: bool) -> bool {
        let has_progressed =
            std::mem::take(&mut self.core.has_progressed) | std::mem::take(&mut self.links.used);
        let takes_bias = is_owner && (has_progressed || !self.is_watched);
        if has_progressed || takes_bias {
            self.sleepers.drain(..).for_each(|wakeup| wakeup.signal());
        }
        self.is_watched &= !takes_bias;
        takes_bias
    }
}
