//! A whole job on the ideal network: a rank's memory stays bounded, and rounds grow as the logarithm of the job.
//!
//! `benches/scale` runs this at any size.

use std::cell::RefCell;
use std::rc::Rc;

use tramline_bootstrap::HostMap;
use tramline_datatype::{Element, Kernel, Op};
use tramline_runtime::coll::{Blocks, Operands, Reduction};
use tramline_runtime::{Comm, Config, Fabric, Mode, Runtime, Setup, Waiting, create};
use tramline_sim::ideal::{self, Cost, Ideal};

use crate::windows::{expose, word_at};
use crate::{buf, heap};

const MAX_KIB: usize = 128;

/// A number from the environment.
pub fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

pub fn start(rank: u32, provider: Ideal, hosts: &HostMap) -> Runtime {
    let map = hosts.clone();
    let runtime = Runtime::new(Setup {
        rank,
        fabric: Fabric { size: hosts.size(), networks: vec![Box::new(provider)], ..Fabric::default() },
        node_of: Box::new(move |peer| map.host_of(peer)),
        hosts: Some(hosts.clone()),
        config: Config::default(),
        waiting: Waiting::Spin,
        helper: false,
        launcher: None,
    });
    runtime.unwrap()
}

pub fn meet(runtime: &Runtime) -> Cost {
    ideal::meet(|| _ = runtime.progress())
}

/// A rank's term of a sum whose bits depend on the order.
pub fn term(rank: usize) -> f64 {
    (1.0 / (rank + 3) as f64) * [1.0, -1e7, 1e-7][rank % 3]
}

/// The sum of the terms of `count` ranks, in the documented order.
pub fn ordered_sum(first: usize, count: usize) -> f64 {
    let left = count.next_power_of_two() / 2;
    if count == 1 { term(first) } else { ordered_sum(first, left) + ordered_sum(first + left, count - left) }
}

pub fn sum_of(element: Element) -> Reduction {
    Reduction::kernel(Kernel::find(Op::Sum, element).unwrap(), element)
}

/// Swaps a word with each of the six neighbours in a grid that is about a cube.
fn halo(world: &Comm) {
    let (rank, size, side) = (world.rank(), world.size(), (world.size() as f64).cbrt() as usize);
    let neighbours = [1, side, side * side].map(|step| [(rank + step) % size, (rank + size - step) % size]);
    let (neighbours, mut own, mut got) = (neighbours.as_flattened(), [rank], [0usize; 6]);
    let mut requests = Vec::new();
    for (&peer, word) in neighbours.iter().zip(got.chunks_mut(1)) {
        requests.push(unsafe { world.irecv(buf(word), peer as i32, 0, 0) });
        requests.push(unsafe { world.isend(buf(&mut own), peer as i32, 0, Mode::Standard, 0) });
    }
    requests.into_iter().for_each(|request| _ = world.runtime().wait(request.unwrap()).unwrap());
    assert_eq!(got, neighbours);
}

/// One rank's program. After each step it calls `end_step` with the step's name and its bound on rounds.
fn program(runtime: &Runtime, sum: f64, end_step: &dyn Fn(&'static str, u64)) {
    let (world, rank, size) = (runtime.world(), runtime.rank(), runtime.size());
    let log = u64::from(size.next_power_of_two().ilog2());
    end_step("start-up", 0);

    halo(&world);
    end_step("halo exchange", 1);

    world.barrier().unwrap();
    end_step("barrier", 2 * log);

    let mut value = [term(rank as usize)];
    unsafe { world.allreduce(Operands { send: None, recv: buf(&mut value), op: sum_of(Element::F64) }) }
        .unwrap();
    assert_eq!(value, [sum]);
    end_step("allreduce", 2 * log);

    let mut word = [u64::from(rank)];
    unsafe { world.bcast(buf(&mut word), size as i32 - 1) }.unwrap();
    assert_eq!(word, [u64::from(size) - 1]);
    end_step("broadcast", log);

    let twin = world.collectively(create::dup).unwrap();
    end_step("duplication", 2 * log);

    // The parts differ in size and in address.
    let mut memory = ideal::aside(|| vec![u64::MAX; 3 + rank as usize % 2]);
    let window = expose(runtime, &mut memory);
    end_step("window", 4 * log);

    let (mut own, [next, previous, far]) =
        ([u64::from(rank)], [1, size - 1, size / 2].map(|step| (rank + step) % size));
    window.fence_now(true).unwrap();
    unsafe { window.put(&buf(&mut own), word_at(next, 0)) }.unwrap();
    unsafe { window.put(&buf(&mut own), word_at(previous, 1)) }.unwrap();
    window.fence_now(false).unwrap();
    assert_eq!(memory[..2], [previous, next].map(u64::from));
    end_step("puts between fences", 4 * log + 6);

    window.lock_all(false).unwrap();
    unsafe { window.get(&buf(&mut word), word_at(far, 1)) }.unwrap();
    window.flush_all(false).unwrap();
    assert_eq!(word, [u64::from((far + 1) % size)]);
    window.unlock_all().unwrap();
    end_step("lock_all and a get", 8);

    // This needs the most, so it comes while all else is still held.
    let mut all = ideal::aside(|| vec![0u64; if rank == 0 { size as usize } else { 0 }]);
    unsafe { twin.gather(Some(buf(&mut own)), Blocks::bytes(all.as_mut_ptr().cast(), 8), 0) }.unwrap();
    assert!(all.iter().copied().eq(0..all.len() as u64));
    end_step("gather", log + 3);

    runtime.block_on(window.free()).unwrap();
    drop((window, twin));
    runtime.suspend().unwrap();
    end_step("end", 2 * log);
    runtime.close();
}

/// What one step came to.
struct Step {
    name: &'static str,
    cost: Cost,
    most_rounds: u64,
    /// The peak of each rank's heap, in bytes: their sum, and the largest.
    total: usize,
    largest: usize,
}

#[test]
fn memory_is_bounded_and_rounds_are_logarithmic() {
    let (ranks, per_host) = (setting("SCALE_RANKS", 4096), setting("SCALE_PER_HOST", 96));
    assert!(ranks >= 8 && per_host > 0, "there must be 8 ranks or more, and one or more a host");
    let host_of: Vec<_> = (0..ranks).map(|rank| rank / per_host).collect();
    let hosts =
        HostMap::parse(&format!("(vector,(0,{},{per_host}))", ranks.div_ceil(per_host)), ranks).unwrap();
    let (accounts, sum) = (heap::open_accounts(ranks as usize), ordered_sum(0, ranks as usize));
    let steps = Rc::new(RefCell::new(Vec::new()));
    let log = steps.clone();
    ideal::run(&host_of, move |rank, provider| {
        let runtime = start(rank, provider, &hosts);
        program(&runtime, sum, &|name, most_rounds| {
            let cost = meet(&runtime);
            if rank == 0 {
                let peaks = accounts.iter().map(heap::Account::take_peak);
                let (total, largest) =
                    peaks.fold((0, 0), |(total, largest), peak| (total + peak, peak.max(largest)));
                ideal::aside(|| log.borrow_mut().push(Step { name, cost, most_rounds, total, largest }));
            }
            meet(&runtime);
        });
    });
    println!("\n{ranks} ranks, {per_host} a host");
    println!("{:20} rounds  between hosts  bound  mean KiB  largest KiB (bound {MAX_KIB})", "");
    let mut over = Vec::new();
    for Step { name, cost, most_rounds, total, largest } in steps.take() {
        let (network, rounds) = (cost.network_rounds, cost.network_rounds + cost.local_rounds);
        let [mean, largest] = [total / ranks as usize, largest].map(|bytes| bytes.div_ceil(1024));
        println!("{name:20} {rounds:6} {network:14} {most_rounds:6} {mean:9} {largest:12}");
        assert!(mean > 0 && (rounds > 0 || most_rounds == 0), "nothing was measured");
        over.extend((rounds > most_rounds || largest >= MAX_KIB).then_some(name));
    }
    assert!(over.is_empty(), "past their bounds: {over:?}");
}
