//! More peers than connections.

use std::time::{Duration, Instant};

use tramline_transport::{Access, Error, Provider, Rank, RemoteMemory, Sink, Transfer};
use tramline_verbs::{Config, Verbs, open};

use crate::pair::{config, counter, holds, map};
use crate::{CHELSIO, INFINIBAND, ROCE, TWO_RAILS, count, is_thorough};

/// Checks that each peer's frames come in the order of their numbers.
struct Tally {
    next: Vec<u64>,
    arrivals: usize,
}

impl Sink for Tally {
    fn frame(&mut self, peer: Rank, bytes: &[u8]) {
        assert_eq!(
            u64::from_le_bytes(*bytes.first_chunk().unwrap()),
            self.next[peer as usize],
            "from {peer}"
        );
        self.next[peer as usize] += 1;
        self.arrivals += 1;
    }

    fn done(&mut self, _: u64, result: Result<(), Error>) {
        result.unwrap();
        self.arrivals += 1;
    }

    fn landed(&mut self, _: Rank, _: u32) {
        self.arrivals += 1;
    }

    fn failed(&mut self, _: Rank, cause: Error) {
        panic!("{cause}");
    }
}

/// A job whose ranks are driven in turn.
struct Crowd {
    ranks: Vec<(Verbs, Tally)>,
    /// The frames from each rank to each.
    sent: Vec<Vec<u64>>,
    expected: usize,
    began: Instant,
}

impl Crowd {
    fn new(size: usize, interface: &str, connections: Option<usize>) -> Crowd {
        let open =
            |rank| open(Config { size: size as u32, ..config(rank as Rank, Some(interface)) }).unwrap();
        let mut ranks: Vec<_> =
            (0..size).map(|rank| (open(rank), Tally { next: vec![0; size], arrivals: 0 })).collect();
        let addresses: Vec<_> = ranks.iter().map(|rank| rank.0.address()).collect();
        for (rank, (verbs, _)) in ranks.iter_mut().enumerate() {
            connections.inspect(|&peers| verbs.limit_connections(peers));
            for peer in (0..size).filter(|&peer| peer != rank) {
                verbs.insert_address(peer as Rank, &addresses[peer]).unwrap();
            }
        }
        Crowd { ranks, sent: vec![vec![0; size]; size], expected: 0, began: Instant::now() }
    }

    fn poll(&mut self, rank: usize) -> bool {
        assert!(self.began.elapsed() < Duration::from_secs(120), "timed out");
        let (verbs, tally) = &mut self.ranks[rank];
        verbs.poll(tally)
    }

    /// Each rank takes all that has come, since in a large crowd its next turn is far off.
    fn poll_all(&mut self) {
        (0..self.ranks.len()).for_each(|rank| while self.poll(rank) {});
    }

    fn try_send(&mut self, from: usize, to: usize, len: usize) -> bool {
        let Some(frame) = self.ranks[from].0.reserve(to as Rank, len) else { return false };
        frame[..8].copy_from_slice(&self.sent[from][to].to_le_bytes());
        self.ranks[from].0.commit(to as Rank, len);
        self.sent[from][to] += 1;
        self.expected += 1;
        true
    }

    fn send(&mut self, from: usize, to: usize, len: usize) {
        while !self.try_send(from, to, len) {
            self.poll_all();
        }
    }

    fn settle(&mut self) {
        while self.ranks.iter().map(|rank| rank.1.arrivals).sum::<usize>() < self.expected
            || !self.ranks.iter().all(|rank| rank.0.is_settled())
        {
            self.poll_all();
        }
    }

    fn total(&self, name: &str) -> u64 {
        self.ranks.iter().map(|rank| counter(&rank.0, name)).sum()
    }

    /// Sends each peer enough for it to be worth a connection.
    fn all_to_all(&mut self) {
        let size = self.ranks.len();
        for step in 1..size {
            for from in 0..size {
                (0..16).for_each(|_| self.send(from, (from + step) % size, 8));
            }
            self.poll_all();
        }
        self.settle();
    }
}

#[test]
fn pinned_memory_stays_flat_as_an_all_to_all_grows() {
    let pinned_kib = |size, connections| {
        let mut crowd = Crowd::new(size, INFINIBAND, connections);
        let before = count("pinned");
        crowd.all_to_all();
        assert_eq!((crowd.total("disconnections"), count("not_ready")), (0, 0));
        assert_eq!(count("address_handles"), size as u64);
        [before, count("pinned") - before].map(|bytes| bytes / size as u64 / 1024)
    };
    let thorough = is_thorough();
    let (sizes, bound) = if thorough { ([80, 160, 320], 64) } else { ([16, 32, 64], 8) };
    let pinned = sizes.map(|size| pinned_kib(size, (!thorough).then_some(bound)));
    eprintln!("KiB pinned by a rank at first, and by its connections, with {sizes:?} ranks: {pinned:?}");
    // mlx5 pins 64 KiB for a connection.
    let bound = bound as u64 * 64;
    assert!(
        pinned.iter().all(|&[first, added]| first == pinned[0][0] && (bound / 2..=bound).contains(&added))
    );
}

#[test]
fn the_busiest_peer_takes_over_a_connection() {
    let mut crowd = Crowd::new(4, INFINIBAND, Some(2));
    for peer in [1, 2] {
        (0..20 * peer).for_each(|_| crowd.send(0, peer, 8));
        crowd.settle();
    }
    for _ in 0..30 {
        (0..10).for_each(|_| crowd.send(0, 3, 8));
        crowd.settle();
    }
    let mut goes_in_datagrams = |peer| {
        let before = crowd.total("datagram_frames");
        crowd.send(0, peer, 8);
        crowd.total("datagram_frames") > before
    };
    assert_eq!([1, 2, 3].map(&mut goes_in_datagrams), [true, false, false]);
    crowd.settle();
    assert_eq!(count("connections"), 4);
}

#[test]
fn frames_and_transfers_go_on_in_order_while_peers_change_over() {
    const LEN: usize = 160 << 10;
    for (seed, interface) in [(1, ROCE), (2, TWO_RAILS)] {
        let (mut crowd, mut random) = (Crowd::new(5, interface, Some(1)), fastrand::Rng::with_seed(seed));
        let (source, mut targets) = (map(LEN, 9), Vec::new());
        while crowd.total("disconnections") < if is_thorough() { 24 } else { 12 } {
            let busy = random.usize(..5);
            let other = (busy + random.usize(1..5)) % 5;
            for step in 0..4000 {
                let (from, to) = match random.u8(..100) {
                    0..50 => (busy, other),
                    50..98 => (other, busy),
                    _ => (random.usize(..5), random.usize(..5)),
                };
                if from != to {
                    let len = if random.u8(..50) == 0 { random.usize(8..16_000) } else { 8 };
                    crowd.send(from, to, len);
                }
                if from != to && step % 500 == 0 {
                    targets.push(map(LEN, 0));
                    let target = targets[targets.len() - 1];
                    // SAFETY: the memory is never given back, and the ranges are those of the regions.
                    unsafe {
                        let region = crowd.ranks[from].0.register(source, LEN, Access::Read).unwrap().id;
                        let key = crowd.ranks[to].0.register(target, LEN, Access::ReadWrite).unwrap().key;
                        let (peer, remote) = (to as Rank, target as u64);
                        let transfer =
                            Transfer { peer, region, local: source, key, remote, len: LEN, token: 0 };
                        crowd.ranks[from].0.write(transfer, Some(1));
                    }
                    crowd.expected += 2;
                }
                if random.u8(..4) == 0 {
                    crowd.poll(random.usize(..5));
                }
            }
        }
        crowd.settle();
        assert!(crowd.total("ring_frames") > 0);
        assert!(targets.iter().all(|&target| holds(target, LEN, 9)));
        assert!(crowd.ranks.iter().all(|rank| counter(&rank.0, "peak_connected_peers") == 1));
    }
}

#[test]
fn peers_that_do_not_poll_hold_up_nobody_and_are_never_short_of_buffers() {
    for interface in [INFINIBAND, CHELSIO] {
        let mut crowd = Crowd::new(8, interface, None);
        crowd.all_to_all();
        for (from, to) in (3..8).flat_map(|from| (0..3).map(move |to| (from, to))) {
            while crowd.try_send(from, to, 16_000) {
                crowd.poll(from);
            }
        }
        assert!((0..10).all(|_| crowd.try_send(3, 4, 16_000)));
        crowd.settle();
        assert_eq!(count("not_ready"), 0);
    }
}
