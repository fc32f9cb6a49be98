//! Many ranks in one process, on virtual time, running the real UDP protocol over a faulty network, and
//! real shared memory within each host.
//!
//! Each rank has a thread, so that it can make blocking calls, but only one runs at a time, and the
//! seed alone decides which. Time passes only while every rank waits. So a run replays exactly.
//!
//! [`ideal`] is a simpler network, for jobs that are too large for that.

pub mod ideal;
mod nodes;
mod plan;
mod provider;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tramline_transport::Rank;

pub use plan::{Faults, Passage, Plan, address};
pub use provider::{Process, Sim};
pub use world::Tally;
use world::World;

/// What a run came to.
pub struct Outcome<T> {
    /// What each rank returned.
    pub results: Vec<T>,
    /// What the network did.
    pub tally: Tally,
}

/// The seeds to try: `0..count`, unless the variable `SIM_SEED` names one or `SIM_SEEDS` a count.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a seed is a number"));
    number("SIM_SEED").map_or(0..number("SIM_SEEDS").unwrap_or(count), |seed| seed..seed + 1)
}

/// Recent kernels size a process's table of sleeping threads for its processors, and search it in line.
fn widen_futex_table() {
    const PR_FUTEX_HASH: libc::c_int = 78;
    const SET_SLOTS: libc::c_ulong = 1;
    // SAFETY: this only tunes the kernel, and older ones refuse it.
    unsafe {
        libc::prctl(PR_FUTEX_HASH, SET_SLOTS, 4096 as libc::c_ulong, 0 as libc::c_ulong, 0 as libc::c_ulong)
    };
}

/// Runs `body` as every rank, with a provider that looks up its peers' addresses on first contact.
///
/// # Panics
/// With the seed, if a rank panics or the plan's time limit passes.
pub fn run<T: Send + 'static>(
    plan: Plan,
    body: impl Fn(&Process, Sim) -> T + Send + Sync + 'static,
) -> Outcome<T> {
    let (report, reports) = mpsc::channel();
    let (seed, ranks, body) = (plan.seed, plan.ranks, Arc::new(body));
    let fail = |what: &str| -> ! { panic!("{what}; replay with SIM_SEED={seed}") };
    static WIDEN: std::sync::Once = std::sync::Once::new();
    WIDEN.call_once(widen_futex_table);
    let (late, processor) = (report.clone(), rustix::thread::sched_getcpu());
    let shm = if plan.shares_memory { nodes::open_all(&plan) } else { Vec::new() };
    let (nodes, mut shm) = (shm.iter().map(|shm| shm.node().clone()).collect(), shm.into_iter());
    let world = Arc::new(World::new(plan, nodes, move |what| drop(late.send(Err(what)))));
    for (rank, provider) in (0..).zip(Sim::open_all(&world)) {
        let (world, body, report) = (world.clone(), body.clone(), report.clone());
        let process = Process::new(&world, rank, shm.next());
        let rank_main = move || {
            // A turn passes much faster within one processor.
            let mut one = rustix::thread::CpuSet::new();
            one.set(processor);
            let _ = rustix::thread::sched_setaffinity(None, &one);
            world.await_turn(rank);
            match catch_unwind(AssertUnwindSafe(|| body(&process, provider))) {
                Ok(result) => {
                    drop(report.send(Ok((rank, result))));
                    world.leave(rank);
                }
                // The other ranks never get another turn.
                Err(_) => drop(report.send(Err(format!("rank {rank} panicked at {} us", world.now())))),
            }
        };
        std::thread::Builder::new().name(format!("rank {rank}")).spawn(rank_main).expect("a thread");
    }
    world.start();
    let mut results: Vec<(Rank, T)> = Vec::new();
    for _ in 0..ranks {
        match reports.recv_timeout(Duration::from_secs(600)) {
            Ok(result) => results.push(result.unwrap_or_else(|what| fail(&what))),
            Err(_) => fail("a rank is stuck outside the network"),
        }
    }
    results.sort_by_key(|&(rank, _)| rank);
    Outcome { results: results.into_iter().map(|(_, result)| result).collect(), tally: world.tally() }
}
