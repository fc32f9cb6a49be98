//! Finds an address at which a peer answers, and the largest datagram that gets there unfragmented.

use std::net::SocketAddr;

use crate::address::{Candidate, datagram_size};
use crate::network::{Micros, NEVER, SendError};

/// Common MTUs, for a path that is narrower than its ends: jumbo frames, Ethernet, and tunnels.
const MTUS: [u32; 9] = [9000, 4000, 2044, 1500, 1450, 1400, 1280, 1000, 576];
/// How many rounds look for something better after the first answer.
const EXTRA_ROUNDS: u32 = 6;
/// The least time between the end of a search and the next.
const REST: Micros = 500_000;

/// Where to send, and how much at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Route {
    pub to: SocketAddr,
    pub size: usize,
}

/// A search for a route, while it goes on.
struct Search {
    /// Answers to earlier probes say nothing about the path as it is now.
    first_serial: u64,
    /// The candidate that gave the best answer so far.
    found: Option<usize>,
    rounds: u32,
    extra_rounds: u32,
    next_round: Micros,
}

/// A peer's addresses, and the route that is in use.
pub struct Path {
    port: u16,
    /// Best first, each with the system's reason for not sending there, if it gave one.
    candidates: Vec<(Candidate, Option<String>)>,
    route: Option<Route>,
    search: Option<Search>,
    rest_until: Micros,
}

impl Path {
    /// Loopback is used at once. Any other path is searched for first.
    pub fn new(candidates: Vec<Candidate>, port: u16, is_loopback: bool) -> Path {
        let route = candidates.first().filter(|_| is_loopback);
        let route = route.map(|first| Route { to: (first.ip, port).into(), size: first.size });
        let candidates = candidates.into_iter().map(|candidate| (candidate, None)).collect();
        let mut path = Path { port, candidates, route, search: None, rest_until: 0 };
        if route.is_none() {
            path.doubt(0, 0);
        }
        path
    }

    #[inline]
    pub fn route(&self) -> Option<Route> {
        self.route
    }

    /// Starts a new search, if none runs or just ended. The route stays until an answer comes.
    pub fn doubt(&mut self, now: Micros, first_serial: u64) {
        if self.search.is_none() && now >= self.rest_until {
            self.search =
                Some(Search { first_serial, found: None, rounds: 0, extra_rounds: 0, next_round: now });
        }
    }

    #[inline]
    pub fn deadline(&self) -> Micros {
        self.search.as_ref().map_or(NEVER, |search| search.next_round)
    }

    /// Sends the probes that are due, by `probe(candidate, route)`.
    pub fn probe(&mut self, now: Micros, mut probe: impl FnMut(usize, Route) -> Result<(), SendError>) {
        let Some(search) = self.search.as_mut().filter(|search| now >= search.next_round) else { return };
        for (index, (candidate, refusal)) in self.candidates.iter_mut().enumerate() {
            let Candidate { ip, size: largest } = *candidate;
            let (to, least) = ((ip, self.port).into(), datagram_size(ip, 576));
            let smaller = MTUS.iter().map(|&mtu| datagram_size(ip, mtu)).filter(|&size| size < largest);
            let is_wanted = |&size: &usize| match search.found {
                Some(found) if index > found => false,
                Some(found) if index == found => self.route.is_some_and(|route| size > route.size),
                _ => size == largest || size == least,
            };
            for size in std::iter::once(largest).chain(smaller).filter(is_wanted) {
                if let Err(SendError::Refused(error)) = probe(index, Route { to, size }) {
                    *refusal = Some(error.to_string());
                }
            }
        }
        search.rounds += 1;
        search.extra_rounds += u32::from(search.found.is_some());
        search.next_round = now + (500 << search.rounds.min(9));
        if search.extra_rounds > EXTRA_ROUNDS {
            (self.search, self.rest_until) = (None, now + REST);
        }
    }

    /// A probe of `size` bytes reached the peer. Returns the route if that changed it.
    pub fn answered(&mut self, candidate: usize, size: usize, serial: u64, now: Micros) -> Option<Route> {
        let search = self.search.as_mut().filter(|search| serial >= search.first_serial)?;
        let Candidate { ip, size: largest } = self.candidates.get(candidate)?.0;
        let is_better = search.found.is_none_or(|found| {
            candidate < found || candidate == found && self.route.is_some_and(|route| size > route.size)
        });
        if !is_better || size < datagram_size(ip, 0) || size > largest {
            return None;
        }
        if search.found != Some(candidate) {
            (search.found, search.rounds, search.next_round) = (Some(candidate), 0, now + 500);
            search.extra_rounds = 0;
        }
        if candidate == 0 && size == largest {
            (self.search, self.rest_until) = (None, now + REST);
        }
        let route = Route { to: (ip, self.port).into(), size };
        (self.route.replace(route) != Some(route)).then_some(route)
    }

    /// Where to answer a probe: at every IP address of the peer, since any of them may be dead.
    pub fn ways_back(&self) -> impl Iterator<Item = SocketAddr> {
        self.candidates.iter().map(|(candidate, _)| (candidate.ip, self.port).into())
    }

    /// The addresses tried, for a message.
    pub fn tried(&self) -> String {
        let describe = |(candidate, refusal): &(Candidate, Option<String>)| {
            format!(
                "{} ({})",
                SocketAddr::new(candidate.ip, self.port),
                refusal.as_deref().unwrap_or("no answer")
            )
        };
        self.candidates.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}
