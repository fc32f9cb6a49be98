//! Collectives at 1,024 ranks: how many rounds they take, and how much memory.

use tramline_sim::Plan;

use crate::collectives::{NAMES, perform};
use crate::{heap, job, meet};

const RANKS: u32 = 1024;
const LOG: u64 = RANKS.ilog2() as u64;

fn check(per_host: u32) {
    // On a network of endless speed, time is the longest chain of messages, each waiting for the last.
    let plan = Plan { per_host, rate: 1 << 30, offloads: true, ..Plan::calm(0, RANKS) };
    let (delay, before) = (plan.delay, heap::taken());
    let outcome = job(plan, |process, runtime| {
        NAMES.map(|name| {
            // The first call also finds the paths.
            perform(runtime, name, 1, 5);
            meet(process, runtime);
            let began = process.now();
            perform(runtime, name, 1, 5);
            let took = process.now() - began;
            meet(process, runtime);
            (took, heap::taken())
        })
    });
    // This thread opened the providers, which the ranks' threads had not dropped when they counted.
    let opened = heap::taken() - before;
    for (index, name) in NAMES.into_iter().enumerate() {
        let all = || outcome.results.iter().map(|result| result[index]);
        let rounds = all().map(|(took, _)| took).max().unwrap() / delay;
        let kib = (opened + all().map(|(_, taken)| taken).sum::<isize>()) / RANKS as isize / 1024;
        println!("{per_host} a host, {name}: {rounds} rounds, {kib} KiB a rank");
        let (most_rounds, most_kib) = if name == "barrier" { (LOG + 4, 384) } else { (2 * LOG, 1536) };
        assert!((1..=most_rounds).contains(&rounds), "{name} took {rounds} rounds");
        assert!((64..most_kib).contains(&kib), "a rank has {kib} KiB after {name}");
    }
}

#[test]
fn one_rank_a_host() {
    check(1);
}

#[test]
fn sixteen_ranks_a_host() {
    check(16);
}
