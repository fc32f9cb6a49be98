//! The peers in use, and which of them need attention.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tramline_transport::{Error, PeerTable, Rank, Resolver};

use crate::address::Directory;
use crate::network::{Micros, NEVER};
use crate::peer::Peer;

/// Lists that keep the cost of a poll to the peers that have something to do.
pub struct Agenda {
    /// Peers with something to send at the next poll.
    pub ready: VecDeque<Rank>,
    /// An entry whose time is no longer its peer's `timer_at` is void.
    timers: BinaryHeap<Reverse<(Micros, Rank)>>,
    /// No peer's timer is due before this.
    pub deadline: Micros,
}

impl Agenda {
    #[inline]
    pub fn make_ready(&mut self, peer: &mut Peer) {
        if !std::mem::replace(&mut peer.pace.is_ready, true) {
            self.ready.push_back(peer.rank);
        }
    }

    #[inline]
    pub fn set_timer(&mut self, peer: &mut Peer, now: Micros) {
        let deadline = peer.deadline(now);
        if deadline < peer.pace.timer_at {
            (peer.pace.timer_at, self.deadline) = (deadline, self.deadline.min(deadline));
            self.timers.push(Reverse((deadline, peer.rank)));
        }
    }
}

/// An endpoint's table of peers.
pub struct Roster {
    pub directory: Directory,
    pub agenda: Agenda,
    pub resolver: Option<Arc<dyn Resolver>>,
    /// Peers whose address was of no use, which the next poll reports.
    pub unreachable: Vec<(Rank, Error)>,
    peers: PeerTable<Peer>,
    in_use: Vec<Rank>,
    /// Where among those the last search for an unsettled peer ended.
    unsettled: Cell<usize>,
    lost: FxHashMap<Rank, Error>,
}

impl Roster {
    pub fn new(directory: Directory) -> Roster {
        Roster {
            resolver: None,
            unreachable: Vec::new(),
            peers: PeerTable::default(),
            directory,
            agenda: Agenda { ready: VecDeque::new(), timers: BinaryHeap::new(), deadline: NEVER },
            in_use: Vec::new(),
            unsettled: Cell::new(0),
            lost: FxHashMap::default(),
        }
    }

    pub fn in_use(&self) -> &[Rank] {
        &self.in_use
    }

    pub fn peers(&self) -> impl Iterator<Item = &Peer> {
        self.in_use.iter().filter_map(|&rank| self.peers.get(rank))
    }

    /// Whether every peer is settled. Asking again and again does not go over the settled ones each time.
    pub fn is_settled(&self) -> bool {
        let start = self.unsettled.get().min(self.in_use.len());
        let is_busy =
            |&index: &usize| self.peers.get(self.in_use[index]).is_some_and(|peer| !peer.is_settled());
        (start..self.in_use.len())
            .chain(0..start)
            .find(is_busy)
            .map(|index| self.unsettled.set(index))
            .is_none()
    }

    /// A peer that is in use.
    #[inline]
    pub fn find(&mut self, rank: Rank) -> Option<(&mut Peer, &mut Agenda)> {
        Some((self.peers.get_mut(rank)?, &mut self.agenda))
    }

    /// Any peer that has an address and is not lost.
    #[inline]
    pub fn meet(&mut self, rank: Rank) -> Option<(&mut Peer, &mut Agenda)> {
        if self.peers.get(rank).is_none() {
            self.add(rank);
        }
        self.find(rank)
    }

    #[cold]
    fn add(&mut self, rank: Rank) {
        if self.lost.contains_key(&rank) {
            return;
        }
        if let (None, Some(resolver)) = (self.directory.contact(rank), &self.resolver)
            && let Err(cause) = resolver.resolve(rank, &mut |address| self.directory.add(rank, address))
        {
            self.lost.insert(rank, cause.clone());
            self.unreachable.push((rank, cause));
        }
        if let Some(contact) = self.directory.contact(rank) {
            let peer = self.peers.slot(rank).insert(Box::new(Peer::new(rank, contact, &self.directory)));
            peer.pace.index = self.in_use.len();
            self.in_use.push(rank);
        }
    }

    /// From now on [`meet`](Roster::meet) does not find the rank, so none of its datagrams has any effect.
    pub fn lose(&mut self, rank: Rank, cause: Error) -> Option<Box<Peer>> {
        self.lost.insert(rank, cause);
        let peer = self.peers.slot(rank).take()?;
        self.in_use.swap_remove(peer.pace.index);
        if let Some((moved, _)) = self.in_use.get(peer.pace.index).copied().and_then(|moved| self.find(moved))
        {
            moved.pace.index = peer.pace.index;
        }
        Some(peer)
    }

    /// Why [`meet`](Roster::meet) finds no such peer.
    pub fn absence(&self, rank: Rank) -> Error {
        self.lost.get(&rank).cloned().unwrap_or_else(|| Error(format!("UDP does not reach rank {rank}")))
    }

    #[inline]
    pub fn next_ready(&mut self) -> Option<Rank> {
        let rank = self.agenda.ready.pop_front()?;
        self.find(rank)?.0.pace.is_ready = false;
        Some(rank)
    }

    /// The peers whose timer may be due. Each must set it again.
    pub fn take_due(&mut self, now: Micros) -> Vec<Rank> {
        let mut due = Vec::new();
        while let Some(&Reverse((time, rank))) = self.agenda.timers.peek().filter(|next| next.0.0 <= now) {
            self.agenda.timers.pop();
            if let Some((peer, _)) = self.find(rank).filter(|(peer, _)| peer.pace.timer_at == time) {
                peer.pace.timer_at = NEVER;
                due.push(rank);
            }
        }
        self.agenda.deadline = self.agenda.timers.peek().map_or(NEVER, |next| next.0.0);
        due
    }
}
