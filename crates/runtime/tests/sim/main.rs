//! The real engine and runtime, on the real UDP protocol, in the simulator. `docs/simulator.md` says
//! how to replay a failure.
//!
//! In these tests each buffer outlives the operations on it, which is all that their `unsafe` asks.
#![allow(clippy::undocumented_unsafe_blocks)]

mod collectives;
mod heap;
mod hosts;
mod large;
mod losses;
mod messages;
mod recovery;
mod scale;
mod windows;

use tramline_datatype::Buf;
use tramline_runtime::{Config, Fabric, Runtime, Setup, Waiting};
use tramline_sim::{Outcome, Plan, Process};

/// Runs `body` on every rank of a job. The seed also picks the eager limit and the size from which a
/// message within a host is read, which would otherwise depend on real time. Ranks of a host share memory in all but
/// the largest jobs.
fn job<T: Send + 'static>(
    plan: Plan,
    body: impl Fn(&Process, &Runtime) -> T + Send + Sync + 'static,
) -> Outcome<T> {
    let eager_limit = [None, Some(16), Some(5000), Some(300_000)][plan.seed as usize % 4];
    let single_copy_from = Some([0, 100_000, usize::MAX][plan.seed as usize % 3]);
    let (per_host, shares_memory) = (plan.per_host, plan.per_host > 1 && plan.ranks <= 64);
    tramline_sim::run(Plan { shares_memory, ..plan }, move |process, provider| {
        let Process { rank, size, .. } = *process;
        let runtime = Runtime::new(Setup {
            rank,
            fabric: Fabric { size, local: process.shm(), networks: vec![Box::new(provider)], router: None },
            node_of: Box::new(move |peer| peer / per_host),
            hosts: None,
            config: Config { eager_limit, single_copy_from, ..Config::default() },
            waiting: Waiting::Spin,
            helper: false,
            launcher: None,
        });
        let runtime = runtime.unwrap();
        let result = body(process, &runtime);
        meet(process, &runtime);
        result
    })
}

/// Waits for all ranks without a message.
fn meet(process: &Process, runtime: &Runtime) {
    process.meet(|| _ = runtime.progress());
}

fn pattern(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn buf<T>(items: &mut [T]) -> Buf {
    Buf::bytes(items.as_mut_ptr().cast(), size_of_val(items))
}
