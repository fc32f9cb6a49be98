//! Collectives, each checked against what it should give.

use tramline_datatype::{Element, Kernel, Op};
use tramline_runtime::Runtime;
use tramline_runtime::coll::{Blocks, Collective, Operands, Reduction, Shares};
use tramline_sim::{Plan, seeds};

use crate::{buf, job};

pub const NAMES: [&str; 10] = [
    "barrier",
    "bcast",
    "reduce",
    "allreduce",
    "scan",
    "gather",
    "scatter",
    "allgather",
    "reduce_scatter",
    "alltoall",
];

/// Word `index` of what `rank` contributes.
fn word(rank: usize, index: usize) -> u64 {
    (rank as u64 + 1) * (index as u64 + 3) + index as u64 * 1_000_003
}

/// The sum of that over the first `ranks` ranks.
fn sum(ranks: usize, index: usize) -> u64 {
    (ranks * (ranks + 1) / 2) as u64 * (index as u64 + 3) + (ranks * index) as u64 * 1_000_003
}

/// Runs and checks one collective with `count` words a rank.
pub fn perform(runtime: &Runtime, name: &str, count: usize, root: usize) {
    let (world, me, size) = (runtime.world(), runtime.rank() as usize, runtime.size() as usize);
    let words = |len: usize, word: &dyn Fn(usize) -> u64| (0..len).map(word).collect::<Vec<_>>();
    let at_root = |len| if me == root { len } else { 0 };
    let (sent, expected) = match name {
        "barrier" => (0, Vec::new()),
        "bcast" => (count, words(count, &|i| word(root, i))),
        "reduce" => (count, words(at_root(count), &|i| sum(size, i))),
        "allreduce" => (count, words(count, &|i| sum(size, i))),
        "scan" => (count, words(count, &|i| sum(me + 1, i))),
        "gather" => (count, words(at_root(count * size), &|i| word(i / count, i % count))),
        "scatter" => (at_root(count * size), words(count, &|i| word(root, me * count + i))),
        "allgather" => (count, words(count * size, &|i| word(i / count, i % count))),
        "reduce_scatter" => (count * size, words(count, &|i| sum(size, me * count + i))),
        _ => (count * size, words(count * size, &|i| word(i / count, me * count + i % count))),
    };
    let (mut input, mut output) = (words(sent, &|i| word(me, i)), vec![0; expected.len()]);
    if name == "bcast" && me == root {
        output.clone_from(&input);
    }
    let (send, recv, root) = (buf(&mut input), buf(&mut output), root as i32);
    let [sends, recvs] =
        [&mut input, &mut output].map(|all| Blocks::bytes(all.as_mut_ptr().cast(), 8 * count));
    let op = Reduction::kernel(Kernel::find(Op::Sum, Element::U64).unwrap(), Element::U64);
    let (operands, channel) =
        (Operands { send: Some(send.clone()), recv: recv.clone(), op }, world.channel());
    let collective = match name {
        "barrier" => Collective::Barrier,
        "bcast" => Collective::Bcast { buf: recv, root },
        "reduce" => Collective::Reduce { operands, root },
        "allreduce" => Collective::Allreduce { operands },
        "scan" => Collective::Scan { operands, inclusive: true },
        "gather" => Collective::Gather { send: Some(send), recv: recvs, root },
        "scatter" => Collective::Scatter { send: sends, recv: Some(recv), root },
        "allgather" => Collective::Allgather { send: Some(send), recv: recvs, uniform: true },
        "reduce_scatter" => Collective::ReduceScatter { operands, shares: Shares::Even(8 * count) },
        _ => Collective::Alltoall { send: Some(sends), recv: recvs, uniform: true },
    };
    runtime.block_on(unsafe { collective.run(channel) }).unwrap();
    assert!(output == expected, "{name} of {count} words with root {root}");
}

#[test]
fn collectives_survive_every_fault() {
    for seed in seeds(30) {
        job(Plan::stormy(seed, 2 + seed as u32 % 11), |process, runtime| {
            let mut random = fastrand::Rng::with_seed(process.seed);
            for name in NAMES {
                let count = random.usize(..200_000 / process.size.pow(2) as usize) >> random.u32(..12);
                perform(runtime, name, count, random.usize(..process.size as usize));
            }
        });
    }
}
