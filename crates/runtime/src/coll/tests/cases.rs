//! The cases. With `lie`, one rank's buffers have a size that the others do not expect.

use std::sync::Arc;

use tramline_datatype::{Kernel, Op};

use super::*;
use crate::coll::{Operands, Reduction, Shares};

/// A number of words, often near one at which the algorithm changes.
fn length(rng: &mut Rng, most: usize) -> usize {
    let around = [0, 1, 8, 64, 256, 1022, 4096, 9000, 33_792, 66_000, 300_000, 700_000];
    let choices = around.iter().filter(|&&len| len <= most).count();
    (around[rng.usize(..choices)] + rng.usize(..3)).saturating_sub(1)
}

/// Floats of very different sizes, as their bits.
fn words(rng: &mut Rng, len: usize) -> Vec<u32> {
    (0..len).map(|_| rng.u32(..) & 0x87ff_ffff | 0x4000_0000).collect()
}

/// Checks the outcome. With a liar, it is enough that all ended, within their buffers and with no other error.
fn check(
    lie: bool,
    errors: &[Option<Class>],
    got: Vec<Memory>,
    expected: impl Fn(usize) -> Option<Vec<Vec<u32>>>,
) {
    for (rank, memory) in got.into_iter().enumerate() {
        let contents = memory.contents();
        assert!(errors[rank].is_none() || lie && errors[rank] == Some(Class::Truncate), "{errors:?}");
        assert!(
            lie || expected(rank).is_none_or(|expected| expected == contents),
            "rank {rank} has wrong data"
        );
    }
}

fn bcast(comms: &[Comm], rng: &mut Rng, lie: bool) {
    let (size, root) = (comms.len(), rng.usize(..comms.len()));
    let len = length(rng, 3_000_000 / size);
    let data = words(rng, len);
    let lens: Vec<_> =
        (0..size).map(|rank| if lie && rank != root { length(rng, 66_000) } else { len }).collect();
    let start = |rank| if rank == root { data.clone() } else { vec![0; lens[rank]] };
    let mut memory: Vec<_> = (0..size).map(|rank| Memory::new(rng, &[start(rank)])).collect();
    let errors = run(comms, rng, |rank| Collective::Bcast { buf: memory[rank].buf(0), root: root as i32 });
    assert!((0..size).all(|rank| lens[rank] >= len || errors[rank].is_some()));
    check(lie, &errors, memory, |_| Some(vec![data.clone()]));
}

/// Gather, scatter, allgather or all-to-all, with blocks of mixed sizes.
#[allow(clippy::needless_range_loop, reason = "a matrix is read by row and by column")]
fn blocks(comms: &[Comm], rng: &mut Rng, kind: usize, lie: bool) {
    let (size, root, in_place) = (comms.len(), rng.usize(..comms.len()), rng.bool());
    let most = length(rng, 400_000 / size / size);
    let uniform = rng.bool();
    let draw = |rng: &mut Rng| if uniform { most } else { length(rng, most) };
    let mut sent: Vec<Vec<Vec<u32>>> = vec![Vec::new(); size];
    for from in 0..size {
        for to in 0..size {
            let len = if kind == 3 && in_place && to < from { sent[to][from].len() } else { draw(rng) };
            let block = if kind == 2 && to > 0 { sent[from][0].clone() } else { words(rng, len) };
            sent[from].push(block);
        }
    }
    let flows = |from, to| [to == root, from == root && !(in_place && to == root), true, true][kind];
    let liar = lie.then(|| rng.usize(..size));
    let mut recv = Vec::new();
    for to in 0..size {
        let mut start = |from: usize| match (in_place, kind) {
            (true, 3) => sent[to][from].clone(),
            (true, _) if from == to && kind != 1 => sent[to][to].clone(),
            _ => vec![0; sent[from][to].len()],
        };
        let mut blocks: Vec<_> = (0..size).map(&mut start).collect();
        let wrong = length(rng, 9000);
        blocks.iter_mut().filter(|_| liar == Some(to)).for_each(|block| block.resize(wrong, 0));
        recv.push(Memory::new(rng, &blocks));
    }
    let mut send: Vec<_> = sent.iter().map(|blocks| Memory::new(rng, blocks)).collect();
    let errors = run(comms, rng, |rank| {
        let (send, recv, apart) = (&mut send[rank], &mut recv[rank], !in_place || rank != root);
        let at = root as i32;
        match kind {
            0 => Collective::Gather { send: apart.then(|| send.buf(root)), recv: recv.all(), root: at },
            1 => Collective::Scatter { send: send.all(), recv: apart.then(|| recv.buf(root)), root: at },
            2 => Collective::Allgather { send: (!in_place).then(|| send.buf(0)), recv: recv.all(), uniform },
            _ => Collective::Alltoall { send: (!in_place).then(|| send.all()), recv: recv.all(), uniform },
        }
    });
    if let Some(to) = liar.filter(|_| !in_place) {
        let short = (0..size).any(|from| flows(from, to) && recv[to].blocks[from].1 < sent[from][to].len());
        assert_eq!(errors[to].is_some(), short);
    }
    check(lie, &errors, recv, |to| {
        let kept = |from| flows(from, to) || (in_place && kind == 0 && from == to);
        let block =
            |from: usize| if kept(from) { sent[from][to].clone() } else { vec![0; sent[from][to].len()] };
        Some((0..size).map(block).collect())
    });
    check(false, &vec![None; size], send, |rank| Some(sent[rank].clone()));
}

fn add(left: u32, right: u32) -> u32 {
    (f32::from_bits(left) + f32::from_bits(right)).to_bits()
}

/// Neither associative nor commutative, so every tree and order gives another result.
fn scramble(left: u32, right: u32) -> u32 {
    (left.rotate_left(7) ^ 0x9e37_79b9).wrapping_mul(0x85eb_ca6b).wrapping_add(right.rotate_left(13))
}

/// `scramble` on items of three words, `step` words apart.
fn scrambler(step: usize) -> Reduction {
    let word = Datatype::basic(Element::U32).resized(0, 4 * step as isize).unwrap();
    let function = move |vectors: crate::coll::Vectors| {
        let (left, right, items) = vectors.into_raw_parts();
        let (left, right) = (left.cast::<u32>(), right.cast::<u32>());
        // SAFETY: both hold that many items, aligned.
        (0..3 * items).for_each(|at| unsafe {
            *right.add(at * step) = scramble(*left.add(at * step), *right.add(at * step))
        });
    };
    Reduction::user(Arc::new(function), &Datatype::contiguous(3, &word).unwrap())
}

fn tree(inputs: &[Vec<u32>], combine: fn(u32, u32) -> u32) -> Vec<u32> {
    let mut level = inputs.to_vec();
    while level.len() > 1 {
        let merge = |pair: &[Vec<u32>]| match pair {
            [left, right] => left.iter().zip(right).map(|(left, right)| combine(*left, *right)).collect(),
            _ => pair[0].clone(),
        };
        level = level.chunks(2).map(merge).collect();
    }
    level.remove(0)
}

/// Reduce, allreduce, reduce-scatter, scan or exclusive scan.
fn reduction(comms: &[Comm], rng: &mut Rng, kind: usize, lie: bool) {
    let (size, root, in_place, user) = (comms.len(), rng.usize(..comms.len()), rng.bool(), rng.bool());
    let (unit, combine) = if user { (3, scramble as fn(u32, u32) -> u32) } else { (1, add as _) };
    let most = if kind < 3 { 2_000_000 / size } else { 2_000_000 / size / size };
    let [len, wrong] = [most, 66_000].map(|most| length(rng, most).next_multiple_of(unit));
    let liar = (lie && size > 1 && wrong != len).then(|| rng.usize(..size));
    let mut cuts: Vec<_> = (1..size).map(|_| rng.usize(..=len / unit) * unit).chain([0, len]).collect();
    cuts.sort_unstable();
    let inputs: Vec<_> =
        (0..size).map(|rank| words(rng, if liar == Some(rank) { wrong } else { len })).collect();
    let in_place = |rank| in_place && (kind != 0 || rank == root);
    let start = |rank: usize| match kind {
        _ if in_place(rank) => inputs[rank].clone(),
        2 => vec![0; cuts[rank + 1] - cuts[rank]],
        _ => vec![0; inputs[rank].len()],
    };
    let mut send: Vec<_> = inputs.chunks(1).map(|input| Memory::new(rng, input)).collect();
    let mut recv: Vec<_> = (0..size).map(|rank| Memory::new(rng, &[start(rank)])).collect();
    let errors = run(comms, rng, |rank| {
        let sum = Reduction::kernel(Kernel::find(Op::Sum, Element::F32).unwrap(), Element::F32);
        let op = if user { scrambler(recv[rank].step) } else { sum };
        let operands =
            Operands { send: (!in_place(rank)).then(|| send[rank].buf(0)), recv: recv[rank].buf(0), op };
        let shares = match liar == Some(rank) {
            true => Shares::Listed([4 * wrong].into()),
            false => Shares::Listed(cuts.windows(2).map(|cut| 4 * (cut[1] - cut[0])).collect()),
        };
        match kind {
            0 => Collective::Reduce { operands, root: root as i32 },
            1 => Collective::Allreduce { operands },
            2 => Collective::ReduceScatter { operands, shares },
            _ => Collective::Scan { operands, inclusive: kind == 3 },
        }
    });
    let failed = errors.iter().flatten().count();
    assert!(
        liar.is_none()
            || [errors[root].is_some(), failed == size, failed == size, failed > 0, failed > 0][kind]
    );
    let whole = tree(&inputs, combine);
    check(liar.is_some(), &errors, recv, |rank| {
        Some(vec![match kind {
            0 if rank != root => start(rank),
            0 | 1 => whole.clone(),
            2 => whole[cuts[rank]..cuts[rank + 1]]
                .iter()
                .chain(&start(rank)[cuts[rank + 1] - cuts[rank]..])
                .copied()
                .collect(),
            3 => tree(&inputs[..=rank], combine),
            _ if rank == 0 => start(rank),
            _ => tree(&inputs[..rank], combine),
        }])
    });
    check(false, &vec![None; size], send, |rank| Some(vec![inputs[rank].clone()]));
}

fn has_warned(comms: &[Comm]) -> bool {
    comms.iter().any(|comm| comm.runtime().0.short_block_warning.is_completed())
}

#[test]
fn data_moves_as_the_reference_says() {
    for_each_job(5, |comms, rng| {
        assert!(run(comms, rng, |_| Collective::Barrier).iter().all(Option::is_none));
        bcast(comms, rng, false);
        (0..4).for_each(|kind| blocks(comms, rng, kind, false));
        assert!(!has_warned(comms));
    });
}

#[test]
fn reductions_follow_the_one_tree() {
    for_each_job(5, |comms, rng| {
        (0..5).for_each(|kind| reduction(comms, rng, kind, false));
        assert!(!has_warned(comms));
    });
}

#[test]
fn ranks_that_disagree_on_a_size_get_an_error() {
    for_each_job(2, |comms, rng| {
        bcast(comms, rng, true);
        (0..4).for_each(|kind| blocks(comms, rng, kind, true));
        (0..5).for_each(|kind| reduction(comms, rng, kind, true));
    });
}

#[test]
fn nobody_leaves_a_barrier_before_the_last_rank_enters() {
    for_each_job(2, |comms, rng| {
        // SAFETY: a barrier has no memory.
        let enter = |comm: &Comm| unsafe { comm.start(Collective::Barrier, comm.sequence(), 0).unwrap() };
        let mut comms = comms.to_vec();
        rng.shuffle(&mut comms);
        let mut requests: Vec<_> = comms[1..].iter().map(enter).collect();
        for _ in 0..50 {
            assert!(
                comms[1..]
                    .iter()
                    .zip(&requests)
                    .all(|(comm, &request)| comm.runtime().test(request).is_none())
            );
        }
        requests.insert(0, enter(&comms[0]));
        let mut waiting: Vec<_> = comms.iter().zip(requests).collect();
        for _ in 0..1000 {
            waiting.retain(|&(comm, request)| comm.runtime().test(request).map(Result::unwrap).is_none());
        }
        assert!(waiting.is_empty());
    });
}

#[test]
fn local_blocks_are_reduced_in_the_same_order() {
    let mut rng = Rng::with_seed(1);
    for count in 1..40 {
        let inputs: Vec<_> = (0..count).map(|_| words(&mut rng, 6)).collect();
        let mut out = vec![0; 6];
        // SAFETY: each vector has 24 bytes.
        unsafe {
            scrambler(1).reduce_blocks(out.as_mut_ptr().cast(), 24, count, |at| inputs[at].as_ptr().cast())
        }
        .unwrap();
        assert_eq!(out, tree(&inputs, scramble));
    }
}

#[test]
fn blocking_calls_within_a_node_agree_with_the_reference() {
    for size in [2, 3, 4, 7, 9] {
        let job = Job::new(&vec![0; size], Waiting::Yield);
        for seed in 0..40 {
            println!("{size} ranks, seed {seed}");
            let (comms, rng, lie) = (&job.world(), &mut Rng::with_seed(seed), seed % 4 == 3);
            (2..4).for_each(|kind| blocks(comms, rng, kind, lie));
            reduction(comms, rng, 1, lie);
            bcast(comms, rng, lie);
        }
    }
}
