//! Connections on first use, by address exchange or by rdma_cm.

mod exchange;
mod managed;

use std::ops::Range;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use tramline_transport::{Error, Provider, Rank};

use crate::ib::{QueuePair, Receives};
use crate::link::{Link, Stage};
use crate::provider::{Report, Verbs};
use crate::sys::verbs::IBV_QPT_RC;

pub use exchange::Door;

/// How long transfers wait for a peer's other links once its first is up.
const GRACE: Duration = Duration::from_secs(2);

/// What one end tells the other while they connect.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Hello {
    job_key: u64,
    rank: Rank,
    /// The sender's queue pair, and its [`Stage`]. rdma_cm needs neither.
    qp: u32,
    stage: u64,
}

impl Verbs {
    /// The link that carries a peer's frames, unless the peer cannot be reached. It starts to connect if it has not.
    #[inline]
    pub(crate) fn first_link(&mut self, peer: Rank) -> Option<usize> {
        let index = self.links_to(peer).next()?;
        if self.links[index].stage == Stage::Idle {
            self.call(index);
        }
        Some(index)
    }

    #[inline]
    fn links_to(&mut self, peer: Rank) -> Range<usize> {
        match self.peers.get(peer) {
            Some(state) if !state.links.is_empty() => state.links.clone(),
            _ => self.make_links(peer),
        }
    }

    #[cold]
    fn make_links(&mut self, peer: Rank) -> Range<usize> {
        if self.peer(peer).lost.is_some() {
            return 0..0;
        }
        if self.peers[peer].routes.is_empty()
            && let Some(resolver) = self.resolver.clone()
            && let Err(cause) = resolver.resolve(peer, &mut |address| self.insert_address(peer, address))
        {
            self.peers[peer].lost = Some(cause.clone());
            self.reports.push(Report::Failed(peer, cause));
        }
        let (state, start) = (&mut self.peers[peer], self.links.len());
        let routes = std::mem::take(&mut state.routes).into_iter().enumerate();
        self.links.extend(routes.map(|(at, (rail, far))| Link::new(peer, rail, far, at == 0)));
        state.links = start..self.links.len();
        state.links.clone()
    }

    /// The link that a greeting which came over `rail` is about, unless it is a stray.
    fn link_for(&mut self, rail: usize, greeting: &[u8]) -> Option<(usize, Hello)> {
        let hello: Hello = bytemuck::pod_read_unaligned(greeting.get(..size_of::<Hello>())?);
        if hello.job_key != self.config.job_key || hello.rank >= self.config.size {
            return None;
        }
        let index = self.links_to(hello.rank).find(|&index| self.links[index].rail == rail)?;
        Some((index, hello))
    }

    fn hello(&self, index: usize) -> Hello {
        let link = &self.links[index];
        let qp = link.qp.as_ref().map_or(0, |qp| qp.number);
        Hello { job_key: self.config.job_key, rank: self.config.rank, qp, stage: link.stage as u64 }
    }

    /// Starts to connect a link, unless that has begun.
    #[cold]
    pub(crate) fn call(&mut self, index: usize) {
        if self.links[index].stage == Stage::Idle {
            self.advance(index, Stage::Calling);
            let managed = self.rails[self.links[index].rail].is_managed();
            let outcome = if managed { self.resolve(index) } else { self.knock(index) };
            self.note(index, outcome);
        }
    }

    fn advance(&mut self, index: usize, stage: Stage) {
        self.links[index].stage = stage;
        // A sleeper must learn of the new timer, and a sender of the new room.
        (self.clock.hurry, self.news) = (true, true);
    }

    #[cold]
    pub(crate) fn come_up(&mut self, index: usize) {
        self.advance(index, Stage::Up);
        self.counts.connections += 1;
        self.links[index].stirred = true;
        // It may have credits to grant.
        self.list(index);
        self.dispatch(self.links[index].peer);
    }

    fn make_qp(&mut self, index: usize, receives: Receives) -> Result<(), Error> {
        let link = &mut self.links[index];
        let rail = &mut self.rails[link.rail];
        let qp = QueuePair::new(IBV_QPT_RC, &rail.completions, rail.link_depth, receives, link.id.as_ref())?;
        rail.links.insert(qp.number, index);
        link.qp = Some(qp);
        Ok(())
    }

    /// A tick of a link that is connecting.
    pub(crate) fn keep_calling(&mut self, index: usize, elapsed: Duration) {
        let first_is_up = self.links[self.peers[self.links[index].peer].links.start].stage == Stage::Up;
        let link = &mut self.links[index];
        if link.given_up {
            return;
        } else if self.peers[link.peer].is_stopped {
            (link.waited, link.ask_again) = (Duration::ZERO, Duration::ZERO);
            return;
        }
        self.clock.hurry = true;
        if !link.first && !first_is_up {
            return;
        }
        link.waited += elapsed;
        let patience = if link.first { self.config.peer_timeout } else { GRACE };
        if link.waited >= patience {
            let cause = format!(
                "no answer in {patience:?}; its process has ended, or the ports are not on one network and \
                 TRAMLINE_INTERFACE must choose others"
            );
            self.note(index, Err(Error(cause)));
        } else if link.waited >= link.ask_again && !self.rails[link.rail].is_managed() {
            let outcome = self.knock(index);
            self.note(index, outcome);
        }
    }

    /// Acts on a failure to connect. Without its first link a peer is lost; the others only add speed.
    fn note(&mut self, index: usize, outcome: Result<(), Error>) {
        let (Err(error), link) = (outcome, &mut self.links[index]) else { return };
        if link.first {
            self.lose(index, &error.0);
        } else if !std::mem::replace(&mut link.given_up, true) {
            let (peer, name) = (link.peer, &self.rails[link.rail].name);
            tramline_transport::warn!(
                "verbs: not striping over {name} to rank {peer} at {}: {error}",
                link.far
            );
            self.dispatch(peer);
        }
    }
}
