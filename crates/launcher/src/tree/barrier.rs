//! PMI's barrier across hosts, and the keys and values that it carries.

use serde::{Deserialize, Serialize};

/// Entries of PMI's key-value store.
pub type KeyValues = Vec<(String, String)>;

/// The most bytes that a barrier takes to every host only to spare them [fetching](crate::messages::Fetch).
const MAX_OPTIONAL: usize = 64 << 10;

/// What the ranks of some hosts have put since the last barrier.
#[derive(Default, Serialize, Deserialize)]
pub struct Published {
    /// What every host must get.
    required: KeyValues,
    /// What a host can fetch. It is empty once `optional_bytes` is over the limit.
    optional: KeyValues,
    optional_bytes: usize,
}

impl Published {
    pub fn new(required: KeyValues, optional: KeyValues) -> Published {
        let optional_bytes = optional.iter().map(|(key, value)| key.len() + value.len()).sum();
        let mut published = Published::default();
        published.merge(Published { required, optional, optional_bytes });
        published
    }

    fn merge(&mut self, other: Published) {
        self.required.extend(other.required);
        self.optional_bytes += other.optional_bytes;
        match self.optional_bytes {
            ..=MAX_OPTIONAL => self.optional.extend(other.optional),
            _ => self.optional = Vec::new(),
        }
    }

    pub fn into_key_values(self) -> KeyValues {
        self.required.into_iter().chain(self.optional).collect()
    }
}

/// The state of the barrier that is under way among the children of the head or of a relay.
#[derive(Default)]
pub struct Barrier {
    /// Whether any rank is in it.
    pub is_begun: bool,
    arrived: usize,
    published: Published,
}

impl Barrier {
    /// Counts one child. A child whose ranks are all lost arrives once, and no rank passes more than one barrier
    /// after that.
    pub fn arrive(&mut self, published: Published) {
        self.published.merge(published);
        self.arrived += 1;
    }

    /// Ends the barrier if all of so many children have arrived.
    pub fn complete(&mut self, children: usize) -> Option<Published> {
        (self.arrived == children).then(|| std::mem::take(self).published)
    }
}

#[test]
fn a_barrier_carries_all_or_none_of_what_can_be_fetched() {
    for (children, carried) in [(64, 128), (65, 65)] {
        let mut barrier = Barrier::default();
        for _ in 0..children {
            assert!(barrier.complete(children).is_none());
            barrier.arrive(Published::new(vec![Default::default()], vec![("k".into(), "v".repeat(1023))]));
        }
        assert_eq!(barrier.complete(children).unwrap().into_key_values().len(), carried);
    }
}
