//! Connects links through rdma_cm, as iWARP needs.
//!
//! If both ends call at once, the lower rank's call wins. iWARP has no way to say "not ready", so each
//! first link has receive buffers of its own and the sender needs a credit for each. It also wants the
//! caller to speak first.

use tramline_transport::Error;

use crate::ib::cm::{Event, Id, Terms};
use crate::ib::{Buffers, Receives};
use crate::link::{Stage, Work};
use crate::provider::Verbs;
use crate::rail::GRANT_SLOTS;
use crate::sizes::{RETRIES, ack_timeout};

impl Verbs {
    pub(super) fn resolve(&mut self, index: usize) -> Result<(), Error> {
        let link = &mut self.links[index];
        let here = &self.rails[link.rail].address;
        let (from, to) = (here.socket(here.gid, 0), here.socket(link.far.gid(), link.far.door as u16));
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
                _ => {}
            }
        }
    }

    fn step(&mut self, index: usize, event: Event) -> Result<(), Error> {
        let link = &self.links[index];
        match event {
            Event::AddressResolved => self.id(index).resolve_route(),
            Event::RouteResolved => {
                let terms = self.equip(index)?;
                self.id(index).connect(terms, bytemuck::bytes_of(&self.hello(index)))
            }
            // The one who was called is up when the caller's first credits come.
            Event::Established if link.stage == Stage::Ready && link.first => Ok(()),
            Event::Established => {
                let speaks = link.stage == Stage::Calling && !link.first;
                self.come_up(index);
                if speaks && self.links[index].has_room(&self.rails[self.links[index].rail], 1) {
                    self.probe(index, Work::Probe);
                }
                Ok(())
            }
            // Its own call is on the way.
            Event::Rejected if link.peer < self.config.rank => Ok(()),
            Event::Rejected => Err(Error("it refused to connect, so its process has ended or failed".into())),
            Event::Other(what) => Err(Error(format!("rdma_cm gave {what}"))),
            Event::Request(..) => unreachable!("requests come to listeners"),
        }
    }

    fn consider(&mut self, rail: usize, mut id: Id, greeting: &[u8]) {
        let Some((index, _)) = self.link_for(rail, greeting) else { return id.reject() };
        let link = &mut self.links[index];
        if link.stage > Stage::Calling || (link.stage == Stage::Calling && self.config.rank < link.peer) {
            return id.reject();
        }
        id.set_tag(index);
        // Our own call, if any, ends here.
        (link.qp, link.ring) = (None, None);
        link.id = Some(id);
        self.advance(index, Stage::Ready);
        let outcome = self.equip(index).and_then(|terms| self.id(index).accept(terms));
        self.note(index, outcome);
    }

    fn id(&self, index: usize) -> &Id {
        self.links[index].id.as_ref().expect("a link that rdma_cm speaks of has an id")
    }

    /// Makes the queue pair and its receive buffers.
    fn equip(&mut self, index: usize) -> Result<Terms, Error> {
        let slots = self.sizes.credits + GRANT_SLOTS;
        self.make_qp(index, Receives::Own(slots))?;
        let link = &mut self.links[index];
        let rail = &self.rails[link.rail];
        if link.first {
            link.ring = Some(Buffers::new(&rail.domain, slots as usize, self.sizes.slot, 0)?);
            link.owed = self.sizes.credits;
        }
        let reads = rail.end.reads.min(link.far.reads);
        (0..slots).try_for_each(|slot| self.post_own(index, slot))?;
        Ok(Terms { reads, retries: RETRIES, ack_timeout: ack_timeout(self.config.peer_timeout) })
    }
}
