//! Which peers are the busiest, and so should have links.

use tramline_transport::Rank;

use crate::peer::Mode;
use crate::provider::Verbs;

/// Making a connection takes a millisecond or two, so a peer must first have had this much use. A frame counts
/// one, and a transfer one for each 4 KiB, up to this.
pub const WORTH_A_LINK: u32 = 16;
/// Past use counts half as much after each run of so much use of all peers together.
const HALF_LIFE: u64 = 1 << 14;
/// A peer takes another's links only if it has had twice its use and this much more. So peers that are used
/// alike, as in an all-to-all, keep what they have.
const MARGIN: u32 = 4 * WORTH_A_LINK;

/// How much a peer has been used of late.
#[derive(Default)]
pub struct Usage {
    amount: u32,
    /// The half-life in which `amount` was last brought up to date.
    period: u32,
    /// The use since links were last tried for, and how many times in a row that has failed.
    untried: u32,
    failures: u32,
}

impl Usage {
    /// `traffic` is all the use of all peers so far.
    #[inline]
    fn amount(&self, traffic: u64) -> u32 {
        let halvings = ((traffic / HALF_LIFE) as u32).wrapping_sub(self.period);
        self.amount.checked_shr(halvings).unwrap_or(0)
    }

    #[inline]
    pub fn add(&mut self, traffic: &mut u64, weight: u32) {
        (self.amount, self.period) = (self.amount(*traffic) + weight, (*traffic / HALF_LIFE) as u32);
        *traffic += u64::from(weight);
    }

    /// Notes whether the peer agreed to links. Each refusal doubles the use before the next try.
    pub fn note_answer(&mut self, has_agreed: bool) {
        self.failures = if has_agreed { 0 } else { (self.failures + 1).min(10) };
    }
}

impl Verbs {
    /// Counts something that is about to be sent to a peer with routes, and connects if it has earned that.
    pub(crate) fn note_use(&mut self, peer: Rank, weight: u32) {
        let is_managed = self.is_managed(peer);
        let state = &mut self.peers[peer];
        state.usage.add(&mut self.traffic, weight);
        if state.mode != Mode::Datagrams {
            return;
        }
        state.usage.untried += weight;
        if is_managed || state.usage.untried >= WORTH_A_LINK << state.usage.failures {
            state.usage.untried = 0;
            if is_managed || self.has_room_for(peer) {
                let first = self.links_to(peer).start;
                self.call(first);
            }
        }
    }

    /// Whether one more peer may have links now. If not, a far less busy one starts to give up its own.
    pub(super) fn has_room_for(&mut self, peer: Rank) -> bool {
        let bounded = self.linked.iter().copied().filter(|&other| !self.is_managed(other));
        if bounded.clone().count() < self.sizes.connections {
            return true;
        }
        let amount = |peer: Rank| self.peers[peer].usage.amount(self.traffic);
        let is_in = |peer: Rank, mode| self.peers[peer].mode == mode;
        // A peer that is stopped could not answer.
        let can_leave = |&other: &Rank| is_in(other, Mode::Connected) && !self.peers[other].is_stopped;
        let is_making_room = bounded.clone().filter(|&other| is_in(other, Mode::Leaving)).count() >= 4;
        if let Some(idlest) = bounded.filter(can_leave).min_by_key(|&other| amount(other))
            && amount(peer) > 2 * amount(idlest) + MARGIN
            && !is_making_room
        {
            self.leave(idlest);
        }
        false
    }
}

#[test]
fn use_fades_as_other_peers_are_used() {
    let (mut early, mut late, mut traffic) = (Usage::default(), Usage::default(), 0);
    early.add(&mut traffic, 1000);
    (0..2 * HALF_LIFE).for_each(|_| late.add(&mut traffic, 1));
    assert_eq!((early.amount(traffic), early.amount(40 * HALF_LIFE)), (250, 0));
    assert!((HALF_LIFE / 2..HALF_LIFE).contains(&late.amount(traffic).into()));
}
