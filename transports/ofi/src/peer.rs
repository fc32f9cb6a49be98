//! What is known of one peer, and the rules for order, credit and silence. No I/O.

use std::collections::VecDeque;

use crate::pool::Buffer;

/// The most messages that a peer has not acknowledged. This bounds what libfabric must hold for it.
pub const WINDOW: u16 = 32;
/// A peer is lost when it has owed an answer for more ticks than this.
pub const TICKS: u32 = 8;

/// A message that has not been handed to libfabric.
pub struct Draft {
    pub buffer: Buffer,
    pub len: usize,
}

/// The state of the conversation with one rank.
#[derive(Default)]
pub struct Peer {
    /// `None` before the peer's address is inserted, and after it is lost.
    pub address: Option<u64>,
    /// Whether its address has been inserted or looked for, which happens once.
    pub is_resolved: bool,
    /// Whether it is in the provider's list of peers in use.
    pub in_use: bool,
    /// Whether it is in the provider's list of peers with something to send.
    pub listed: bool,

    /// Only the last may still grow.
    pub drafts: VecDeque<Draft>,
    /// Notices and pings that wait for a buffer.
    pub words: VecDeque<u32>,
    /// The buffers that its drafts and sends hold.
    pub buffers: usize,
    /// The poll after which it was last sent a frame, and how many it has been sent since then.
    pub burst: (u64, u32),
    /// The transfers that have pieces to start.
    pub waiting: VecDeque<usize>,
    /// The bytes of the pieces under way.
    pub moving: usize,

    /// The number of our next message.
    pub next: u16,
    /// The first of ours that it has not acknowledged.
    acknowledged: u16,
    /// The number of its next message.
    pub expected: u16,
    /// The value of `expected` that it was last told.
    pub told: u16,
    /// Whether to tell it without waiting for a message to ride on.
    pub must_tell: bool,
    /// The records of messages that overtook an earlier one.
    early: Vec<(u16, Vec<u8>)>,

    /// Whether it has answered anything since the last tick.
    pub answered: bool,
    /// Whether its process is known to be stopped, so that its silence says nothing.
    pub is_stopped: bool,
    silent_ticks: u32,
}

/// What a tick finds.
#[derive(Debug, PartialEq, Eq)]
pub enum Health {
    Fine,
    /// Nothing was asked of it, so its silence says nothing.
    Unknown,
    Lost,
}

impl Peer {
    #[inline]
    pub fn has_credit(&self) -> bool {
        self.next.wrapping_sub(self.acknowledged) < WINDOW
    }

    /// The messages that we have taken and not acknowledged.
    #[inline]
    pub fn owed(&self) -> u16 {
        self.expected.wrapping_sub(self.told)
    }

    #[inline]
    pub fn has_output(&self) -> bool {
        self.must_tell || !(self.drafts.is_empty() && self.words.is_empty() && self.waiting.is_empty())
    }

    pub fn is_settled(&self) -> bool {
        let idle =
            self.drafts.is_empty() && self.words.is_empty() && self.waiting.is_empty() && self.moving == 0;
        self.address.is_none() || idle && self.next == self.acknowledged
    }

    /// Takes an acknowledgement, unless a later one overtook it.
    #[inline]
    pub fn acknowledge(&mut self, expected: u16) {
        if (1..=self.next.wrapping_sub(self.acknowledged)).contains(&expected.wrapping_sub(self.acknowledged))
        {
            (self.acknowledged, self.answered) = (expected, true);
        }
    }

    /// Takes a message, and passes on in order the records of each whose turn has come.
    /// Returns false if the message cannot be right, or `deliver` says that one is not.
    #[inline]
    pub fn accept(&mut self, number: u16, records: &[u8], mut deliver: impl FnMut(&[u8]) -> bool) -> bool {
        if number != self.expected {
            let plausible = number.wrapping_sub(self.expected) < WINDOW
                && self.early.iter().all(|early| early.0 != number);
            self.early.push((number, records.to_vec()));
            return plausible;
        }
        let mut sound = deliver(records);
        self.expected = self.expected.wrapping_add(1);
        while sound && let Some(index) = self.early.iter().position(|early| early.0 == self.expected) {
            sound = deliver(&self.early.swap_remove(index).1);
            self.expected = self.expected.wrapping_add(1);
        }
        sound
    }

    /// Silence is counted in ticks, so time in which this rank did not run is not held against the peer.
    pub fn tick(&mut self) -> Health {
        let (answered, settled) = (std::mem::take(&mut self.answered), self.is_settled());
        self.silent_ticks = if answered || settled || self.is_stopped { 0 } else { self.silent_ticks + 1 };
        match self.silent_ticks {
            0 if !answered && !self.is_stopped => Health::Unknown,
            0..=TICKS => Health::Fine,
            _ => Health::Lost,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_that_overtake_are_put_in_order_across_the_wrap() {
        let first = u16::MAX - 5;
        let mut peer = Peer { expected: first, ..Peer::default() };
        let mut seen = Vec::new();
        for step in (0..WINDOW).map(|index| (index * 13 + 7) % WINDOW) {
            assert!(peer.accept(first.wrapping_add(step), &[step as u8], |records| {
                seen.push(u16::from(records[0]));
                true
            }));
        }
        assert_eq!(seen, (0..WINDOW).collect::<Vec<_>>());
        assert!(!peer.accept(first, &[0], |_| panic!("a repeat was delivered")));
    }

    #[test]
    fn a_stale_acknowledgement_changes_nothing() {
        let mut peer = Peer { address: Some(0), next: 2, acknowledged: u16::MAX - 29, ..Peer::default() };
        assert!(!peer.has_credit());
        peer.acknowledge(1);
        peer.acknowledge(u16::MAX);
        assert!(peer.has_credit() && peer.acknowledged == 1 && !peer.is_settled());
        peer.acknowledge(2);
        assert!(peer.is_settled());
    }

    #[test]
    fn only_a_peer_that_owes_an_answer_is_lost() {
        let mut peer = Peer { address: Some(0), ..Peer::default() };
        (0..3 * TICKS).for_each(|_| assert_eq!(peer.tick(), Health::Unknown));
        peer.next = 2;
        (0..TICKS).for_each(|_| assert_eq!(peer.tick(), Health::Fine));
        peer.acknowledge(1);
        (0..=TICKS).for_each(|_| assert_eq!(peer.tick(), Health::Fine));
        assert_eq!(peer.tick(), Health::Lost);
    }
}
