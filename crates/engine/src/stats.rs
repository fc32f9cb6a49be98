//! Counts of what the engine has done.

use std::collections::BTreeMap;

use tramline_transport::LocalProvider;

use crate::Engine;

/// A count of messages and of their bytes.
#[derive(Clone, Copy, Default)]
pub struct Volume {
    count: u64,
    bytes: u64,
}

impl Volume {
    #[inline(always)]
    pub fn add(&mut self, bytes: usize) {
        self.count += 1;
        self.bytes += bytes as u64;
    }
}

/// What went to one peer.
#[derive(Default)]
pub struct Traffic {
    pub eager: Volume,
    pub announced: Volume,
    /// Bytes of announced messages that were copied through frames.
    pub framed_bytes: u64,
    /// Remote reads and writes.
    pub direct: Volume,
    pub batches: Volume,
    /// One-sided operations in those batches.
    pub batched: u64,
}

impl Traffic {
    pub fn add(&mut self, other: &Traffic) {
        let Traffic { eager, announced, framed_bytes, direct, batches, batched } = self;
        for (sum, more) in [
            (eager, other.eager),
            (announced, other.announced),
            (direct, other.direct),
            (batches, other.batches),
        ] {
            *sum = Volume { count: sum.count + more.count, bytes: sum.bytes + more.bytes };
        }
        *framed_bytes += other.framed_bytes;
        *batched += other.batched;
    }
}

/// One figure of one provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The provider's name.
    pub provider: &'static str,
    /// What was counted.
    pub name: &'static str,
    /// How many.
    pub value: u64,
}

impl<L: LocalProvider> Engine<L> {
    /// A number that grows with all that comes from peers, but not with a provider's own traffic, such as probes.
    pub fn events(&self) -> u64 {
        self.core.events
    }

    /// The counts of each provider that this rank has used.
    pub fn counters(&mut self) -> Vec<Counter> {
        let mut totals = BTreeMap::new();
        for peer in self.core.peers.all_known() {
            let Traffic { eager, announced, framed_bytes, direct, batches, batched } = peer.traffic;
            let row = [
                ("eager messages", eager.count),
                ("eager bytes", eager.bytes),
                ("rendezvous messages", announced.count),
                ("rendezvous bytes", announced.bytes),
                ("rendezvous bytes copied", framed_bytes),
                ("direct transfers", direct.count),
                ("direct bytes", direct.bytes),
                ("one-sided frames", batches.count),
                ("one-sided bytes copied", batches.bytes),
                ("one-sided operations in frames", batched),
            ];
            let path = peer.route.path;
            let (_, sums) = totals.entry(path.index()).or_insert((path, row.map(|(name, _)| (name, 0))));
            sums.iter_mut().zip(row).for_each(|(sum, (_, value))| sum.1 += value);
        }
        let mut counters = Vec::new();
        for (path, sums) in totals.into_values() {
            let provider = self.links.provider(path);
            let rows = sums.into_iter().chain(provider.counters());
            counters.extend(rows.map(|(name, value)| Counter { provider: provider.name(), name, value }));
        }
        counters
    }
}
