//! Connects links through rdma_cm, as iWARP needs.
//!
//! If both ends call at once, the lower rank's call wins. iWARP has no way to say "not ready", so each
//! first link has receive buffers of its own. It also wants the caller to speak first.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use tramline_transport::{Error, Rank};

use crate::ib::cm::{Event, Id, Terms};
use crate::ib::{Buffers, Receives};
use crate::link::{Stage, Work};
use crate::peer::Mode;
use crate::provider::Verbs;
use crate::sizes::{GRANT_SLOTS, MAX_CONNECTIONS, MIN_CREDITS, RETRIES, ack_timeout};

/// What a caller says of itself.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Hello {
    job_key: u64,
    rank: Rank,
    unused: u32,
}

impl Verbs {
    pub(super) fn resolve(&mut self, index: usize) -> Result<(), Error> {
        let link = &mut self.links[index];
        let here = &self.rails[link.rail].address;
        let (from, to) = (here.socket(here.gid, 0), here.socket(link.far.gid(), link.far.contact as u16));
        link.id = Some(self.manager.as_ref().expect("a managed rail opened it").resolve(index, from, to)?);
        Ok(())
    }

    pub(crate) fn serve_manager(&mut self) {
        while let Some((tag, event)) = self.manager.as_ref().and_then(|manager| manager.next()) {
            self.news = true;
            match event {
                Event::Request(id, greeting) => self.consider(tag, id, &greeting),
                // A link that is up and then closed fails at its next request, if there is one.
                event
                    if self
                        .links
                        .get(tag)
                        .is_some_and(|link| link.id.is_some() && link.stage < Stage::Up) =>
                {
                    let outcome = self.step(tag, event);
                    self.note(tag, outcome);
                }
                Event::Other(_) => self
                    .links
                    .get_mut(tag)
                    .into_iter()
                    .for_each(|link| link.is_closed = link.stage == Stage::Up),
                _ => {}
            }
        }
    }

    fn step(&mut self, index: usize, event: Event) -> Result<(), Error> {
        let link = &self.links[index];
        match event {
            Event::AddressResolved => return self.id(index).resolve_route(),
            Event::RouteResolved => {
                let hello = Hello { job_key: self.config.job_key, rank: self.config.rank, unused: 0 };
                let terms = self.equip(index)?;
                return self.id(index).connect(terms, bytemuck::bytes_of(&hello));
            }
            // The one who was called is up when the caller's first credits come.
            Event::Established if link.stage == Stage::Ready && link.first => {}
            Event::Established => {
                let speaks = link.stage == Stage::Calling && !link.first;
                self.come_up(index);
                if speaks && self.links[index].has_room(&self.rails[self.links[index].rail], 1) {
                    self.probe(index, Work::Probe);
                }
            }
            Event::Rejected => self.call_later(index, "it refused to connect".into()),
            Event::Other(what) => self.call_later(index, format!("rdma_cm gave {what}")),
            Event::Request(..) => unreachable!("requests come to listeners"),
        }
        Ok(())
    }

    /// A listener whose backlog is full refuses, and a busy network loses the search for an address.
    fn call_later(&mut self, index: usize, setback: String) {
        self.hang_up(index);
        let link = &mut self.links[index];
        let pause = link.waited.clamp(Duration::from_millis(20), Duration::from_millis(500));
        link.setback = Some((setback, link.waited + pause));
        self.advance(index, Stage::Calling);
    }

    /// Ends a call that has not got through.
    fn hang_up(&mut self, index: usize) {
        let link = &mut self.links[index];
        let rail = &mut self.rails[link.rail];
        if let Some(qp) = link.qp.take() {
            rail.links.remove(&qp.number);
        }
        rail.receive_room += link.own_buffers.take().map_or(0, |own| own.1 + GRANT_SLOTS);
        link.id = None;
    }

    /// The link that a greeting which came over `rail` is about, unless it is a stray.
    fn link_for(&mut self, rail: usize, greeting: &[u8]) -> Option<usize> {
        let Hello { job_key, rank, .. } = bytemuck::pod_read_unaligned(greeting.get(..size_of::<Hello>())?);
        let is_ours = job_key == self.config.job_key && rank < self.config.size;
        if !is_ours || matches!(self.meet(rank), Mode::Unknown | Mode::Lost) {
            return None;
        }
        self.links_to(rank).find(|&index| self.links[index].rail == rail)
    }

    fn consider(&mut self, rail: usize, mut id: Id, greeting: &[u8]) {
        let Some(index) = self.link_for(rail, greeting) else { return id.reject() };
        let link = &self.links[index];
        if link.stage > Stage::Calling || (link.id.is_some() && self.config.rank < link.peer) {
            return id.reject();
        }
        id.set_tag(index);
        self.hang_up(index);
        self.links[index].id = Some(id);
        self.advance(index, Stage::Ready);
        match self.equip(index).map(|terms| self.id(index).accept(terms)) {
            Ok(Ok(())) => {}
            // The caller may have given up this call while it waited here.
            Ok(Err(error)) => self.call_later(index, error.0),
            Err(error) => self.note(index, Err(error)),
        }
    }

    fn id(&self, index: usize) -> &Id {
        self.links[index].id.as_ref().expect("a link that rdma_cm speaks of has an id")
    }

    /// Makes the queue pair and its receive buffers.
    fn equip(&mut self, index: usize) -> Result<Terms, Error> {
        // The first peers are the likeliest to be busy, and the others must not take much memory each.
        let is_early = self.linked.iter().take(MAX_CONNECTIONS).any(|&peer| peer == self.links[index].peer);
        let credits = if is_early { self.sizes.credits } else { MIN_CREDITS };
        let slots = credits + GRANT_SLOTS;
        self.make_qp(index, Receives::Own(slots))?;
        let link = &mut self.links[index];
        let rail = &mut self.rails[link.rail];
        if link.first {
            rail.receive_room = rail.receive_room.checked_sub(slots).ok_or_else(|| {
                let peers = self.linked.len() - 1;
                Error(format!(
                    "the device's completion queue has room for {peers} peers; try TRAMLINE_PROVIDER=udp"
                ))
            })?;
            link.own_buffers =
                Some((Buffers::new(&rail.domain, slots as usize, self.sizes.slot, 0)?, credits));
        }
        let reads = rail.end.reads.min(link.far.reads);
        (0..slots).try_for_each(|slot| self.post_own(index, slot))?;
        Ok(Terms { reads, retries: RETRIES, ack_timeout: ack_timeout(self.config.peer_timeout) })
    }
}
