//! Making links: for the busiest peers by a handover from datagrams, or for every peer by rdma_cm.

mod handover;
mod managed;
mod usage;

use std::time::Duration;

use tramline_transport::Error;

use crate::ib::{QueuePair, Receives};
use crate::link::Stage;
use crate::peer::Mode;
use crate::provider::Verbs;
use crate::sys::verbs::IBV_QPT_RC;

pub use handover::Control;
pub use usage::{Usage, WORTH_A_LINK};

/// How long transfers wait for a peer's other links once its first is up.
const GRACE: Duration = Duration::from_secs(2);

fn no_answer(patience: Duration) -> String {
    format!(
        "no answer in {patience:?}; its process has ended, or the ports are not on one network and \
         TRAMLINE_INTERFACE must choose others"
    )
}

impl Verbs {
    /// Starts to connect a link, unless that has begun.
    #[cold]
    pub(crate) fn call(&mut self, index: usize) {
        if self.links[index].stage == Stage::Idle {
            self.advance(index, Stage::Calling);
            let managed = self.rails[self.links[index].rail].is_managed();
            let outcome = if managed { self.resolve(index) } else { self.offer_link(index) };
            self.note(index, outcome);
        }
    }

    fn advance(&mut self, index: usize, stage: Stage) {
        let link = &mut self.links[index];
        link.stage = stage;
        let peer = link.peer;
        if self.peers[peer].mode == Mode::Datagrams {
            self.set_mode(peer, Mode::Connecting);
        }
        // A sleeper must learn of the new timer, and a sender of the new room.
        (self.clock.hurry, self.news) = (true, true);
    }

    #[cold]
    pub(crate) fn come_up(&mut self, index: usize) {
        self.advance(index, Stage::Up);
        self.counts.connections += 1;
        let link = &mut self.links[index];
        link.stirred = true;
        let peer = link.peer;
        if link.first && self.is_managed(peer) {
            self.set_mode(peer, Mode::Connected);
        } else if self.links[index].first {
            self.set_mode(peer, Mode::Draining);
            self.watch(peer);
        }
        // It may have credits to grant.
        self.list(index);
        self.dispatch(peer);
    }

    fn make_qp(&mut self, index: usize, receives: Receives) -> Result<(), Error> {
        let link = &mut self.links[index];
        let rail = &mut self.rails[link.rail];
        let make = || {
            QueuePair::new(IBV_QPT_RC, &rail.completions, rail.link_depth, receives.clone(), link.id.as_ref())
        };
        // Its queues count as pinned memory.
        let qp = make().or_else(|error| if self.cache.evict_unused() { make() } else { Err(error) })?;
        rail.links.insert(qp.number, index);
        link.qp = Some(qp);
        Ok(())
    }

    /// A tick of a link that is connecting.
    pub(crate) fn keep_calling(&mut self, index: usize, elapsed: Duration) {
        let link = &mut self.links[index];
        let state = &self.peers[link.peer];
        // The datagram protocol notices a peer that does not answer an offer.
        if link.given_up || link.first && !self.rails[link.rail].is_managed() || state.mode == Mode::Leaving {
            return;
        }
        self.clock.hurry |= !state.is_stopped;
        if state.is_stopped || !link.first && state.mode != Mode::Connected {
            link.waited = Duration::ZERO;
            link.setback.iter_mut().for_each(|setback| setback.1 = Duration::ZERO);
            return;
        }
        link.waited += elapsed;
        let patience = if link.first { self.config.peer_timeout } else { GRACE };
        if link.waited >= patience {
            let setback = link.setback.as_ref().map(|setback| format!(" ({})", setback.0));
            self.note(index, Err(Error(no_answer(patience) + &setback.unwrap_or_default())));
        } else if link.id.is_none() && link.setback.as_ref().is_some_and(|setback| link.waited >= setback.1) {
            let outcome = self.resolve(index);
            self.note(index, outcome);
        }
    }

    /// Acts on a failure to connect. A peer is lost only if it has no datagrams and this is its first link.
    pub(crate) fn note(&mut self, index: usize, outcome: Result<(), Error>) {
        let (Err(error), link) = (outcome, &mut self.links[index]) else { return };
        let (peer, rail) = (link.peer, &self.rails[link.rail]);
        if link.first && rail.is_managed() {
            self.lose(index, &error.0);
        } else if link.first {
            if self.counts.failed_connections == 0 {
                tramline_transport::warn!("verbs: using datagrams to rank {peer}, which is slower: {error}");
            }
            self.counts.failed_connections += 1;
            self.stay_with_datagrams(peer);
        } else if !std::mem::replace(&mut link.given_up, true) && self.peers[peer].mode != Mode::Leaving {
            tramline_transport::warn!(
                "verbs: not striping over {} to rank {peer} at {}: {error}",
                rail.name,
                link.far
            );
            self.dispatch(peer);
        }
    }
}
