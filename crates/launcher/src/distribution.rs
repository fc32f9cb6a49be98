//! What the user asks of the placement of ranks on hosts.

use crate::hosts::{Host, ThisHost, merged};

/// How ranks are numbered, once each host has its count of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    /// Each host's ranks are consecutive.
    Block,
    /// The hosts take turns, with so many ranks each time.
    Cyclic(usize),
}

/// How ranks are spread over hosts. By default they fill each entry's slots in turn, and start over when all are
/// full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Distribution {
    /// Whether each host with a free slot takes one rank in turn.
    pub is_cyclic: bool,
    /// By default ranks are numbered as they are placed.
    pub ranking: Option<Ranking>,
    /// Whether a job with more ranks than slots is refused.
    pub keeps_to_slots: bool,
    pub avoids_this_host: bool,
}

impl Distribution {
    pub(crate) fn admits(&self, entry: &Host, this_host: &ThisHost) -> bool {
        entry.slots > 0 && !(self.avoids_this_host && this_host.is_called(&entry.name))
    }

    /// How many slots of a list ranks may take.
    pub fn slots(&self, list: &[Host]) -> u32 {
        let this_host = ThisHost::new();
        let admitted = merged(list).into_iter().filter(|host| self.admits(host, &this_host));
        admitted.map(|host| host.slots).fold(0, u32::saturating_add)
    }
}
