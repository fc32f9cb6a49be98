//! Polling, timers and sleep.

use std::time::{Duration, Instant};

use tramline_transport::{Armed, Error, Sink};

use crate::ib::describe_status;
use crate::link::{Stage, Work};
use crate::provider::{Report, Verbs};
use crate::rail::WorkId;
use crate::sys::verbs::*;

/// The time between ticks while a link connects, or has requests that will bring no completion.
const TICK: Duration = Duration::from_millis(5);

/// A poller that does not sleep looks at the clock and at rdma_cm once in so many polls.
const POLLS_A_LOOK: u32 = 32;

/// The provider's timers.
pub struct Clock {
    last_tick: Instant,
    /// Whether the next tick should come after [`TICK`].
    pub hurry: bool,
    /// How long a link may be idle before we ask whether its peer is there.
    keepalive: Duration,
}

impl Clock {
    pub fn new(peer_timeout: Duration) -> Clock {
        Clock { last_tick: Instant::now(), hurry: false, keepalive: peer_timeout / 4 }
    }

    fn period(&self) -> Duration {
        if self.hurry { TICK } else { self.keepalive }
    }
}

impl Verbs {
    pub(crate) fn progress(&mut self, sink: &mut dyn Sink) -> bool {
        self.polls = self.polls.wrapping_add(1);
        // First, so that frames which waited for company do not also wait for the sink.
        self.post_listed();
        for rail in 0..self.rails.len() {
            self.complete(rail, sink);
        }
        if self.armed || self.polls.is_multiple_of(POLLS_A_LOOK) {
            self.serve_manager();
            self.cache.sweep();
            self.tick();
        }
        self.post_listed();
        if !self.reports.is_empty() {
            self.news = true;
            self.close_lost(sink);
            for report in self.reports.drain(..) {
                match report {
                    Report::Done(token, result) => sink.done(token, result),
                    Report::Failed(peer, cause) => sink.failed(peer, cause),
                }
            }
        }
        self.armed &= !self.news;
        std::mem::take(&mut self.news)
    }

    pub(crate) fn prepare_to_sleep(&mut self) -> Armed {
        self.post_listed();
        for index in 0..self.rails.len() {
            let rail = &mut self.rails[index];
            // A completion that came before the request for an event brings none.
            match rail.completions.arm().and_then(|()| rail.look()) {
                Ok(0) => {}
                Ok(_) => return Armed::Ready,
                Err(error) => self.lose_rail(index, &error),
            }
        }
        if self.news || !self.reports.is_empty() {
            return Armed::Ready;
        }
        self.armed = true;
        let time = self.clock.period().saturating_sub(self.clock.last_tick.elapsed());
        Armed::Sleep((!self.links.is_empty()).then_some(time))
    }

    #[inline]
    fn post_listed(&mut self) {
        let mut at = 0;
        while let Some(&index) = self.listed.get(at) {
            if self.flush(index) | self.post_pieces(index) {
                at += 1;
            } else {
                self.links[index].listed = false;
                self.listed.swap_remove(at);
            }
        }
    }

    #[inline]
    fn complete(&mut self, rail: usize, sink: &mut dyn Sink) {
        if let Err(error) = self.rails[rail].look() {
            return self.lose_rail(rail, &error);
        }
        for at in 0..std::mem::take(&mut self.rails[rail].found_count) {
            let wc = self.rails[rail].found[at];
            self.news = true;
            match WorkId::unpack(wc.wr_id) {
                WorkId::Sent { link, serial } if wc.status == IBV_WC_SUCCESS => self.retire(link, serial),
                WorkId::Sent { link, .. } => self.lose_by(link, &wc),
                WorkId::SharedSlot(slot) => self.receive_shared(rail, slot, &wc, sink),
                WorkId::OwnSlot { link, slot } => self.receive_own(link, slot, &wc, sink),
                WorkId::DoorSlot(slot) => self.answer_door(rail, slot, &wc),
            }
        }
    }

    /// Destroys lost peers' queue pairs. Only then is the device sure to be done with the memory of their
    /// transfers, so this comes before any report of the loss.
    fn close_lost(&mut self, sink: &mut dyn Sink) {
        const MAX_BATCHES: usize = 1024;
        while let Some(index) = self.closing.pop() {
            // Destroying a queue pair drops its completions, and with them buffers of the shared receive queue.
            let rail = self.links[index].rail;
            for _ in 0..MAX_BATCHES {
                if !matches!(self.rails[rail].look(), Ok(1..)) {
                    break;
                }
                self.complete(rail, sink);
            }
            self.links[index].qp = None;
        }
    }

    fn tick(&mut self) {
        let elapsed = self.clock.last_tick.elapsed();
        if elapsed < self.clock.period() {
            return;
        }
        self.clock.last_tick += elapsed;
        self.clock.hurry = false;
        for index in 0..self.links.len() {
            let link = &mut self.links[index];
            match link.stage {
                Stage::Idle | Stage::Dead => {}
                // Time in which we did not run, as when the job was suspended, is not the peer's fault.
                Stage::Calling | Stage::Ready => self.keep_calling(index, elapsed.min(20 * TICK)),
                Stage::Up => {
                    link.waited = if std::mem::take(&mut link.stirred) {
                        Duration::ZERO
                    } else {
                        link.waited + elapsed
                    };
                    let unconfirmed = link.unsignalled > 0 && !link.waited.is_zero();
                    let silent = link.first && link.sent.is_empty() && link.waited >= self.clock.keepalive;
                    if (unconfirmed || silent) && link.has_room(&self.rails[link.rail], 1) {
                        self.probe(index, Work::Probe);
                    }
                    self.clock.hurry |= self.links[index].unsignalled > 0;
                }
            }
        }
    }

    /// Loses the peer of a link on which a work request failed.
    #[cold]
    pub(crate) fn lose_by(&mut self, index: usize, wc: &ibv_wc) {
        let meaning = match wc.status {
            IBV_WC_RETRY_EXC_ERR => "it does not answer, so its process has ended or the network is down",
            IBV_WC_WR_FLUSH_ERR => "the connection was closed, as it is when its process has ended",
            IBV_WC_REM_ACCESS_ERR => "it refused a read or write of memory that it has not registered",
            _ => "a work request failed",
        };
        self.lose(
            index,
            &format!("{meaning} ({}, vendor code {:#x})", describe_status(wc.status), wc.vendor_err),
        );
    }

    #[cold]
    pub(crate) fn lose_rail(&mut self, rail: usize, error: &Error) {
        for index in 0..self.links.len() {
            if self.links[index].rail == rail && self.links[index].stage != Stage::Idle {
                self.lose(index, &error.0);
            }
        }
    }
}
