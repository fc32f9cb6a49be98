//! Going on without a peer.

use tramline_transport::{Error, Rank};

use crate::engine::Core;
use crate::requests::Stage;
use crate::{Engine, Envelope, Fault, Request};

/// A dead peer's last frames are read by this many polls at most, however much the living send meanwhile.
const LAST_POLLS: usize = 4096;

impl Engine {
    /// Fails all that involves a peer that has died, after taking in what it had sent.
    pub fn lose(&mut self, peer: Rank, cause: String) {
        let _ = (0..LAST_POLLS).all(|_| self.poll());
        self.links.provider(self.core.peers.path(peer)).abandon(peer, &Error(cause.clone()));
        self.core.lose(peer, cause);
        self.poll();
    }

    /// Says that a peer's process is stopped, so that its silence is no loss, or that it runs again.
    pub fn set_stopped(&mut self, peer: Rank, is_stopped: bool) {
        self.links.provider(self.core.peers.path(peer)).set_stopped(peer, is_stopped);
    }

    /// The fault of a peer that is lost.
    pub fn loss(&mut self, peer: Rank) -> Option<Box<Fault>> {
        self.core.peers.loss(peer).map(|fault| Box::new(fault.clone()))
    }

    /// Withdraws a send or a receive that has not been matched, and makes it fail.
    pub fn give_up(&mut self, request: Request, fault: &Fault) {
        if let Some(slot) = self.core.requests.active(request).filter(|slot| slot.stage.is_unmatched()) {
            slot.fault = Some(Box::new(fault.clone()));
            self.cancel(request);
        }
    }

    /// As [`Engine::give_up`], for every one to whose envelope `verdict` gives a fault.
    pub fn give_up_all<'f>(&mut self, verdict: impl Fn(Envelope) -> Option<&'f Fault>) {
        let open = self.core.requests.all_active().filter(|(_, slot)| slot.stage.is_unmatched());
        let doomed: Vec<_> =
            open.filter_map(|(request, slot)| Some((request, verdict(slot.envelope)?))).collect();
        doomed.into_iter().for_each(|(request, fault)| self.give_up(request, fault));
    }
}

impl Core {
    /// Fails all that involves `rank`, now and later.
    #[cold]
    pub fn lose(&mut self, rank: Rank, cause: String) {
        self.cut_off(rank, Box::new(Fault::Lost { peer: rank, cause }));
    }

    pub(crate) fn cut_off(&mut self, rank: Rank, fault: Box<Fault>) {
        let peer = self.peers.get(rank);
        if peer.lost.is_some() {
            return;
        }
        (peer.lost, peer.credit, peer.partial) = (Some(fault.clone()), 0, None);
        peer.outbox.clear();
        peer.streams.clear();
        self.stirred = true;
        self.drop_chunks_of(rank);
        self.lose_in_windows(rank, &fault);
        let involved =
            self.requests.all_active().filter(|(_, slot)| slot.peer == rank && slot.stage != Stage::Other);
        for request in involved.map(|(request, _)| request).collect::<Vec<_>>() {
            let Some(slot) = self.requests.active(request) else { continue };
            if slot.stage == Stage::Posted {
                self.posted.remove(slot.envelope, &request);
            }
            slot.fault = Some(fault.clone());
            if slot.busy == 0 {
                self.finish_transfer(request);
            }
        }
    }
}
