//! A peer that falls silent and later goes on: rank 1 is simply not polled for a while.

use std::time::{Duration, Instant};

use tramline_ofi::{Config, Ofi, open};
use tramline_transport::{Access, Armed, Error, Provider, Rank, RemoteMemory, Sink, Transfer};

const TIMEOUT: Duration = Duration::from_millis(500);
const LEN: usize = 1 << 16;

#[derive(Default)]
struct Seen {
    frames: usize,
    done: Option<Result<(), Error>>,
    has_failed: bool,
}

impl Sink for Seen {
    fn frame(&mut self, _: Rank, _: &[u8]) {
        self.frames += 1;
    }

    fn done(&mut self, _: u64, result: Result<(), Error>) {
        self.done = Some(result);
    }

    fn landed(&mut self, _: Rank, _: u32) {}

    fn failed(&mut self, _: Rank, _: Error) {
        self.has_failed = true;
    }
}

/// Two connected ranks. Each has registered a buffer that is filled with its own number.
struct Pair {
    ranks: [Ofi; 2],
    seen: [Seen; 2],
    /// For each rank, a transfer between the two buffers.
    transfers: [Transfer; 2],
}

impl Pair {
    fn new(provider: Option<&str>) -> Pair {
        let mut ranks = [(0, TIMEOUT), (1, 1000 * TIMEOUT)].map(|(rank, peer_timeout)| {
            let (provider, interface) = (provider.map(String::from), Some("lo".into()));
            open(Config { rank, size: 2, job_key: 1, interface, provider, peer_timeout }).unwrap()
        });
        let buffers = [0, 1].map(|byte| vec![byte; LEN].leak().as_mut_ptr());
        let regions = [0, 1].map(|rank| {
            let address = ranks[1 - rank].address();
            ranks[rank].insert_address(1 - rank as Rank, &address).unwrap();
            // SAFETY: the buffer is never freed.
            unsafe { ranks[rank].register(buffers[rank], LEN, Access::ReadWrite) }.unwrap()
        });
        let transfers = [(0, 1), (1, 0)].map(|(rank, peer): (usize, usize)| Transfer {
            peer: peer as Rank,
            region: regions[rank].id,
            local: buffers[rank],
            key: regions[peer].key,
            remote: buffers[peer] as u64,
            len: LEN,
            token: 0,
        });
        let mut pair = Pair { ranks, seen: Default::default(), transfers };
        pair.ranks[0].reserve(1, 1).unwrap();
        pair.ranks[0].commit(1, 1);
        pair.until(2, |pair| pair.seen[1].frames == 1 && pair.ranks[0].is_settled());
        pair
    }

    /// Polls the first `running` ranks.
    fn until(&mut self, running: usize, is_over: impl Fn(&Pair) -> bool) {
        let began = Instant::now();
        while !is_over(self) {
            assert!(began.elapsed() < Duration::from_secs(60), "timed out");
            (0..running).for_each(|rank| _ = self.ranks[rank].poll(&mut self.seen[rank]));
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn run_for(&mut self, running: usize, time: Duration) {
        let began = Instant::now();
        self.until(running, |_| began.elapsed() > time);
    }

    fn first_buffer_holds(&self, byte: u8) -> bool {
        // SAFETY: these providers write only while they are polled.
        unsafe { std::slice::from_raw_parts(self.transfers[0].local, LEN) == [byte; LEN] }
    }
}

fn on_each_provider(test: impl Fn(Pair)) {
    if let Err(why) = tramline_ofi::survey(None) {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
        return eprintln!("skipped: {why}");
    }
    [None, Some("tcp;ofi_rxm"), Some("udp;ofi_rxd")].map(Pair::new).into_iter().for_each(test);
}

#[test]
fn a_read_that_has_failed_does_not_land_later() {
    on_each_provider(|mut pair| {
        // SAFETY: both buffers are registered.
        unsafe { pair.ranks[0].read(pair.transfers[0]) };
        pair.until(1, |pair| pair.seen[0].done.is_some());
        pair.run_for(2, TIMEOUT);
        assert!(matches!(pair.seen[0].done, Some(Err(_))) && pair.first_buffer_holds(0));
    });
}

#[test]
fn a_lost_peers_write_does_not_land() {
    on_each_provider(|mut pair| {
        pair.until(1, |pair| pair.seen[0].has_failed);
        // SAFETY: both buffers are registered.
        unsafe { pair.ranks[1].write(pair.transfers[1], None) };
        pair.run_for(2, TIMEOUT);
        assert!(pair.first_buffer_holds(0));
        assert_eq!(pair.ranks[0].arm(), Armed::Sleep(None));
    });
}

#[test]
fn a_stopped_peer_is_waited_for() {
    on_each_provider(|mut pair| {
        pair.ranks[0].set_stopped(1, true);
        // SAFETY: both buffers are registered.
        unsafe { pair.ranks[0].read(pair.transfers[0]) };
        pair.run_for(1, 3 * TIMEOUT);
        pair.until(2, |pair| pair.seen[0].done.is_some());
        assert!(!pair.seen[0].has_failed && pair.first_buffer_holds(1));
        pair.ranks[0].set_stopped(1, false);
        pair.until(1, |pair| pair.seen[0].has_failed);
    });
}

#[test]
fn a_rank_that_is_settled_keeps_no_peer_waiting() {
    on_each_provider(|mut pair| {
        pair.ranks[0].reserve(1, 1).unwrap();
        pair.ranks[0].commit(1, 1);
        pair.until(2, |pair| pair.seen[1].frames == 2 && pair.ranks[1].is_settled());
        pair.until(1, |pair| pair.ranks[0].is_settled());
        assert!(!pair.seen[0].has_failed);
    });
}
