//! The clock, the network, and whose turn it is.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use tramline_shm::Node;
use tramline_transport::Rank;
use tramline_udp::{Micros, SendError};

use crate::{Passage, Plan};

/// A rank's port is this plus its place on its host.
pub const FIRST_PORT: u32 = 1000;

/// What the network did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Packets sent.
    pub sent: u64,
    /// Those that a fault met.
    pub faulted: u64,
    /// Those that a full queue dropped.
    pub congested: u64,
    /// Those that a full receive buffer dropped.
    pub overflowed: u64,
    /// A hash of when each was sent, where, and how long it was.
    pub trace: u64,
}

/// A datagram, or a GSO batch that has not been cut.
#[derive(Clone)]
pub struct Packet {
    pub bytes: Vec<u8>,
    /// For a GSO batch: the length of its datagrams, and of their headers.
    pub cut: Option<(usize, usize)>,
    /// Whether the sender has reused the buffer that it is in.
    pub is_reclaimed: Arc<AtomicBool>,
}

impl Packet {
    fn charge(&self) -> usize {
        if self.bytes.len() > 2000 { self.bytes.len() + 832 } else { 832.max(self.bytes.len() * 3 / 2 + 96) }
    }
}

/// Something that happens at a virtual time.
enum Event {
    Switch(Rank, Packet),
    Arrival(Rank, Packet),
    Wake(Rank),
}

/// One rank's receive buffer, alarm and link.
#[derive(Default)]
struct Seat {
    inbox: VecDeque<Packet>,
    charged: usize,
    /// The key of its `Wake` event.
    alarm: (Micros, u64),
    /// Whether an arrival, or the end of a meeting, wakes it.
    is_listening: bool,
    has_left: bool,
    /// When its own link is free, in byte times.
    link_free: u64,
}

/// The clock, the future events and every rank's seat.
struct State {
    now: Micros,
    random: fastrand::Rng,
    events: BTreeMap<(Micros, u64), Event>,
    scheduled: u64,
    turn: Option<Rank>,
    seats: Vec<Seat>,
    /// When the link into each host is free, in byte times.
    links_free: Vec<u64>,
    arrivals_at_meetings: u64,
    tally: Tally,
}

/// What the ranks of one run share.
pub struct World {
    pub plan: Plan,
    /// Each rank's shared memory, if the plan has any.
    pub nodes: Vec<Arc<Node>>,
    state: Mutex<State>,
    bells: Vec<Condvar>,
    owners: HashMap<IpAddr, u32>,
    give_up: Box<dyn Fn(String) + Send + Sync>,
}

impl State {
    fn schedule(&mut self, time: Micros, event: Event) -> (Micros, u64) {
        self.scheduled += 1;
        self.events.insert((time, self.scheduled), event);
        (time, self.scheduled)
    }

    fn set_alarm(&mut self, rank: Rank, time: Micros, is_listening: bool) {
        self.events.remove(&self.seats[rank as usize].alarm);
        self.seats[rank as usize].alarm = self.schedule(time, Event::Wake(rank));
        self.seats[rank as usize].is_listening = is_listening;
    }

    fn rouse(&mut self, rank: Rank) {
        if self.seats[rank as usize].is_listening {
            self.set_alarm(rank, self.now, false);
        }
    }

    fn happens(&mut self, chance: f64) -> bool {
        let happens = chance > 0.0 && self.random.f64() < chance;
        self.tally.faulted += u64::from(happens);
        happens
    }

    /// What arrives of a GSO batch that meets [`Faults::cutting`](crate::Faults::cutting).
    fn cut_and_join(&mut self, batch: &[Packet]) -> Vec<Packet> {
        let bytes = batch.iter().map(|packet| &packet.bytes[..]).collect::<Vec<_>>().concat();
        let pieces = bytes.chunks(
            [4096, 8 * self.random.usize(8..200), self.random.usize(64..9000)][self.random.usize(..3)],
        );
        let lost = self.random.usize(..pieces.len());
        let mut packets: Vec<Packet> = Vec::new();
        for (_, piece) in pieces.enumerate().filter(|&(index, _)| index != lost) {
            match packets.last_mut().filter(|_| self.random.u8(..8) > 0) {
                Some(run) => run.bytes.extend_from_slice(piece),
                None => packets.push(Packet { bytes: piece.to_vec(), ..batch[0].clone() }),
            }
        }
        packets
    }
}

impl World {
    pub fn new(plan: Plan, nodes: Vec<Arc<Node>>, give_up: impl Fn(String) + Send + Sync + 'static) -> World {
        let hosts = plan.ranks.div_ceil(plan.per_host);
        let owners =
            (0..hosts).flat_map(|host| (plan.addresses)(host).into_iter().map(move |a| (a.ip, host)));
        let state = State {
            now: 0,
            random: fastrand::Rng::with_seed(plan.seed),
            events: BTreeMap::new(),
            scheduled: 0,
            turn: None,
            seats: (0..plan.ranks).map(|_| Seat::default()).collect(),
            links_free: vec![0; hosts as usize],
            arrivals_at_meetings: 0,
            tally: Tally::default(),
        };
        World {
            state: Mutex::new(state),
            bells: (0..plan.ranks).map(|_| Condvar::new()).collect(),
            owners: owners.collect(),
            give_up: Box::new(give_up),
            plan,
            nodes,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no rank panics while it holds the world")
    }

    pub fn now(&self) -> Micros {
        self.state().now
    }

    pub fn tally(&self) -> Tally {
        self.state().tally
    }

    pub fn start(&self) {
        let mut state = self.state();
        (0..self.plan.ranks).for_each(|rank| state.set_alarm(rank, 0, false));
        self.pass_turn(state);
    }

    pub fn await_turn(&self, rank: Rank) {
        drop(self.bells[rank as usize].wait_while(self.state(), |state| state.turn != Some(rank)));
    }

    /// Lets the others run for `time` or, if `is_listening`, until a datagram is there or a rank of its host has news.
    pub fn wait(&self, rank: Rank, time: Micros, is_listening: bool) {
        let mut state = self.state();
        let has_mail = is_listening && !state.seats[rank as usize].inbox.is_empty();
        let until = state.now + if has_mail { 0 } else { time };
        state.set_alarm(rank, until, is_listening);
        self.pass_turn(state);
        self.await_turn(rank);
    }

    pub fn leave(&self, rank: Rank) {
        let mut state = self.state();
        state.seats[rank as usize].has_left = true;
        self.pass_turn(state);
    }

    /// Counts a rank in, and returns the count at which its meeting is complete.
    pub fn join_meeting(&self) -> u64 {
        let mut state = self.state();
        state.arrivals_at_meetings += 1;
        let complete = state.arrivals_at_meetings.next_multiple_of(self.plan.ranks.into());
        if state.arrivals_at_meetings == complete {
            (0..self.plan.ranks).for_each(|rank| state.rouse(rank));
        }
        complete
    }

    pub fn has_met(&self, complete: u64) -> bool {
        self.state().arrivals_at_meetings >= complete
    }

    /// Plays events until one wakes a rank.
    fn pass_turn(&self, mut state: MutexGuard<'_, State>) {
        if let Some(rank) = state.turn.take() {
            let first = rank - rank % self.plan.per_host;
            let is_notified =
                |&mate: &Rank| self.nodes.get(mate as usize).is_some_and(|node| !node.is_asleep());
            (first..first + self.plan.per_host).filter(is_notified).for_each(|mate| state.rouse(mate));
        }
        while let Some(((time, _), event)) = state.events.pop_first() {
            if u128::from(time) > self.plan.limit.as_micros() {
                let running = (0..self.plan.ranks).filter(|&rank| !state.seats[rank as usize].has_left);
                let running: Vec<_> = running.take(16).collect();
                return (self.give_up)(format!("ranks {running:?} still run after {:?}", self.plan.limit));
            }
            state.now = time;
            match event {
                Event::Switch(rank, packet) => self.switch(&mut state, rank, packet),
                Event::Arrival(rank, packet) => {
                    let seat = &mut state.seats[rank as usize];
                    if seat.charged > self.plan.receive_buffer as usize {
                        state.tally.overflowed += 1;
                    } else if !seat.has_left {
                        seat.charged += packet.charge();
                        seat.inbox.push_back(packet);
                        state.rouse(rank);
                    }
                }
                Event::Wake(rank) if state.happens(self.plan.faults.pause) => {
                    let until = time + state.random.u64(..30_000);
                    state.set_alarm(rank, until, false);
                }
                Event::Wake(rank) => {
                    (state.turn, state.seats[rank as usize].is_listening) = (Some(rank), false);
                    drop(state);
                    return self.bells[rank as usize].notify_one();
                }
            }
        }
    }

    pub fn receive(&self, rank: Rank) -> Option<Vec<u8>> {
        let seat = &mut self.state().seats[rank as usize];
        let mut packet = seat.inbox.pop_front()?;
        seat.charged -= packet.charge();
        // The worst that a reused buffer can do: the header is still the old one, but not the payload.
        if let Some((_, header)) = packet.cut.filter(|_| packet.is_reclaimed.load(Relaxed)) {
            packet.bytes.get_mut(header).into_iter().for_each(|byte| *byte ^= 0xff);
        }
        Some(packet.bytes)
    }

    /// Sends the packets of one call.
    pub fn send(&self, rank: Rank, to: SocketAddr, mut packets: Vec<Packet>) -> Result<(), SendError> {
        let Plan { per_host, rate, faults, .. } = self.plan;
        let (mut state, from) = (self.state(), rank / per_host);
        let now = state.now;
        if state.seats[rank as usize].link_free > now * rate + self.plan.send_buffer {
            return Err(SendError::Full);
        }
        let host = if to.ip().is_loopback() { from } else { self.owners[&to.ip()] };
        let target = host * per_host + (u32::from(to.port()) - FIRST_PORT);
        if packets[0].cut.is_some() && state.happens(faults.cutting) {
            packets = state.cut_and_join(&packets);
        }
        for packet in packets {
            let len = packet.bytes.len();
            let mut hasher = DefaultHasher::new();
            (state.tally.trace, now, rank, target, len).hash(&mut hasher);
            (state.tally.trace, state.tally.sent) = (hasher.finish(), state.tally.sent + 1);

            let link = &mut state.seats[rank as usize].link_free;
            let left = (*link).max(now * rate);
            *link = left + len as u64;
            let longest = packet.cut.map_or(len, |(step, _)| step.min(len));
            let passage = Passage { from, to: host, ip: to.ip(), len: longest, now };
            if host != from && !(self.plan.carries)(passage) || state.happens(faults.loss) {
                continue;
            }
            state.schedule(left / rate, Event::Switch(target, packet));
        }
        Ok(())
    }

    /// A packet joins the queue for the link into its host.
    fn switch(&self, state: &mut State, target: Rank, mut packet: Packet) {
        let Plan { per_host, rate, delay, faults, queue, .. } = self.plan;
        let (now, len) = (state.now * rate, packet.bytes.len());
        let link = &mut state.links_free[(target / per_host) as usize];
        // With an exact limit, senders in lockstep would give every free place to the same one.
        if *link > now + queue + state.random.u64(..queue / 16) {
            state.tally.congested += 1;
            return;
        }
        *link = (*link).max(now) + len as u64;
        let mut time = *link / rate + delay;
        if state.happens(faults.reordering) {
            time += state.random.u64(..=10 * delay);
        }
        if state.happens(faults.duplication) {
            let later = time + (state.random.u64(..20_000) >> state.random.u32(..12));
            state.schedule(later, Event::Arrival(target, packet.clone()));
        }
        if state.happens(faults.corruption) {
            let at = state.random.usize(..len);
            if state.random.bool() {
                packet.bytes.truncate(at);
            } else {
                packet.bytes[at] ^= 1 << state.random.u8(..8);
            }
        }
        state.schedule(time, Event::Arrival(target, packet));
    }
}
