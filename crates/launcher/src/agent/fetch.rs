//! Fetching what another host's ranks have published, when a rank first asks for it.

use std::collections::BTreeMap;

use tramline_bootstrap::{HostMap, Line, Round};

use super::state::Agent;
use crate::messages::{Fetch, Lookup, ToHead};

/// The requests of this host's ranks that wait for another host.
pub struct Fetches {
    pub hosts: HostMap,
    own_host: usize,
    /// For each fetch under way, the index and the request of each rank that waits for it.
    waiting: BTreeMap<Fetch, Vec<(usize, Line)>>,
}

impl Fetches {
    pub fn new(hosts: HostMap, own_host: usize) -> Fetches {
        Fetches { hosts, own_host, waiting: BTreeMap::new() }
    }
}

impl Agent {
    /// Answers a rank's request, at once or when another host has replied.
    pub(super) fn answer(&mut self, index: usize, request: Line) {
        let Fetches { hosts, own_host, waiting } = &mut self.fetches;
        let fetch = self.server.missing(&request).map(|(Round(round), rank)| Fetch {
            owner: hosts.host_of(rank) as usize,
            asker: *own_host,
            round,
        });
        let Some(fetch) = fetch.filter(|fetch| fetch.owner != fetch.asker) else {
            return self.answer_now(index, &request);
        };
        let askers = waiting.entry(fetch).or_default();
        askers.push((index, request));
        if askers.len() == 1 {
            self.head.send(&ToHead::Lookup(Lookup::Request(fetch)));
        }
    }

    pub(super) fn on_lookup(&mut self, lookup: Lookup) {
        match lookup {
            Lookup::Request(fetch) => {
                let values =
                    self.server.published(Round(fetch.round), self.ranks.iter().map(|rank| rank.number));
                self.head.send(&ToHead::Lookup(Lookup::Reply(fetch, values)));
            }
            Lookup::Reply(fetch, values) => {
                self.server.learn(values);
                for (index, request) in self.fetches.waiting.remove(&fetch).unwrap_or_default() {
                    self.answer_now(index, &request);
                    self.flush_replies(index);
                }
            }
        }
    }
}
