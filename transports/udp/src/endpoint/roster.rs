//! The peers in use, and which of them need attention.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tramline_transport::{Error, Rank};

use crate::card::Directory;
use crate::network::{Micros, NEVER};
use crate::peer::Peer;

/// Lists that keep the cost of a poll to the peers that have something to do.
pub struct Agenda {
    /// Peers with something to send at the next poll.
    pub ready: VecDeque<Rank>,
    timed: Vec<Rank>,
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
        self.deadline = self.deadline.min(deadline);
        if deadline != NEVER && !std::mem::replace(&mut peer.pace.is_timed, true) {
            self.timed.push(peer.rank);
        }
    }
}

pub struct Roster {
    pub directory: Directory,
    pub agenda: Agenda,
    peers: Vec<Option<Box<Peer>>>,
    in_use: Vec<Rank>,
    lost: FxHashMap<Rank, Error>,
}

impl Roster {
    pub fn new(directory: Directory) -> Roster {
        Roster {
            peers: (0..directory.ranks()).map(|_| None).collect(),
            directory,
            agenda: Agenda { ready: VecDeque::new(), timed: Vec::new(), deadline: NEVER },
            in_use: Vec::new(),
            lost: FxHashMap::default(),
        }
    }

    pub fn in_use(&self) -> &[Rank] {
        &self.in_use
    }

    pub fn peers(&self) -> impl Iterator<Item = &Peer> {
        self.in_use.iter().filter_map(|&rank| self.peers[rank as usize].as_deref())
    }

    /// A peer that is in use.
    #[inline]
    pub fn find(&mut self, rank: Rank) -> Option<(&mut Peer, &mut Agenda)> {
        Some((self.peers.get_mut(rank as usize)?.as_deref_mut()?, &mut self.agenda))
    }

    /// Any peer that was introduced and is not lost.
    #[inline]
    pub fn meet(&mut self, rank: Rank) -> Option<(&mut Peer, &mut Agenda)> {
        if self.peers.get(rank as usize)?.is_none() {
            self.add(rank);
        }
        self.find(rank)
    }

    #[cold]
    fn add(&mut self, rank: Rank) {
        if let Some(contact) = self.directory.contact(rank).filter(|_| !self.lost.contains_key(&rank)) {
            self.peers[rank as usize] = Some(Box::new(Peer::new(rank, contact, &self.directory)));
            self.in_use.push(rank);
        }
    }

    pub fn lose(&mut self, rank: Rank, cause: Error) {
        self.peers[rank as usize] = None;
        self.in_use.retain(|&other| other != rank);
        self.lost.insert(rank, cause);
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

    /// The peers that have a timer. Each must set it again.
    pub fn take_timed(&mut self) -> Vec<Rank> {
        let timed = std::mem::take(&mut self.agenda.timed);
        self.agenda.deadline = NEVER;
        for &rank in &timed {
            if let Some((peer, _)) = self.find(rank) {
                peer.pace.is_timed = false;
            }
        }
        timed
    }
}
