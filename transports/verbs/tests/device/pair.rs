//! Two ranks, driven in turn.

use std::time::{Duration, Instant};

use tramline_transport::{Access, Error, Key, Provider, Rank, Region, RemoteMemory, Sink, Transfer};
use tramline_verbs::{Config, Verbs, open};

pub fn config(rank: Rank, interface: Option<&str>) -> Config {
    let (interface, peer_timeout) = (interface.map(Into::into), Duration::from_secs(60));
    Config {
        rank,
        size: 2,
        job_key: 0x1234_5678_9abc,
        interface,
        ports: Default::default(),
        peer_timeout,
        force_rdma_cm: false,
    }
}

pub fn counter(provider: &Verbs, name: &str) -> u64 {
    provider.counters().into_iter().find(|counter| counter.0 == name).unwrap().1
}

/// Fresh memory that is never given back.
pub fn map(len: usize, byte: u8) -> *mut u8 {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), len, protection, flags, -1, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    fill(start.cast(), len, byte);
    start.cast()
}

pub fn fill(start: *mut u8, len: usize, byte: u8) {
    // SAFETY: tests pass memory of their own.
    unsafe { start.write_bytes(byte, len) };
}

pub fn holds(start: *mut u8, len: usize, byte: u8) -> bool {
    // SAFETY: tests pass memory of their own.
    unsafe { std::slice::from_raw_parts(start, len) == vec![byte; len] }
}

/// What the ranks have reported.
#[derive(Default)]
pub struct Seen {
    pub frames: usize,
    pub done: Option<Result<(), Error>>,
    pub landed: bool,
    pub failed: Option<(Rank, Error)>,
}

impl Sink for Seen {
    fn frame(&mut self, _: Rank, _: &[u8]) {
        self.frames += 1;
    }

    fn done(&mut self, _: u64, result: Result<(), Error>) {
        self.done = Some(result);
    }

    fn landed(&mut self, _: Rank, _: u32) {
        self.landed = true;
    }

    fn failed(&mut self, peer: Rank, cause: Error) {
        self.failed.get_or_insert((peer, cause));
    }
}

pub struct Pair {
    pub ranks: Vec<Verbs>,
    pub seen: Seen,
}

impl Pair {
    pub fn new(config: impl Fn(Rank) -> Config) -> Pair {
        let mut ranks: Vec<_> = (0..2).map(|rank| open(config(rank)).unwrap()).collect();
        for (rank, peer) in [(0, 1), (1, 0)] {
            let address = ranks[peer].address();
            ranks[rank].insert_address(peer as Rank, &address).unwrap();
        }
        Pair { ranks, seen: Seen::default() }
    }

    pub fn until(&mut self, mut reached: impl FnMut(&mut Pair) -> bool) {
        let began = Instant::now();
        while !reached(self) {
            assert!(began.elapsed() < Duration::from_secs(60), "timed out; {:?}", self.seen.failed);
            self.ranks.iter_mut().for_each(|rank| _ = rank.poll(&mut self.seen));
        }
    }

    /// Sends a burst of small frames from rank 0, and waits for them.
    pub fn send(&mut self, count: usize) {
        let all = self.seen.frames + count;
        for _ in 0..count {
            self.until(|pair| pair.ranks[0].reserve(1, 8).is_some());
            self.ranks[0].commit(1, 8);
        }
        self.until(|pair| pair.seen.frames == all);
    }

    /// Sends enough for the ranks to connect.
    pub fn connect(&mut self) {
        self.send(16);
        self.until(|pair| {
            pair.ranks.iter().all(|rank| counter(rank, "connections") > 0 && rank.is_settled())
        });
    }

    /// Waits for rank 0 to lose rank 1, for a cause that holds `words`.
    pub fn assert_loses_rank_1(&mut self, words: &str) {
        self.until(|pair| pair.seen.failed.is_some());
        let (peer, error) = self.seen.failed.take().unwrap();
        assert!(peer == 1 && error.0.starts_with("lost rank 1 at ") && error.0.contains(words), "{error}");
        assert!(self.ranks[0].is_settled());
    }

    pub fn register(&mut self, rank: usize, start: *mut u8, len: usize, access: Access) -> Region {
        // SAFETY: tests keep their memory while it is registered.
        unsafe { self.ranks[rank].register(start, len, access) }.unwrap()
    }

    /// Rank 0 writes to rank 1, and both release their regions.
    pub fn copy(&mut self, from: *mut u8, to: *mut u8, len: usize) -> Result<(), Error> {
        let (here, there) =
            (self.register(0, from, len, Access::Read), self.register(1, to, len, Access::ReadWrite));
        let transfer = Transfer {
            peer: 1,
            region: here.id,
            local: from,
            key: there.key,
            remote: to as u64,
            len,
            token: 0,
        };
        (self.seen.done, self.seen.landed) = (None, false);
        // SAFETY: both ranges are registered.
        unsafe { self.ranks[0].write(transfer, Some(1)) };
        self.until(|pair| pair.seen.done.as_ref().is_some_and(|done| done.is_err() || pair.seen.landed));
        self.ranks[0].release(here.id);
        self.ranks[1].release(there.id);
        self.seen.done.take().unwrap()
    }

    /// Rank 0 reads from rank 1.
    pub fn fetch(&mut self, key: Key, from: *mut u8, to: *mut u8, len: usize) -> Result<(), Error> {
        let region = self.register(0, to, len, Access::ReadWrite).id;
        // SAFETY: the local range is registered.
        unsafe {
            self.ranks[0].read(Transfer {
                peer: 1,
                region,
                local: to,
                key,
                remote: from as u64,
                len,
                token: 0,
            })
        };
        self.until(|pair| pair.seen.done.is_some());
        self.ranks[0].release(region);
        self.seen.done.take().unwrap()
    }
}
