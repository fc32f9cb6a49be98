//! Going on without a peer.
//!
//! A provider notices the loss only of peers that it talks to. The other ranks may wait for one that has given
//! up, so a loss is reported to the whole job. Each rank passes a report on once, to the ranks 1, 2, 4 and so on
//! ahead of it: a binomial graph, as in the revoke operation of ULFM.

use std::task::Waker;

use rustc_hash::FxHashMap;
use tramline_datatype::Buf;
use tramline_transport::{Error, LocalProvider, MIN_FRAME, Rank};

use crate::engine::Core;
use crate::links::Path;
use crate::outbox::Out;
use crate::rendezvous::Action;
use crate::requests::RequestState;
use crate::wire::{self, Control, Malformed};
use crate::{ANY_SOURCE, Engine, Envelope, Fault, Request};

/// A dead peer's last frames are read by this many polls at most, however much the living send meanwhile.
const LAST_POLLS: usize = 4096;

/// The ranks that this one or another has lost contact with.
#[derive(Default)]
pub struct LossReports {
    /// Each such rank and the cause, in the order of hearing.
    reports: Vec<(Rank, String)>,
    /// How many of them each neighbour has been sent.
    sent: FxHashMap<Rank, usize>,
    waker: Option<Waker>,
}

impl LossReports {
    fn has(&self, rank: Rank) -> bool {
        self.reports.iter().any(|report| report.0 == rank)
    }
}

impl<L: LocalProvider> Engine<L> {
    /// Hands `waker` to [`Engine::take_woken`] whenever [`Engine::unreachable`] has grown, or notices have come.
    pub fn watch_news(&mut self, waker: Waker) {
        self.core.reports.waker = Some(waker);
    }

    /// The ranks that any rank of the job has lost contact with, and why. One of them may be this rank, or one that
    /// it can still reach.
    pub fn unreachable(&self) -> &[(Rank, String)] {
        &self.core.reports.reports
    }

    /// Fails all that involves a peer that has died, after taking in what it had sent.
    pub fn lose(&mut self, peer: Rank, cause: String) {
        // This comes first, so that the peer's network is among those that every poll reads.
        let path = self.core.peers.get(peer).route.path;
        let _ = (0..LAST_POLLS).all(|_| self.poll());
        self.links.provider(path).abandon(peer, &Error(cause.clone()));
        self.core.cut_off(peer, Box::new(Fault::Lost { peer, cause }));
        self.poll();
    }

    /// Says that a peer's process is stopped, so that its silence is no loss, or that it runs again.
    pub fn set_stopped(&mut self, peer: Rank, is_stopped: bool) {
        self.links.provider(self.core.peers.path(peer)).set_stopped(peer, is_stopped);
    }

    /// The fault of a peer that the caller waits for, if that is lost.
    pub fn loss(&mut self, peer: Rank) -> Option<Box<Fault>> {
        self.core.peers.expect(peer);
        self.core.peers.loss(peer).map(|fault| Box::new(fault.clone()))
    }

    /// Withdraws a send or a receive that has not been matched, and makes it fail.
    pub fn give_up(&mut self, request: Request, fault: &Fault) {
        if let Some(slot) = self.core.requests.active(request).filter(|slot| slot.state.is_unmatched()) {
            slot.fault = Some(Box::new(fault.clone()));
            self.cancel(request);
        }
    }

    /// As [`Engine::give_up`], for every one to whose envelope and cookie `verdict` gives a fault.
    pub fn give_up_all(&mut self, verdict: impl Fn(Envelope, u32) -> Option<Box<Fault>>) {
        let open = self.core.requests.all_active().filter(|(_, slot)| slot.state.is_unmatched());
        let doomed: Vec<_> = open
            .filter_map(|(request, slot)| Some((request, verdict(slot.envelope, slot.cookie)?)))
            .collect();
        doomed.into_iter().for_each(|(request, fault)| self.give_up(request, &fault));
    }

    /// What a receive from any source asks for, and its cookie, while it has no message.
    pub fn posted_wildcard(&mut self, request: Request) -> Option<(Envelope, u32)> {
        let slot = self.core.requests.active(request).filter(|slot| slot.state == RequestState::Posted)?;
        (slot.envelope.source == ANY_SOURCE).then_some((slot.envelope, slot.cookie))
    }

    /// Drops the unmatched eager messages that no receive will come for, which returns their credit.
    pub fn discard_unmatched(&mut self, is_unwanted: impl Fn(Envelope) -> bool) {
        let eager = self.core.unexpected.iter().filter(|(.., message)| message.body.waiting_send().is_none());
        let unwanted: Vec<_> =
            eager.map(|(key, envelope, _)| (key, envelope)).filter(|found| is_unwanted(found.1)).collect();
        for (key, envelope) in unwanted {
            if self.core.unexpected.find(envelope) == Some(key)
                // SAFETY: the buffer is empty.
                && let Ok(request) = unsafe { self.receive(None, envelope, Buf::EMPTY, 0) }
            {
                self.detach(request);
            }
        }
    }
}

impl Core {
    pub(crate) fn wake_watcher(&mut self) {
        self.requests.woken.extend(self.reports.waker.clone());
    }

    /// Gives up a peer that its provider still takes for sound.
    #[cold]
    pub(crate) fn condemn(&mut self, rank: Rank, cause: Error) {
        // The peer may be writing to a buffer of a request that fails now. The provider stops that before the engine
        // is unlocked. Within a node the peer writes only during a transfer, which keeps its request busy.
        if let Path::Network(_) = self.peers.path(rank) {
            self.actions.push_front(Action::Disconnect(rank, cause.clone()));
        }
        self.lose_and_report(rank, cause.0);
    }

    /// Fails all that involves `rank`, and tells the job.
    #[cold]
    pub(crate) fn lose_and_report(&mut self, rank: Rank, cause: String) {
        if self.peers.get(rank).lost.is_none() {
            let report = format!("rank {} lost contact with it: {cause}", self.rank);
            self.cut_off(rank, Box::new(Fault::Lost { peer: rank, cause }));
            self.report(rank, report);
        }
    }

    pub(crate) fn on_unreachable(&mut self, rank: Rank, cause: &[u8]) -> Result<(), Malformed> {
        if rank as usize >= self.peers.count() {
            return Err(Malformed);
        }
        self.report(rank, String::from_utf8_lossy(cause).into());
        Ok(())
    }

    fn report(&mut self, rank: Rank, cause: String) {
        if !self.reports.has(rank) {
            self.reports.reports.push((rank, cause));
            self.wake_watcher();
        }
        let (own, size) = (self.rank as usize, self.peers.count());
        let ahead = |distance: usize| ((own + distance) % size) as Rank;
        let is_sound = |&rank: &Rank| !self.reports.has(rank) && self.peers.loss(rank).is_none();
        let distances = (0..size.next_power_of_two().ilog2()).map(|level| 1 << level);
        let sound = distances.filter_map(|distance| (distance..size).map(ahead).find(is_sound));
        // The next rank hears even if it is the one reported, since this rank may still reach it.
        let neighbours: Vec<Rank> = sound.chain([ahead(1)]).filter(|&rank| rank != self.rank).collect();
        for neighbour in neighbours {
            let sent = self.reports.sent.insert(neighbour, self.reports.reports.len()).unwrap_or(0);
            // The number of a process of another job means nothing to the neighbour.
            for (rank, cause) in
                self.reports.reports[sent..].iter().filter(|report| (report.0 as usize) < size)
            {
                let control = Control { kind: wire::UNREACHABLE, value: *rank };
                let mut frame = [bytemuck::bytes_of(&control), cause.as_bytes()].concat();
                frame.truncate(MIN_FRAME);
                self.peers.queue(neighbour, Out::Frame(frame));
            }
        }
    }

    /// Fails all that involves `rank`, now and later.
    pub(crate) fn cut_off(&mut self, rank: Rank, fault: Box<Fault>) {
        let peer = self.peers.get(rank);
        if peer.lost.is_some() {
            return;
        }
        (peer.lost, peer.credit, peer.partial) = (Some(fault.clone()), 0, None);
        peer.outbox.clear();
        peer.fetched.clear();
        peer.streams.clear();
        self.has_progressed = true;
        self.drop_chunks_of(rank);
        self.lose_in_windows(rank, &fault);
        let involved = self
            .requests
            .all_active()
            .filter(|(_, slot)| slot.peer == rank && slot.state != RequestState::Other);
        for request in involved.map(|(request, _)| request).collect::<Vec<_>>() {
            let Some(slot) = self.requests.active(request) else { continue };
            if slot.state == RequestState::Posted {
                self.posted.remove(slot.envelope, request);
            }
            slot.fault = Some(fault.clone());
            if slot.busy == 0 {
                self.finish_transfer(request);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::BorrowedFd;
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;

    use tramline_transport::{Armed, Limits, Provider, Sink};

    use super::*;
    use crate::loopback::Loopback;
    use crate::{Config, Fabric};

    /// A network on which rank 1 sends nonsense until it is abandoned.
    struct Babbler(Arc<AtomicBool>);

    impl Provider for Babbler {
        fn name(&self) -> &'static str {
            "babbler"
        }
        fn limits(&self) -> Limits {
            Loopback::new(1).limits()
        }
        fn address(&self) -> Vec<u8> {
            Vec::new()
        }
        fn insert_address(&mut self, _: Rank, _: &[u8]) -> Result<String, Error> {
            Ok(String::new())
        }
        fn reserve(&mut self, _: Rank, _: usize) -> Option<&mut [u8]> {
            None
        }
        fn commit(&mut self, _: Rank, _: usize) {}
        fn poll(&mut self, sink: &mut dyn Sink) -> bool {
            sink.frame(1, &[0xff; 8]);
            true
        }
        fn arm(&mut self) -> Armed {
            Armed::Ready
        }
        fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
            Vec::new()
        }
        fn is_settled(&self) -> bool {
            true
        }
        fn abandon(&mut self, peer: Rank, _: &Error) {
            self.0.store(peer == 1, Relaxed);
        }
    }

    #[test]
    fn a_buffer_goes_back_only_once_the_provider_has_given_up_a_faulty_peer() {
        let is_abandoned = Arc::new(AtomicBool::new(false));
        let networks = vec![Box::new(Babbler(is_abandoned.clone())) as _];
        let fabric = Fabric { size: 2, networks, ..Fabric::default() };
        let mut engine = Engine::<tramline_shm::Shm>::new(0, fabric, Config::default());
        // SAFETY: the buffer is empty.
        let request =
            unsafe { engine.receive(Some(1), Envelope { context: 0, source: 1, tag: 0 }, Buf::EMPTY, 0) };
        engine.poll();
        assert!(matches!(*engine.take(request.unwrap()).unwrap().unwrap_err(), Fault::Lost { peer: 1, .. }));
        assert!(is_abandoned.load(Relaxed));
    }
}
