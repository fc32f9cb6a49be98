//! The provider conformance suite, with each rank of a node on a thread of its own during start-up.

use std::collections::VecDeque;

use tramline_shm::{SegmentExchange, Shm};
use tramline_transport::conformance::Suite;
use tramline_transport::{Access, Error, LocalProvider, Provider, Rank, RemoteMemory, Sink, Transfer};

fn open(size: u32, single_copy: bool, crowded: bool) -> Result<Vec<Shm>, Error> {
    let exchanges = (0..size).map(|_| SegmentExchange::open(single_copy)).collect::<Result<Vec<_>, _>>()?;
    let addresses: Vec<_> = exchanges.iter().map(SegmentExchange::address).collect();
    let members: Vec<_> = (0..).zip(addresses.iter().map(Vec::as_slice)).collect();
    std::thread::scope(|scope| {
        let members = &members;
        let meet = |(rank, exchange): (u32, SegmentExchange)| {
            scope.spawn(move || exchange.meet(rank, members, crowded))
        };
        let threads: Vec<_> = (0..).zip(exchanges).map(meet).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn conforms_with_cross_process_copies() {
    Suite::new(|size, _| open(size, true, false)).has_remote(true).run();
}

#[test]
fn conforms_when_crowded_and_without_cross_process_copies() {
    Suite::new(|size, _| open(size, false, true)).has_remote(false).ranks(12).shrink(4).run();
}

/// The tokens of the transfers that have ended.
struct Ended(Vec<u64>);

impl Sink for Ended {
    fn frame(&mut self, _: Rank, _: &[u8]) {}
    fn landed(&mut self, _: Rank, _: u32) {}
    fn failed(&mut self, _: Rank, cause: Error) {
        panic!("{cause}");
    }
    fn done(&mut self, token: u64, result: Result<(), Error>) {
        self.0.push(result.map(|()| token).unwrap());
    }
}

#[test]
fn short_transfers_do_not_starve_a_long_one_whose_peer_is_busy() {
    for peers in 2..=4 {
        (1..=peers).for_each(|busy| read_beside_short_transfers(peers, busy));
    }
}

fn read_beside_short_transfers(peers: u64, busy: u64) {
    const LONG: usize = 4 << 20;
    let mut ranks = open(peers as u32 + 1, true, false).unwrap();
    let (mut from, mut to) = (vec![7u8; LONG], vec![0u8; LONG]);
    let (source, local) = (from.as_mut_ptr(), to.as_mut_ptr());
    // SAFETY: both buffers outlive the last poll, and each transfer lies within them.
    unsafe {
        let keys: Vec<_> =
            ranks.iter_mut().map(|rank| rank.register(source, LONG, Access::Read).unwrap().key).collect();
        let reader = &mut ranks[0];
        let region = reader.register(local, LONG, Access::ReadWrite).unwrap().id;
        let mut ended = Ended((1..=peers).collect());
        for poll in 0.. {
            assert!(poll < 100, "the long transfer has not ended");
            // Whatever has ended starts again. No other rank ever polls.
            for token in ended.0.drain(..) {
                let (peer, len) = (token as Rank, if token == busy { LONG } else { 64 });
                let key = keys[peer as usize];
                reader.read(Transfer { peer, region, local, key, remote: source as u64, len, token });
            }
            reader.poll(&mut ended);
            if ended.0.contains(&busy) {
                break;
            }
        }
    }
    assert!(to == from);
}

/// Sends a frame whose bytes follow from `number`, if there is room.
fn send_numbered(from: &mut Shm, to: usize, number: usize, len: usize) -> bool {
    let body: Vec<u8> = (number..number + len).map(|at| (at % 251) as u8).collect();
    // SAFETY: `body` holds `len` bytes, and a provider gives room for as many.
    unsafe {
        match number % 3 {
            0 => from.send_packed(to, number, len, |room| room.copy_from(body.as_ptr(), len)),
            _ => from.send(to, number, body.as_ptr(), len),
        }
    }
}

#[test]
fn frames_of_every_layout_arrive_whole_and_in_order() {
    const LENGTHS: [usize; 9] = [0, 40, 112, 113, 700, 1535, 1536, 2048, 16_000];
    let mut ranks = open(2, false, false).unwrap();
    let mut random = fastrand::Rng::with_seed(11);
    let mut waiting = [VecDeque::new(), VecDeque::new()];
    for number in 0..20_000 {
        // For long stretches one rank sends most, and so runs out of cells.
        let from = usize::from(random.u8(..8) == 0) ^ (number / 1000 % 2);
        let len = LENGTHS[random.usize(..LENGTHS.len())];
        if send_numbered(&mut ranks[from], 1 - from, number, len) {
            waiting[from].push_back((number, len));
        }
        if random.u8(..16) == 0 {
            ranks[1 - from].poll(&mut Expected(&mut waiting[from]));
        }
    }
    for from in 0..2 {
        while ranks[1 - from].poll(&mut Expected(&mut waiting[from])) {}
        assert_eq!(waiting[from], []);
    }
}

/// The number and the length of each frame that is to come.
struct Expected<'a>(&'a mut VecDeque<(usize, usize)>);

impl Sink for Expected<'_> {
    fn frame(&mut self, _: Rank, bytes: &[u8]) {
        let (number, len) = self.0.pop_front().unwrap();
        let body = (number..number + len).map(|at| (at % 251) as u8);
        assert!(bytes.iter().copied().eq(number.to_ne_bytes().into_iter().chain(body)), "frame {number}");
    }
    fn landed(&mut self, _: Rank, _: u32) {}
    fn failed(&mut self, _: Rank, cause: Error) {
        panic!("{cause}");
    }
    fn done(&mut self, _: u64, _: Result<(), Error>) {}
}
