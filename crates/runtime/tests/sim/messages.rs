//! Two-sided messages of every protocol.

use std::time::Duration;

use tramline_datatype::{Buf, Datatype, Element};
use tramline_runtime::{ANY_SOURCE, ANY_TAG, Class, Mode, Runtime};
use tramline_sim::{Plan, Process, seeds};

use crate::{buf, job, meet, pattern};

const MESSAGES: usize = 24;

/// A message's memory: its bytes as they are, or in runs of 8 with gaps of 8 that hold zeros.
struct Memory(Vec<u8>, bool);

impl Memory {
    fn new(bytes: &[u8], has_gaps: bool) -> Memory {
        let has_gaps = has_gaps && bytes.len().is_multiple_of(8);
        let spread = || bytes.chunks(8).flat_map(|run| [run, &[0; 8]]).flatten().copied().collect();
        Memory(if has_gaps { spread() } else { bytes.to_vec() }, has_gaps)
    }

    fn buf(&mut self) -> Buf {
        if !self.1 {
            return buf(&mut self.0);
        }
        let runs = Datatype::vector(self.0.len() / 16, 1, 2, &Datatype::basic(Element::U64)).unwrap();
        Buf::typed(self.0.as_mut_ptr(), 1, &runs)
    }
}

/// The messages from one rank to another: bytes, tag, and the random choices of both ends.
fn script(seed: u64, from: i32, to: i32) -> Vec<(Vec<u8>, i32, [bool; 4])> {
    let mut random = fastrand::Rng::with_seed(seed << 16 | (from << 8 | to) as u64);
    let message = |_| {
        let len = (random.usize(..400_000) >> random.u32(..19)) & if random.bool() { !7 } else { !0 };
        (pattern(random.u64(..), len), random.i32(..1 << 20) & 3, [(); 4].map(|()| random.u8(..4) == 0))
    };
    (0..MESSAGES).map(message).collect()
}

fn all_to_all(process: &Process, runtime: &Runtime) {
    let (world, me) = (runtime.world(), process.rank as i32);
    let (mut sends, mut receives) = (Vec::new(), Vec::new());
    for peer in 0..process.size as i32 {
        for (bytes, tag, [has_gaps, is_synchronous, ..]) in script(process.seed, me, peer) {
            let mode = if is_synchronous { Mode::Synchronous } else { Mode::Standard };
            let mut memory = Memory::new(&bytes, has_gaps);
            sends.push((unsafe { world.isend(memory.buf(), peer, tag, mode, 0) }.unwrap(), memory));
        }
    }
    for peer in 0..process.size as i32 {
        for (bytes, tag, [.., has_gaps, is_wild]) in script(process.seed, peer, me) {
            if is_wild {
                assert_eq!(world.probe(peer, ANY_TAG).unwrap().len, bytes.len());
            }
            let mut memory = Memory::new(&vec![0; bytes.len()], has_gaps);
            let request = unsafe { world.irecv(memory.buf(), peer, if is_wild { ANY_TAG } else { tag }, 0) };
            receives.push((request.unwrap(), memory, (peer, tag), bytes));
        }
    }
    for (request, memory, envelope, bytes) in receives {
        let status = runtime.wait(request).unwrap();
        assert_eq!((status.source, status.tag, status.len), (envelope.0, envelope.1, bytes.len()));
        assert!(memory.0 == Memory::new(&bytes, memory.1).0);
    }
    for (request, _memory) in sends {
        runtime.wait(request).unwrap();
    }
    meet(process, runtime);
    assert!(world.iprobe(ANY_SOURCE, ANY_TAG).unwrap().is_none(), "a message came twice");
}

#[test]
fn messages_of_every_protocol_survive_every_fault() {
    for seed in seeds(60) {
        job(Plan::stormy(seed, 3), all_to_all);
    }
}

#[test]
fn messages_within_one_host_use_its_shared_memory_alone() {
    for seed in seeds(12) {
        assert_eq!(job(Plan { per_host: 3, ..Plan::stormy(seed, 3) }, all_to_all).tally.sent, 0);
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in seeds(4) {
        let [first, second] = [(); 2].map(|()| job(Plan::stormy(seed, 3), all_to_all).tally);
        assert_eq!(first, second);
    }
}

#[test]
fn the_last_of_a_flood_can_be_received_first() {
    const COUNT: usize = 5000;
    for seed in seeds(8) {
        job(Plan::stormy(seed, 2), |process, runtime| {
            let (world, mut bytes) = (runtime.world(), pattern(process.rank.into(), 1000 * COUNT));
            let parts = bytes.chunks_mut(1000).enumerate();
            if process.rank == 0 {
                let send = |(tag, part)| unsafe { world.isend(buf(part), 1, tag as i32, Mode::Standard, 0) };
                let requests: Vec<_> = parts.map(send).collect();
                requests.into_iter().for_each(|request| _ = runtime.wait(request.unwrap()).unwrap());
            } else {
                let receive = |(tag, part)| unsafe { world.irecv(buf(part), 0, tag as i32, 0) }.unwrap();
                let mut parts = parts.rev();
                runtime.wait(parts.next().map(receive).unwrap()).unwrap();
                let requests: Vec<_> = parts.map(receive).collect();
                requests.into_iter().for_each(|request| _ = runtime.wait(request).unwrap());
            }
            assert!(bytes == pattern(0, 1000 * COUNT));
        });
    }
}

#[test]
fn small_sends_from_many_ranks_are_buffered_until_a_barrier() {
    for seed in seeds(4) {
        job(Plan { seed: 4 * seed, ..Plan::stormy(seed, 4) }, |process, runtime| {
            let (world, len) = (runtime.world(), [0, 8, 100, 3000][process.rank as usize]);
            let count = |len: usize| (6 << 20) / (len + 128);
            for index in (0..count(len)).filter(|_| process.rank > 0) {
                unsafe { world.send(&buf(&mut pattern(index as u64, len)), 0, 0, Mode::Standard) }.unwrap();
            }
            world.barrier().unwrap();
            for (from, len) in [(1, 8), (2, 100), (3, 3000)].into_iter().filter(|_| process.rank == 0) {
                for index in 0..count(len) {
                    let mut bytes = vec![0; len];
                    unsafe { world.recv(&buf(&mut bytes), from, 0) }.unwrap();
                    assert!(bytes == pattern(index as u64, len));
                }
            }
        });
    }
}

#[test]
fn a_silent_host_fails_the_operations_that_wait_for_it() {
    let plan = Plan { carries: |p| p.now < 1000, peer_timeout: Duration::from_secs(5), ..Plan::calm(0, 2) };
    job(plan, |process, runtime| {
        let (world, mut bytes) = (runtime.world(), vec![0u8; 8 << 20]);
        let error = match process.rank {
            0 => unsafe { world.send(&buf(&mut bytes), 1, 0, Mode::Standard) }.unwrap_err(),
            _ => unsafe { world.recv(&buf(&mut bytes), 0, 0) }.unwrap_err(),
        };
        assert_eq!(error.class(), Class::ProcFailed);
        assert!(error.to_string().contains(&format!("host{}", 1 - process.rank)), "{error}");
    });
}
