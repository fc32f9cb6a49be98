//! PMI's barrier across hosts, which also gives every host what the ranks have put.

use super::agents::Agents;
use crate::messages::{KeyValues, ToAgent};

/// The most keys and values in one message.
const MAX_KEY_VALUES: usize = 1024;

/// The state of the barrier that is under way, if one is.
#[derive(Default)]
pub struct Barrier {
    /// Whether any rank is in it.
    pub is_begun: bool,
    arrived_hosts: usize,
    key_values: KeyValues,
}

impl Barrier {
    /// Counts one of the job's `hosts`, and after the last, lets the ranks out. A host whose ranks are all lost
    /// arrives once, and no rank passes more than one barrier after that.
    pub fn arrive(&mut self, agents: &mut Agents, hosts: usize, key_values: KeyValues) {
        if hosts > 1 {
            self.key_values.extend(key_values);
        }
        self.arrived_hosts += 1;
        if self.arrived_hosts == hosts {
            for some in std::mem::take(self).key_values.chunks(MAX_KEY_VALUES) {
                agents.broadcast(&ToAgent::KeyValues(some.to_vec()));
            }
            agents.broadcast(&ToAgent::BarrierOut);
        }
    }
}
