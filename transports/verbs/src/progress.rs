//! Polling, timers and sleep.

use std::time::{Duration, Instant};

use tramline_transport::{Armed, Error, Provider, Sink};

use crate::ib::describe_status;
use crate::link::{Stage, Work};
use crate::peer::Mode;
use crate::provider::{Report, Verbs};
use crate::sys::verbs::*;
use crate::work_id::WorkId;

/// The time between ticks while a link connects, or has requests that will bring no completion.
const TICK: Duration = Duration::from_millis(5);

/// A poller that does not sleep looks at the clock once in so many polls.
const POLLS_A_LOOK: u32 = 32;

/// It makes a system call for rdma_cm's events, and one for each device's, only this often.
const CALLS_PERIOD: Duration = Duration::from_millis(1);
const EVENTS_PERIOD: Duration = Duration::from_millis(200);

const CLOSED: &str = "the connection was closed, as it is when its process has ended";

/// The provider's timers.
pub struct Clock {
    last_tick: Instant,
    /// When rdma_cm's events were last read, and the devices'.
    last_calls: Instant,
    last_events: Instant,
    /// Whether the next tick should come after [`TICK`].
    pub hurry: bool,
    /// How long a link may be idle before we ask whether its peer is there.
    keepalive: Duration,
}

impl Clock {
    pub fn new(peer_timeout: Duration) -> Clock {
        let now = Instant::now();
        Clock { last_tick: now, last_calls: now, last_events: now, hurry: false, keepalive: peer_timeout / 4 }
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
        self.poll_rings(sink);
        if self.armed || self.polls.is_multiple_of(POLLS_A_LOOK) {
            self.look_around();
        }
        loop {
            if self.are_datagrams_due {
                self.serve_datagrams(sink);
            }
            if !self.changing.is_empty() {
                self.serve_changing();
            }
            self.post_listed();
            if self.closing.is_empty() {
                break;
            }
            // This handles completions, which may bring more of all the above.
            self.destroy_closed(sink);
        }
        if !self.reports.is_empty() {
            self.news = true;
            for report in self.reports.drain(..) {
                match report {
                    Report::Done(token, result) => sink.done(token, result),
                    Report::Failed(peer, cause) => sink.failed(peer, cause),
                }
            }
        }
        self.armed = false;
        std::mem::take(&mut self.news)
    }

    pub(crate) fn prepare_to_sleep(&mut self) -> Armed {
        self.post_listed();
        let are_rings_closing = self.close_rings();
        for index in 0..self.rails.len() {
            let rail = &mut self.rails[index];
            // A completion that came before the request for an event brings none.
            match rail.completions.arm().and_then(|()| rail.look()) {
                Ok(0) => {}
                Ok(_) => return Armed::Ready,
                Err(error) => self.lose_rail(index, &error),
            }
        }
        let Armed::Sleep(datagrams) = self.datagrams.arm() else {
            self.are_datagrams_due = true;
            return Armed::Ready;
        };
        if self.news || !self.reports.is_empty() || !self.closing.is_empty() {
            return Armed::Ready;
        }
        self.armed = true;
        let tick = self.clock.period().saturating_sub(self.clock.last_tick.elapsed());
        let tick = if are_rings_closing { tick } else { tick.min(TICK) };
        Armed::Sleep(datagrams.into_iter().chain((!self.linked.is_empty()).then_some(tick)).min())
    }

    /// Does what is too slow for every poll.
    fn look_around(&mut self) {
        let now = Instant::now();
        if self.armed || now >= self.clock.last_calls + CALLS_PERIOD {
            self.clock.last_calls = now;
            self.serve_manager();
        }
        // A sleeper that a completion woke can see to its device's events the next time.
        if self.armed && !self.news || now >= self.clock.last_events + EVENTS_PERIOD {
            self.clock.last_events = now;
            self.serve_events();
        }
        self.cache.sweep();
        self.tick(now);
        self.are_datagrams_due |= self.datagrams.arm() == Armed::Ready;
    }

    #[inline]
    fn post_listed(&mut self) {
        let mut at = 0;
        while let Some(&index) = self.listed.get(at) {
            if self.flush(index) | self.post_pieces(index, true) {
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
                WorkId::Sent { link, .. } if !self.links[link].owns(&wc) => {}
                WorkId::Sent { link, serial } if wc.status == IBV_WC_SUCCESS => self.retire(link, serial),
                WorkId::Sent { link, .. } => {
                    // What a peer wrote before it ended is still delivered.
                    if self.read_ring(link, sink) {
                        self.lose_by(link, &wc);
                    }
                }
                WorkId::SharedSlot(slot) => self.receive_shared(rail, slot, &wc, sink),
                WorkId::OwnSlot { link, slot } => self.receive_own(link, slot, &wc, sink),
                WorkId::DatagramSlot(_) | WorkId::DatagramsSent(_) if wc.status != IBV_WC_SUCCESS => {
                    self.lose_rail(rail, &Error(format!("a datagram failed ({})", describe(&wc))));
                }
                WorkId::DatagramsSent(count) => self.datagrams.network().note_sent(rail, count),
                WorkId::DatagramSlot(slot) => {
                    let sender = self.datagrams.network().note_arrival(rail, slot, wc.byte_len as usize);
                    if let Some(peer) =
                        sender.filter(|&peer| peer < self.config.size && peer != self.config.rank)
                    {
                        self.meet(peer);
                    }
                    self.are_datagrams_due = true;
                }
            }
        }
    }

    /// Destroys closed links' queue pairs. Only then is the device sure to be done with the memory of their
    /// transfers, so this comes before any report of a loss.
    #[cold]
    fn destroy_closed(&mut self, sink: &mut dyn Sink) {
        const MAX_BATCHES: usize = 1024;
        while let Some(link) = self.closing.pop() {
            // Destroying a queue pair drops its completions, and with them buffers of the shared receive queue.
            for _ in 0..MAX_BATCHES {
                if link.qp.is_none() || !matches!(self.rails[link.rail].look(), Ok(1..)) {
                    break;
                }
                self.complete(link.rail, sink);
            }
            self.rails[link.rail].free_rings.extend(link.eager.ring());
        }
        for (rail, slot) in self.closing_slots.drain(..) {
            self.rails[rail].pool().free.push(slot);
        }
    }

    fn tick(&mut self, now: Instant) {
        let elapsed = now.saturating_duration_since(self.clock.last_tick);
        if elapsed < self.clock.period() {
            return;
        }
        (self.clock.last_tick, self.clock.hurry) = (now, false);
        for peer in self.linked.clone() {
            self.peers[peer].links.clone().for_each(|index| self.tick_link(index, elapsed));
        }
    }

    fn tick_link(&mut self, index: usize, elapsed: Duration) {
        let link = &mut self.links[index];
        match link.stage {
            Stage::Idle | Stage::Dead => {}
            // Time in which we did not run, as when the job was suspended, is not the peer's fault.
            Stage::Calling | Stage::Ready => self.keep_calling(index, elapsed.min(20 * TICK)),
            // Other drivers fail a request on a closed connection, but siw may never complete it.
            Stage::Up if link.is_closed && !link.stirred && !link.sent.is_empty() => self.lose(index, CLOSED),
            Stage::Up => {
                link.waited =
                    if std::mem::take(&mut link.stirred) { Duration::ZERO } else { link.waited + elapsed };
                let unconfirmed = link.unsignalled > 0 && !link.waited.is_zero();
                // In other modes the datagram protocol watches the peer.
                let is_watching = link.first && self.peers[link.peer].mode == Mode::Connected;
                let silent = is_watching && link.sent.is_empty() && link.waited >= self.clock.keepalive;
                if (unconfirmed || silent) && link.has_room(&self.rails[link.rail], 1) {
                    self.probe(index, Work::Probe);
                }
                self.clock.hurry |= self.links[index].unsignalled > 0;
            }
        }
    }

    /// Loses the peer of a link on which a work request failed, unless that was the trial of a further link.
    #[cold]
    pub(crate) fn lose_by(&mut self, index: usize, wc: &ibv_wc) {
        let meaning = match wc.status {
            IBV_WC_RETRY_EXC_ERR => "it does not answer, so its process has ended or the network is down",
            IBV_WC_WR_FLUSH_ERR => CLOSED,
            IBV_WC_REM_ACCESS_ERR => "it refused a read or write of memory that it has not registered",
            _ => "a work request failed",
        };
        let (cause, link) = (format!("{meaning} ({})", describe(wc)), &mut self.links[index]);
        if link.first || link.stage == Stage::Up {
            self.lose(index, &cause);
        } else {
            self.rails[link.rail].room += link.sent.drain(..).count() as i32;
            self.note(index, Err(Error(cause)));
        }
    }
}

fn describe(wc: &ibv_wc) -> String {
    format!("{}, vendor code {:#x}", describe_status(wc.status), wc.vendor_err)
}
