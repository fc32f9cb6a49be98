//! Seeded cases against plain references, on ranks in one process.

mod cases;

use std::time::{Duration, Instant};

use fastrand::Rng;
use tramline_datatype::{Buf, Datatype, Element};
use tramline_shm::SegmentExchange;

use super::{Blocks, Collective};
use crate::{Class, Comm, Config, Fabric, Runtime, Setup, Waiting};

/// Ranks that all talk through shared memory, whichever nodes they claim to be on.
struct Job(Vec<Runtime>);

impl Job {
    fn new(nodes: &[u32], waiting: Waiting) -> Job {
        // Some cases pass blocks of the wrong size on purpose.
        tramline_settings::set_log(tramline_settings::Level::Off, 0);
        let exchanges: Vec<_> = nodes.iter().map(|_| SegmentExchange::open(true).unwrap()).collect();
        let addresses: Vec<_> = exchanges.iter().map(SegmentExchange::address).collect();
        let members: &[_] = &(0..).zip(addresses.iter().map(Vec::as_slice)).collect::<Vec<_>>();
        let providers: Vec<_> = std::thread::scope(|scope| {
            let meet = |(rank, exchange): (u32, SegmentExchange)| {
                scope.spawn(move || exchange.meet(rank, members, false))
            };
            let threads: Vec<_> = (0..).zip(exchanges).map(meet).collect();
            threads.into_iter().map(|thread| thread.join().unwrap().unwrap()).collect()
        });
        let start = |(rank, shm)| {
            let fabric = Fabric { size: nodes.len() as u32, local: Some(shm), ..Fabric::default() };
            let (nodes, config) = (nodes.to_vec(), Config::default());
            let node_of = Box::new(move |rank| nodes[rank as usize]);
            Runtime::new(Setup {
                rank,
                fabric,
                node_of,
                hosts: None,
                config,
                waiting,
                helper: false,
                launcher: None,
            })
            .unwrap()
        };
        Job((0..).zip(providers).map(start).collect())
    }

    fn world(&self) -> Vec<Comm> {
        self.0.iter().map(Runtime::world).collect()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.0.iter().for_each(|runtime| runtime.finalize().unwrap());
        }
    }
}

/// Runs one collective, with the ranks starting and advancing in a random order. Gives each one's error.
/// Ranks that yield when they wait are run blocking instead.
fn run(comms: &[Comm], rng: &mut Rng, mut call: impl FnMut(usize) -> Collective) -> Vec<Option<Class>> {
    if comms[0].runtime().0.waiting == Waiting::Yield {
        return run_blocking(comms, call);
    }
    let (mut requests, mut errors) = (vec![None; comms.len()], vec![None; comms.len()]);
    let (mut left, deadline) = (comms.len(), Instant::now() + Duration::from_secs(60));
    let mut done = vec![false; comms.len()];
    while left > 0 {
        assert!(Instant::now() < deadline, "the collective hangs; done: {done:?}");
        let rank = rng.usize(..comms.len());
        let (comm, runtime) = (&comms[rank], comms[rank].runtime());
        // SAFETY: the callers keep their memory until this returns.
        let request = *requests[rank]
            .get_or_insert_with(|| unsafe { comm.start(call(rank), comm.sequence(), 0).unwrap() });
        if done[rank] {
            runtime.progress();
        } else if let Some(result) = runtime.test(request) {
            (done[rank], errors[rank], left) = (true, result.err().map(|error| error.class()), left - 1);
        }
    }
    errors
}

/// Runs one collective in its blocking form, with a thread for each rank.
fn run_blocking(comms: &[Comm], mut call: impl FnMut(usize) -> Collective) -> Vec<Option<Class>> {
    let (sender, results) = std::sync::mpsc::channel();
    for (rank, comm) in comms.iter().cloned().enumerate() {
        let (collective, sender) = (call(rank), sender.clone());
        // SAFETY: the callers keep their memory until this returns.
        std::thread::spawn(move || sender.send((rank, unsafe { comm.perform(collective) })));
    }
    let mut errors = vec![None; comms.len()];
    for _ in comms {
        let (rank, result) = results.recv_timeout(Duration::from_secs(60)).expect("the collective hangs");
        errors[rank] = result.err().map(|error| error.class());
    }
    errors
}

const GAP: u32 = 0xdead_beef;

/// Blocks of words with guards between, and on some ranks with a gap after each word.
struct Memory {
    words: Vec<u32>,
    step: usize,
    /// Each block's first word and length.
    blocks: Vec<(usize, usize)>,
}

impl Memory {
    fn new(rng: &mut Rng, blocks: &[Vec<u32>]) -> Memory {
        let mut memory =
            Memory { words: vec![GAP], step: 1 + usize::from(rng.u8(..8) == 0), blocks: Vec::new() };
        for block in blocks {
            let start = memory.words.len();
            memory.blocks.push((start, block.len()));
            memory.words.resize(start + block.len() * memory.step + 1, GAP);
            memory.words[start..]
                .iter_mut()
                .step_by(memory.step)
                .zip(block)
                .for_each(|(to, from)| *to = *from);
        }
        memory
    }

    fn buf(&mut self, block: usize) -> Buf {
        let word = Datatype::basic(Element::U32).resized(0, 4 * self.step as isize).unwrap();
        let (start, len) = self.blocks[block];
        Buf::typed(self.words.as_mut_ptr().wrapping_add(start).cast(), len, &word)
    }

    fn all(&mut self) -> Blocks {
        Blocks::listed((0..self.blocks.len()).map(|block| self.buf(block)))
    }

    /// The blocks, after checking that nothing else was written.
    fn contents(mut self) -> Vec<Vec<u32>> {
        let mut take = |at: usize| std::mem::replace(&mut self.words[at], GAP);
        let blocks =
            self.blocks.iter().map(|&(start, len)| (0..len).map(|at| take(start + at * self.step)).collect());
        let blocks = blocks.collect();
        assert!(self.words.iter().all(|&word| word == GAP), "a gap was written");
        blocks
    }
}

/// One node; a node each; nodes that are subtrees; nodes that are not; and ranks dealt round.
fn layouts(size: u32) -> [Vec<u32>; 6] {
    let rules: [fn(u32) -> u32; 6] = [|_| 0, |r| r, |r| r / 4, |r| 9 - r / 6, |r| r / 3, |r| r % 3];
    rules.map(|rule| (0..size).map(rule).collect())
}

/// Calls `case` with each size and layout, and prints the seed first, for when it fails.
fn for_each_job(rounds: u64, case: impl Fn(&[Comm], &mut Rng)) {
    for size in (1..=9).chain([11, 17, 23]) {
        let layouts = layouts(size);
        for (index, nodes) in
            layouts.iter().enumerate().filter(|(index, nodes)| !layouts[..*index].contains(nodes))
        {
            let job = Job::new(nodes, Waiting::Spin);
            for round in 0..rounds {
                let seed = u64::from(size) * 10_000 + index as u64 * 100 + round;
                println!("nodes {nodes:?}, seed {seed}");
                case(&job.world(), &mut Rng::with_seed(seed));
            }
        }
    }
}
