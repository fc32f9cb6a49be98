//! What is kept for a peer: the ways to it, which one its frames take, and its loss.

use std::collections::VecDeque;
use std::ops::Range;

use tramline_transport::{Error, Provider, Rank};

use crate::address::{self, Address, End};
use crate::connect::{Control, Usage};
use crate::link::{Link, Stage};
use crate::provider::{Report, Verbs};

/// Which way a peer's frames go. `connect::handover` moves a peer from one to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Its address is not known.
    #[default]
    Unknown,
    /// In datagrams. Where rdma_cm connects, nothing has been sent yet.
    Datagrams,
    /// Still in datagrams, while the first link is set up.
    Connecting,
    /// None, until all that went in datagrams has been delivered.
    Draining,
    /// Over the first link.
    Connected,
    /// None, until all that went over the links has been delivered, both ways.
    Leaving,
    Lost,
}

/// How far the two ends are in giving up their links.
#[derive(Clone, Copy, Default)]
pub struct Leaving {
    /// Whether our last record on the first link has been queued, and whether the peer's has come.
    pub has_said_last: bool,
    pub has_heard_last: bool,
    /// Whether we have said that we are done with the links, and whether the peer has.
    pub is_done_here: bool,
    pub is_done_there: bool,
}

/// One peer's links, and what waits for them.
#[derive(Default)]
pub struct Peer {
    pub mode: Mode,
    /// Our rail and the peer's, for each link that there can be. Datagrams take the first.
    pub routes: Vec<(usize, End)>,
    /// Empty until they are first wanted.
    pub links: Range<usize>,
    pub usage: Usage,
    pub leaving: Leaving,
    /// Messages about its links that wait for room among its datagrams.
    pub controls: VecDeque<Control>,
    /// Whether it is in the list of those whose links are being made or given up.
    pub is_changing: bool,
    /// Transfers that wait for links to come up, and how many are on the links.
    pub waiting: VecDeque<usize>,
    pub transfers: usize,
    pub lost: Option<Error>,
    /// Whether its process is known to be stopped, so that it cannot answer.
    pub is_stopped: bool,
}

impl Verbs {
    /// What is kept for a peer, which is made if this is the first contact.
    pub(crate) fn peer(&mut self, rank: Rank) -> &mut Peer {
        self.peers.slot(rank).get_or_insert_default()
    }

    /// A peer's mode, once its address has been looked up if that was needed.
    pub(crate) fn meet(&mut self, peer: Rank) -> Mode {
        if self.peer(peer).mode == Mode::Unknown
            && let Some(resolver) = self.resolver.clone()
            && let Err(cause) = resolver.resolve(peer, &mut |address| self.add_routes(peer, address))
        {
            self.lose_peer(peer, cause);
        }
        self.peers[peer].mode
    }

    /// Learns a peer's address, and describes the path.
    pub(crate) fn add_routes(&mut self, peer: Rank, address: &[u8]) -> Result<String, Error> {
        let (ours, Address { slot, ends: theirs }) = (self.ends(), Address::decode(address)?);
        let route = |near: End, far| (usize::from(near.rail), far);
        let routes: Vec<_> = if self.config.rank < peer {
            address::pair(&ours, &theirs).into_iter().map(|[near, far]| route(near, far)).collect()
        } else {
            address::pair(&theirs, &ours).into_iter().map(|[far, near]| route(near, far)).collect()
        };
        let Some(&(first, far)) = routes.first() else {
            return Err(address::no_network(&ours, &theirs));
        };
        self.rails[first].carry_frames(&self.sizes)?;
        self.limit_buffer_size(slot);
        let path = |&(rail, far): &(usize, End)| format!("{} to {far}", self.rails[rail].name);
        let paths: Vec<_> = routes.iter().map(path).collect();
        if self.peer(peer).mode == Mode::Unknown {
            if !self.rails[first].is_managed() {
                let size = far.datagram_size.min(ours[first].datagram_size).into();
                self.datagrams.insert_direct(
                    peer,
                    far.gid().to_canonical().to_string(),
                    size,
                    far.datagram_slots,
                )?;
                self.datagrams.network().add_route(peer, first, far);
            }
            (self.peers[peer].routes, self.peers[peer].mode) = (routes, Mode::Datagrams);
        }
        Ok(paths.join(", "))
    }

    /// Whether rdma_cm connects a peer that has routes, which then has no datagrams.
    pub(crate) fn is_managed(&self, peer: Rank) -> bool {
        self.rails[self.peers[peer].routes[0].0].is_managed()
    }

    /// The links of a peer that has routes. They are idle if they are new.
    pub(crate) fn links_to(&mut self, peer: Rank) -> Range<usize> {
        let (state, start) = (&mut self.peers[peer], self.links.len());
        if state.links.is_empty() {
            let routes = state.routes.iter().enumerate();
            self.links.extend(routes.map(|(at, &(rail, far))| Link::new(peer, rail, far, at == 0)));
            state.links = start..self.links.len();
        }
        state.links.clone()
    }

    pub(crate) fn set_mode(&mut self, peer: Rank, mode: Mode) {
        let state = &mut self.peers[peer];
        let has_links = |mode| !matches!(mode, Mode::Unknown | Mode::Datagrams | Mode::Lost);
        match (has_links(std::mem::replace(&mut state.mode, mode)), has_links(mode)) {
            (false, true) => self.linked.push(peer),
            (true, false) => self.linked.retain(|&other| other != peer),
            _ => {}
        }
        self.counts.most_linked = self.counts.most_linked.max(self.linked.len() as u64);
        self.share = self.sizes.share(self.linked.len());
        // A link is probed, which the peer's device answers even while its process is stopped.
        self.datagrams.set_stopped(peer, state.is_stopped || mode == Mode::Connected);
        // A sender must learn of the new room.
        self.news = true;
    }

    /// Gives up the peer of a link.
    #[cold]
    pub(crate) fn lose(&mut self, index: usize, cause: &str) {
        let Link { peer, rail, far, .. } = self.links[index];
        self.lose_on(peer, (rail, far), cause);
    }

    /// Gives up a peer for what happened on one of its routes.
    pub(crate) fn lose_on(&mut self, peer: Rank, (rail, far): (usize, End), cause: &str) {
        let rail = &self.rails[rail];
        let trouble = rail.trouble.map(|trouble| format!("{trouble}; ")).unwrap_or_default();
        self.lose_peer(
            peer,
            Error(format!("lost rank {peer} at {far} over {}: {trouble}{cause}", rail.name)),
        );
    }

    /// Gives up a peer for good, and ends all that was under way with it.
    pub(crate) fn lose_peer(&mut self, peer: Rank, error: Error) {
        if self.peers[peer].mode == Mode::Lost {
            return;
        }
        self.set_mode(peer, Mode::Lost);
        for index in self.peers[peer].links.clone() {
            self.close_link(index);
            self.links[index].stage = Stage::Dead;
        }
        self.datagrams.abandon(peer, &error);
        self.are_datagrams_due = true;
        self.fail_transfers(peer, &error);
        self.reports.push(Report::Failed(peer, error.clone()));
        let state = &mut self.peers[peer];
        state.controls.clear();
        state.lost = Some(error);
    }

    /// Gives up every peer that depends on a rail.
    #[cold]
    pub(crate) fn lose_rail(&mut self, rail: usize, error: &Error) {
        if std::mem::replace(&mut self.rails[rail].is_broken, true) {
            return;
        }
        self.rails[rail].trouble = None;
        tramline_transport::warn!("verbs: {}: {error}", self.rails[rail].name);
        let is_linked = |link: &&Link| link.rail == rail && link.stage != Stage::Idle;
        let mut lost: Vec<_> =
            self.links.iter().filter(is_linked).map(|link| (link.peer, link.far)).collect();
        lost.extend(self.datagrams.network().peers_on(rail));
        for (peer, far) in lost {
            self.lose_on(peer, (rail, far), &error.0);
        }
    }
}
