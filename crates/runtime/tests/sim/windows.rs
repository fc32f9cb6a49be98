//! One-sided operations.

use std::sync::LazyLock;

use tramline_datatype::{Datatype, Element, Op};
use tramline_runtime::coll::allgather_values;
use tramline_runtime::{Class, LockKind, Place, Runtime, Status, Window};
use tramline_sim::{Plan, seeds};

use crate::{buf, job, meet, pattern};

static BYTE: LazyLock<Datatype> = LazyLock::new(|| Datatype::basic(Element::Byte));
static WORD: LazyLock<Datatype> = LazyLock::new(|| Datatype::basic(Element::U64));

fn bytes_at(rank: u32, offset: usize, count: usize) -> Place<'static> {
    Place { rank: rank as i32, displacement: offset as isize, count, layout: &BYTE }
}

pub fn word_at(rank: u32, index: usize) -> Place<'static> {
    Place { layout: &WORD, ..bytes_at(rank, 8 * index, 1) }
}

pub fn expose<T>(runtime: &Runtime, memory: &mut [T]) -> Window {
    let (world, size) = (runtime.world(), size_of_val(memory));
    runtime.block_on(unsafe { Window::create(&world, memory.as_mut_ptr().cast(), size, 1) }).unwrap()
}

#[test]
fn fenced_puts_and_gets_of_every_size_survive_every_fault() {
    const LEN: usize = 300_000;
    for seed in seeds(40) {
        job(Plan::stormy(seed, 3), |process, runtime| {
            let (rank, next) = (process.rank, (process.rank + 1) % 3);
            let (mut exposed, mut ours, mut back) = (vec![0; LEN], pattern(rank.into(), LEN), vec![0; LEN]);
            let window = expose(runtime, &mut exposed);
            let mut random = fastrand::Rng::with_seed(process.seed << 8 | u64::from(rank));
            for is_put in [true, false] {
                window.fence_now(true).unwrap();
                let mut pieces = Vec::new();
                let mut at = 0;
                while at < LEN {
                    let len = (1 + (random.usize(..100_000) >> random.u32(..24))).min(LEN - at);
                    pieces.push((at, len));
                    at += len;
                }
                if random.bool() {
                    random.shuffle(&mut pieces);
                }
                for (at, len) in pieces {
                    let place = bytes_at(next, at, len);
                    match is_put {
                        true => unsafe { window.put(&buf(&mut ours[at..][..len]), place) }.unwrap(),
                        false => unsafe { window.get(&buf(&mut back[at..][..len]), place) }.unwrap(),
                    }
                }
                window.fence_now(false).unwrap();
                assert!(exposed == pattern(u64::from(rank + 2) % 3, LEN));
            }
            assert!(back == ours);
            runtime.block_on(window.free()).unwrap();
        });
    }
}

#[test]
fn atomics_and_locks_count_exactly_under_every_fault() {
    const TURNS: u64 = 15;
    for seed in seeds(30) {
        let outcome = job(Plan::stormy(seed, 4), |_, runtime| {
            let (mut exposed, mut sequences) = ([0u64; 2], Vec::new());
            let window = expose(runtime, &mut exposed);
            for _ in 0..TURNS {
                let (mut one, mut word) = ([1u64], [0u64]);
                window.lock(LockKind::Shared, 0, false).unwrap();
                unsafe { window.accumulate(&buf(&mut one), Some(&buf(&mut word)), word_at(0, 0), Op::Sum) }
                    .unwrap();
                window.unlock(0).unwrap();
                sequences.push(word[0]);

                window.lock(LockKind::Exclusive, 0, false).unwrap();
                unsafe { window.get(&buf(&mut word), word_at(0, 1)) }.unwrap();
                window.flush(0, false).unwrap();
                word[0] += 1;
                unsafe { window.put(&buf(&mut word), word_at(0, 1)) }.unwrap();
                window.unlock(0).unwrap();
            }
            runtime.block_on(window.free()).unwrap();
            (exposed, sequences)
        });
        let mut sequences: Vec<_> = outcome.results.iter().flat_map(|result| result.1.clone()).collect();
        sequences.sort();
        assert!(sequences.into_iter().eq(0..4 * TURNS), "seed {seed}");
        assert_eq!(outcome.results[0].0, [4 * TURNS; 2], "seed {seed}");
    }
}

/// There are too many members to list, so each is asked, and locked, at first use.
#[test]
fn a_large_window_finds_and_locks_its_targets_at_first_use() {
    const RANKS: u32 = 19;
    for seed in seeds(6) {
        job(Plan { per_host: 1 + seed as u32 % 3 * 2, ..Plan::stormy(seed, RANKS) }, |process, runtime| {
            let (world, rank) = (runtime.world(), process.rank);
            let words = |rank: u32| 2 + rank as usize % 3;
            let window = runtime.block_on(Window::allocate(&world, 8 * words(rank), 1)).unwrap();
            let (mut one, mut word) = ([1u64], [0u64]);
            for turn in 0..4 {
                // Neither kind of holder may see the other's half-done update of the two words.
                let target = (rank + turn) % 3;
                let is_alone = (rank + turn).is_multiple_of(2);
                if is_alone {
                    window.lock(LockKind::Exclusive, target as i32, false)
                } else {
                    window.lock_all(false)
                }
                .unwrap();
                let seen = [0, 1].map(|index| {
                    let (place, op) = (word_at(target, index), if is_alone { Op::Sum } else { Op::NoOp });
                    unsafe { window.accumulate(&buf(&mut one), Some(&buf(&mut word)), place, op) }.unwrap();
                    window.flush(target as i32, false).unwrap();
                    word[0]
                });
                assert_eq!(seen[0], seen[1]);
                if is_alone { window.unlock(target as i32) } else { window.unlock_all() }.unwrap();
            }
            window.fence_now(true).unwrap();
            for target in [1, 7].map(|step| (rank + step) % RANKS) {
                let put = |index| unsafe { window.put(&buf(&mut [0u64]), word_at(target, index)) };
                assert_eq!(put(words(target)).unwrap_err().class(), Class::RmaRange);
                let (start, size, _) = window.shared_query(target as i32).unwrap();
                assert_eq!(size, if start.is_null() { 0 } else { 8 * words(target) });
                assert_eq!(start.is_null(), runtime.node_of(target) != runtime.node_of(rank));
            }
            let mut counts = [0u64; 3];
            for (target, count) in (0..).zip(counts.chunks_mut(1)) {
                unsafe { window.get(&buf(count), word_at(target, 1)) }.unwrap();
            }
            runtime.block_on(window.free()).unwrap();
            assert_eq!(counts.iter().sum::<u64>(), 2 * u64::from(RANKS));
        });
    }
}

#[test]
fn a_large_window_whose_parts_are_alike_asks_nobody() {
    job(Plan::calm(0, 19), |process, runtime| {
        let (world, mut word) = (runtime.world(), [0u64]);
        let window = runtime.block_on(Window::dynamic(&world)).unwrap();
        unsafe { window.attach(word.as_mut_ptr().cast(), 8) }.unwrap();
        let addresses =
            world.collectively(|channel| allgather_values(channel, word.as_ptr() as usize)).unwrap();
        window.fence_now(true).unwrap();
        let (next, began) = ((process.rank + 1) % 19, process.now());
        let place = word_at(next, addresses[next as usize] / 8);
        unsafe { window.put(&buf(&mut [7u64]), place) }.unwrap();
        assert_eq!(process.now(), began);
        runtime.block_on(window.free()).unwrap();
        assert_eq!(unsafe { word.as_ptr().read_volatile() }, 7);
    });
}

#[test]
fn small_puts_share_the_wire_like_one_large_put() {
    const LEN: usize = 1 << 20;
    let outcome = job(Plan::calm(0, 2), |process, runtime| {
        let mut memory = pattern(process.rank.into(), LEN);
        let window = expose(runtime, &mut memory);
        window.fence_now(true).unwrap();
        let times = [16, LEN].map(|size| {
            meet(process, runtime);
            let began = process.now();
            for at in (0..LEN).step_by(size).filter(|_| process.rank == 0) {
                unsafe { window.put(&buf(&mut memory[at..][..size]), bytes_at(1, at, size)) }.unwrap();
            }
            window.fence_now(true).unwrap();
            assert!(memory == pattern(0, LEN));
            process.now() - began
        });
        runtime.block_on(window.free()).unwrap();
        times
    });
    let [small, large] = outcome.results[1];
    assert!(small < 2 * large, "{small} us against {large} us");
}

#[test]
fn a_flush_that_finds_no_free_request_still_waits_for_its_gets() {
    job(Plan::calm(0, 2), |process, runtime| {
        let (mut exposed, mut fetched) = ([7u8; 8], [0u8; 8]);
        let window = expose(runtime, &mut exposed);
        if process.rank == 0 {
            window.lock(LockKind::Shared, 1, false).unwrap();
            let requests: Vec<_> = std::iter::from_fn(|| runtime.manual(0).ok()).collect();
            unsafe { window.get(&buf(&mut fetched), bytes_at(1, 0, 8)) }.unwrap();
            assert_eq!(window.flush(1, false).unwrap_err().class(), Class::NoMem);
            assert_eq!(fetched, [7; 8]);
            runtime.complete(requests[0], Ok(Status::EMPTY));
            runtime.wait(requests[0]).unwrap();
            window.unlock(1).unwrap();
        }
        meet(process, runtime);
    });
}
