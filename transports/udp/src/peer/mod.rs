//! The conversation with one other rank: its state, and its timers.

mod receive;
mod transmit;

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tramline_transport::{Error, Rank};

use crate::address::{Contact, Directory, Host};
use crate::congestion::{Claim, Credit};
use crate::in_flight::InFlight;
use crate::inbox::Inbox;
use crate::network::{Loan, Micros, NEVER, Network};
use crate::outbox::Outbox;
use crate::path::Path;
use crate::port::Port;
use crate::wire::{HEADER, Header, flag, kind};

pub use receive::ReadRequest;

/// How long to search for a first path to a host.
const SEARCH_TIME: Micros = 8_000_000;
/// After this long without progress, the path may have broken or become narrower.
const STALL: Micros = 1_000_000;
/// The longest silence before we ask for a sign of life.
const KEEPALIVE: Micros = 5_000_000;
/// With more peers than this, idle ones are asked more seldom in proportion, since each question wakes two ranks.
const FEW_PEERS: usize = 16;
/// The first congestion window: two whole GSO batches, or four where no switch can overflow.
const FIRST_WINDOW: usize = 128 << 10;
const FIRST_LOOPBACK_WINDOW: usize = 256 << 10;

/// The protocol's state for one other rank.
pub struct Peer {
    pub rank: Rank,
    pub outbox: Outbox,
    in_flight: InFlight,
    /// The network's buffers that hold our GSO batches, each with the place where its GSO batch ends.
    loans: VecDeque<(u64, Loan)>,
    inbox: Inbox,
    path: Path,
    /// The token of each read that awaits its reply, by label.
    reads: FxHashMap<u32, u64>,
    last_read: u32,

    /// The last serial that we used, the highest that we saw, and the highest with an acknowledgement.
    serial: u64,
    seen: u64,
    seen_ack: u64,
    /// When the acknowledgement that we owe must leave.
    ack_at: Micros,
    /// How many bytes have come twice, and how many of those the peer was told of.
    duplicated: u64,
    duplicated_told: u64,
    /// The socket was full: send no data before this.
    resume_at: Micros,

    credit: usize,
    credit_at: Micros,
    unasked_credit: usize,
    claim: Claim,

    /// Times that pass only while this rank runs, so that it blames nobody after being stopped.
    silent_for: Micros,
    stalled_for: Micros,
    age: Micros,
    /// The bytes acknowledged and received by the last tick.
    progress: (u64, u64),
    host: Arc<Host>,

    pub pace: Pace,
}

/// The endpoint's notes on a peer.
#[derive(Default)]
pub struct Pace {
    /// Its index among the peers in use.
    pub index: usize,
    /// Whether it is listed among those with something to send.
    pub is_ready: bool,
    /// The time of its earliest entry among the timers.
    pub timer_at: Micros,
    /// How many frames wait for company.
    pub held: u32,
    /// When the last GSO batch had left, and how many polls there had been.
    pub sent_at: Micros,
    pub sent_after: u64,
}

impl Peer {
    pub fn new(rank: Rank, contact: &Contact, directory: &Directory) -> Peer {
        let credit = Credit::unasked(contact.receive_buffer, directory.ranks);
        let is_local = directory.is_local(&contact.host);
        Peer {
            rank,
            outbox: Outbox::default(),
            in_flight: InFlight::new(if is_local { FIRST_LOOPBACK_WINDOW } else { FIRST_WINDOW }),
            loans: VecDeque::new(),
            inbox: Inbox::default(),
            path: Path::new(directory.candidates(&contact.host), contact.port, is_local),
            reads: FxHashMap::default(),
            last_read: 0,
            serial: 0,
            seen: 0,
            seen_ack: 0,
            ack_at: NEVER,
            duplicated: 0,
            duplicated_told: 0,
            resume_at: 0,
            credit,
            credit_at: 0,
            unasked_credit: credit,
            claim: Claim::default(),
            silent_for: 0,
            stalled_for: 0,
            age: 0,
            progress: (0, 0),
            host: contact.host.clone(),
            pace: Pace { timer_at: NEVER, sent_after: u64::MAX, ..Pace::default() },
        }
    }

    /// Whether neither end waits for the other.
    pub fn is_settled(&self) -> bool {
        self.outbox.is_empty() && self.ack_at == NEVER
    }

    /// Whether it may have something to send now.
    #[inline]
    pub fn has_work(&self, now: Micros) -> bool {
        now >= self.ack_at || !self.outbox.is_empty()
    }

    /// The identity of its host, and whether we have a path there.
    pub fn host(&self) -> (u64, bool) {
        (self.host.identity, self.path.route().is_some())
    }

    /// The tokens of all transfers that have not ended.
    pub fn tokens(&self) -> impl Iterator<Item = u64> {
        self.outbox.tokens().chain(self.reads.values().copied())
    }

    /// Gives back what a lost peer holds of the things that all peers share.
    pub fn close<N: Network>(&mut self, port: &mut Port<N>) {
        self.loans.drain(..).for_each(|(_, loan)| port.network.reclaim(loan));
        port.credit.set_writing(&mut self.claim, false);
    }

    /// Starts the timeouts anew, for a peer that is known to be stopped.
    pub fn excuse(&mut self) {
        (self.silent_for, self.stalled_for, self.age) = (0, 0, 0);
    }

    /// Remembers a read, and returns the label for its reply.
    pub fn expect_reply(&mut self, token: u64) -> u32 {
        self.last_read = self.last_read.wrapping_add(1);
        self.reads.insert(self.last_read, token);
        self.last_read
    }

    fn next_header<N: Network>(&mut self, port: &Port<N>, kind: u8) -> Header {
        self.serial += 1;
        port.header(kind, self.serial)
    }

    /// When [`run_timers`](Peer::run_timers) and a pump are next needed.
    #[inline]
    pub fn deadline(&self, now: Micros) -> Micros {
        if self.path.route().is_none() {
            return self.path.deadline();
        }
        let resume_at = if self.resume_at > now { self.resume_at } else { NEVER };
        self.in_flight.deadline(now).min(self.ack_at).min(resume_at).min(self.path.deadline())
    }

    pub fn run_timers<N: Network>(&mut self, port: &mut Port<N>, now: Micros) {
        if now >= self.path.deadline() {
            let (header, rank) = (self.next_header(port, kind::PROBE), self.rank);
            self.path.probe(now, |candidate, route| {
                port.send(
                    rank,
                    route.to,
                    Header { seq: candidate as u64, ..header },
                    &vec![0; route.size - HEADER],
                )
            });
        }
        if self.in_flight.is_overdue(now) {
            self.send_ack(port, flag::URGENT);
        } else if now >= self.ack_at {
            self.send_ack(port, 0);
        }
    }

    /// The slow timers. `elapsed` has passed since the last tick, `is_host_up` says that some rank on the peer's
    /// host has answered, and `peers` are in use. An error means that the peer is lost.
    pub fn tick<N: Network>(
        &mut self,
        port: &mut Port<N>,
        now: Micros,
        elapsed: Micros,
        timeout: Micros,
        (is_host_up, peers): (bool, usize),
    ) -> Result<(), Error> {
        let (rank, host) = (self.rank, &self.host.name);
        if !is_host_up && self.age >= timeout.min(SEARCH_TIME) {
            return Err(Error(format!(
                "no UDP path to rank {rank} on host {host}: tried {} for {} s. Let UDP through the firewall, \
                 or set TRAMLINE_INTERFACE to a network that joins the hosts",
                self.path.tried(),
                timeout.min(SEARCH_TIME) as f64 / 1e6
            )));
        }
        if self.silent_for >= timeout || self.path.route().is_none() && self.age >= timeout {
            return Err(Error(format!(
                "rank {rank} on host {host} has not answered for {} s. If it is only stopped, as in a \
                 debugger, raise TRAMLINE_PEER_TIMEOUT",
                timeout as f64 / 1e6
            )));
        }
        let progress = (self.in_flight.acked(), self.inbox.all());
        let is_stalled = progress.0 == self.progress.0 && !self.outbox.is_empty();
        self.stalled_for = if is_stalled { self.stalled_for + elapsed } else { 0 };
        let keepalive = KEEPALIVE.min(timeout / 4);
        if self.stalled_for >= STALL || self.silent_for >= keepalive + STALL {
            self.path.doubt(now, self.serial + 1);
        }
        if self.silent_for >= keepalive {
            self.send_ack(port, flag::URGENT);
        }
        if std::mem::replace(&mut self.progress, progress) == progress {
            self.outbox.trim();
            self.inbox.trim();
            self.in_flight.trim();
            self.reads.shrink_to_fit();
            port.credit.set_writing(&mut self.claim, false);
        }
        self.in_flight.relax();
        let is_idle = self.outbox.is_empty() && self.reads.is_empty() && self.silent_for < keepalive;
        self.silent_for += elapsed / if is_idle { peers.div_ceil(FEW_PEERS) as u64 } else { 1 };
        self.age += elapsed;
        Ok(())
    }
}
