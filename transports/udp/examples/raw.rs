//! Times the provider with no engine above it, between two pinned threads on loopback:
//!
//! `unshare -rn sh -c 'ip link set lo up mtu 1500 && cargo run --release -p tramline-udp --example raw'`

use std::sync::{Barrier, OnceLock};
use std::time::{Duration, Instant};

use tramline_transport::{Access, Error, Key, Provider, Rank, Region, Sink, Transfer};
use tramline_udp::{Config, Udp, open};

const SPAN: usize = 16 << 20;

/// Counts frames, finished writes and notices.
#[derive(Default)]
struct Events(usize);

impl Sink for Events {
    fn frame(&mut self, _: Rank, _: &[u8]) {
        self.0 += 1;
    }
    fn done(&mut self, _: u64, result: Result<(), Error>) {
        result.unwrap();
        self.0 += 1;
    }
    fn landed(&mut self, _: Rank, _: u32) {
        self.0 += 1;
    }
    fn failed(&mut self, _: Rank, cause: Error) {
        panic!("{cause}");
    }
}

struct Side {
    udp: Udp,
    peer: Rank,
    events: Events,
    memory: Vec<u8>,
    region: Region,
    target: (Key, u64),
}

impl Side {
    fn send(&mut self, len: usize) {
        loop {
            if let Some(frame) = self.udp.reserve(self.peer, len) {
                frame.copy_from_slice(&self.memory[..len]);
                return self.udp.commit(self.peer, len);
            }
            self.udp.poll(&mut self.events);
        }
    }

    fn write(&mut self, offset: usize, len: usize) {
        let (key, start) = self.target;
        let (local, remote) = (self.memory[offset..][..len].as_mut_ptr(), start + offset as u64);
        let transfer =
            Transfer { peer: self.peer, region: self.region.id, local, key, remote, len, token: 0 };
        // SAFETY: the range lies in the region, which is never released.
        unsafe { self.udp.remote().unwrap().write(transfer, Some(0)) };
    }

    fn wait(&mut self, events: usize) {
        while self.events.0 < events {
            self.udp.poll(&mut self.events);
        }
        self.events.0 -= events;
    }

    /// Rank 0 sends `count` things of `len` bytes, and rank 1 answers with a frame of `answer` bytes.
    fn time(&mut self, name: &str, (count, len, answer): (usize, usize, usize), rounds: usize) {
        let is_write = name.starts_with("write");
        let mut samples = [0.0; 7].map(|_| {
            let began = Instant::now();
            for _ in 0..rounds {
                if self.peer == 1 {
                    (0..count).for_each(|i| if is_write { self.write(i * len, len) } else { self.send(len) });
                    self.wait(1 + if is_write { count } else { 0 });
                } else {
                    self.wait(count);
                    self.send(answer);
                }
            }
            began.elapsed().as_secs_f64() * 1e6 / (rounds * count.max(2)) as f64
        });
        samples.sort_by(f64::total_cmp);
        if self.peer == 1 {
            println!("{name:8}{len:>9} B {:10.3} us", samples[3]);
        }
    }
}

fn main() {
    let (addresses, meeting) = ([OnceLock::new(), OnceLock::new()], Barrier::new(2));
    let run = |rank: u32| {
        let mut cpus = rustix::thread::CpuSet::new();
        cpus.set(rank as usize);
        rustix::thread::sched_setaffinity(None, &cpus).unwrap();
        let config = Config {
            rank,
            size: 2,
            job_key: 1,
            interface: None,
            ports: Default::default(),
            peer_timeout: Duration::from_secs(10),
        };
        let (mut udp, mut memory, peer) = (open(config).unwrap(), vec![1; SPAN], 1 - rank);
        // SAFETY: the memory outlives the provider, which `Side` drops first.
        let region = unsafe { udp.remote().unwrap().register(memory.as_mut_ptr(), SPAN, Access::ReadWrite) };
        let region = region.unwrap();
        addresses[rank as usize].set((udp.address(), (region.key, memory.as_ptr() as u64))).unwrap();
        let (address, target) = addresses[peer as usize].wait();
        udp.insert_address(peer, address).unwrap();
        let mut side = Side { udp, peer, events: Events::default(), memory, region, target: *target };
        for (len, rounds) in [(8, 1000), (4 << 10, 500), (64 << 10, 100)] {
            side.time("hop", (1, len, len), rounds);
        }
        side.time("frames", (64, 24, 1), 200);
        side.time("frames", (64, 1 << 10, 1), 100);
        side.time("frames", (64, 64 << 10, 1), 4);
        side.time("writes", (64, 64 << 10, 1), 4);
        side.time("writes", (4, 4 << 20, 1), 2);
        meeting.wait();
        println!("rank {rank}: {:?}", side.udp.counters());
    };
    std::thread::scope(|scope| {
        scope.spawn(|| run(1));
        run(0);
    });
}
