//! Every byte arrives once, in order and where it belongs, whatever the network does.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;

use tramline_sim::{Faults, Plan, Process, Sim, run, seeds};
use tramline_transport::{Access, Provider};

use crate::node::{Node, pattern};

const AREA: usize = 200_000;
const ROUNDS: u64 = 3;

/// Each rank sends frames to, writes to and reads from every other. Its memory has an area to be
/// read, and two for each peer: one that the peer writes, and one for what is read from it.
fn mixed_traffic(process: &Process, sim: Sim) {
    let (rank, size) = (process.rank, process.size);
    let mut node = Node::new(process, sim, (1 + 2 * size as usize) * AREA);
    let fars: Vec<_> = (0..size).filter(|&peer| peer != rank).map(|peer| node.greet(peer)).collect();
    let mut expected = node.memory.clone();
    let script = |round: u64, from: u32, to: u32| {
        let mut random =
            fastrand::Rng::with_seed(process.seed << 24 | round << 16 | u64::from(from << 8 | to));
        let mut len = |most: usize| 1 + (random.usize(..most) >> random.u32(..12));
        let frames: Vec<_> = (0..20).map(|i| pattern(i, len(65_000))).collect();
        (frames, [(); 2].map(|()| (len(AREA / 4), len(AREA / 4), len(AREA / 4) + len(AREA / 2))))
    };
    let inlet = |peer: u32, which: usize| (1 + 2 * peer as usize + which) * AREA;
    for round in 0..ROUNDS {
        for &far in &fars {
            let (frames, [(from, to, len), (source, target, count)]) = script(round, rank, far.peer);
            frames[..10].iter().for_each(|frame| node.send(far.peer, frame));
            node.write(far, (from, inlet(rank, 0) + to, len), far.peer.into());
            node.read(far, (inlet(far.peer, 1) + target, source, count), 100 + u64::from(far.peer));
            frames[10..].iter().for_each(|frame| node.send(far.peer, frame));
        }
        for far in &fars {
            let theirs = pattern(far.peer.into(), AREA);
            let (frames, [(from, to, len), _]) = script(round, far.peer, rank);
            let (_, [_, (source, target, count)]) = script(round, rank, far.peer);
            for (at, bytes, has_come) in [
                (inlet(far.peer, 0) + to, &theirs[from..][..len], None),
                (inlet(far.peer, 1) + target, &theirs[source..][..count], Some(100 + u64::from(far.peer))),
            ] {
                match has_come {
                    None => node.wait(|node| node.log.landed.contains(&(far.peer, rank))),
                    Some(token) => node.outcome(token).unwrap(),
                }
                assert!(node.memory[at..][..bytes.len()] == *bytes, "reported before it was in place");
                // A late copy of a datagram must not write here again.
                node.memory[at..][..bytes.len()].fill(round as u8);
                expected[at..][..bytes.len()].fill(round as u8);
            }
            frames.iter().for_each(|frame| assert!(node.receive(far.peer) == *frame));
            node.outcome(far.peer.into()).unwrap();
        }
        assert_eq!(std::mem::take(&mut node.log.landed).len(), fars.len());
        node.meet();
    }
    node.idle_until(process.now() + 50_000);
    node.finish();
    assert!(node.memory == expected, "bytes changed that no transfer covered");
    assert_eq!(node.log.landed, []);
}

#[test]
fn mixed_traffic_survives_every_fault() {
    for seed in seeds(150) {
        run(Plan::stormy(seed, 3), mixed_traffic);
    }
}

#[test]
fn a_seed_replays_exactly() {
    let tally = |seed| run(Plan::stormy(seed, 3), mixed_traffic).tally;
    assert_eq!(tally(5), tally(5));
    assert_ne!(tally(5).trace, tally(6).trace);
}

#[test]
#[should_panic(expected = "replay with SIM_SEED=77")]
fn a_hang_is_reported_with_its_seed() {
    run(Plan::calm(77, 2), |process, sim| Node::new(process, sim, 0).receive(1 - process.rank));
}

#[test]
fn damaged_and_replayed_datagrams_are_counted_and_change_nothing() {
    let faults = Faults { duplication: 0.3, corruption: 0.2, ..Faults::default() };
    let counts = run(Plan { faults, ..Plan::calm(1, 2) }, |process, sim| {
        let mut node = Node::new(process, sim, 0);
        for i in 0..500 {
            node.send(1 - process.rank, &pattern(i, 300));
            assert_eq!(node.receive(1 - process.rank), pattern(i, 300));
        }
        node.finish();
        (node.sim.count("rejected"), node.sim.count("duplicates"))
    });
    assert!(counts.results.iter().all(|&(rejected, duplicates)| rejected > 50 && duplicates > 50));
}

/// Among equal values, a header that has slipped into a payload is all that shows.
#[test]
fn cut_and_joined_datagrams_deliver_no_wrong_byte_among_equal_values() {
    let ones = 1f64.to_le_bytes().repeat(AREA / 8);
    for seed in seeds(12) {
        let faults = Faults { cutting: 0.5, ..Faults::default() };
        let addresses: fn(_) -> _ = match seed % 2 {
            0 => |host| vec![tramline_sim::address(0, host, 9000)],
            _ => |host| vec![tramline_sim::address(0, host, 1500)],
        };
        let ones = ones.clone();
        let outcome = run(Plan { faults, addresses, ..Plan::calm(seed, 2) }, move |process, sim| {
            let mut node = Node::new(process, sim, 3 * AREA);
            node.memory[..AREA].copy_from_slice(&ones);
            let far = node.greet(1 - process.rank);
            node.write(far, (0, AREA, AREA), 1);
            node.read(far, (2 * AREA, 0, AREA), 2);
            node.send(far.peer, &ones[..60_000]);
            assert!(node.receive(far.peer) == ones[..60_000]);
            (1..=2).for_each(|token| node.outcome(token).unwrap());
            node.finish();
            assert!(node.memory == ones.repeat(3));
            node.sim.count("rejected")
        });
        assert!(outcome.results.iter().all(|&rejected| rejected > 0), "seed {seed}");
    }
}

#[test]
fn a_read_of_memory_that_keeps_changing_ends() {
    run(Plan::calm(0, 2), |process, sim| {
        let counter = Arc::new(AtomicU8::new(0));
        let mut node = Node::new(process, sim, 0);
        let mut far = node.greet(1 - process.rank);
        if process.rank == 1 {
            // SAFETY: the provider keeps the counter alive.
            let region = unsafe { node.sim.remote().unwrap().register(counter.as_ptr(), 1, Access::Read) };
            node.send(0, &[&region.unwrap().key.0[..], &(counter.as_ptr() as u64).to_le_bytes()].concat());
            node.sim.keep_changing(counter);
        } else {
            far = node.await_key(far.peer);
            node.read(far, (0, 0, 1), 1);
            node.outcome(1).unwrap();
            assert_eq!(node.sim.count("rejected"), 1);
        }
        node.finish();
    });
}

#[test]
fn transfers_outside_a_region_fail_and_touch_nothing() {
    for seed in seeds(20) {
        run(Plan::stormy(seed, 2), |process, sim| {
            let mut node = Node::new(process, sim, AREA + process.rank as usize);
            let far = node.greet(1 - process.rank);
            if process.rank == 0 {
                node.write(far, (0, 2, AREA), 1);
                node.read(far, (0, AREA + 1, 1), 2);
                // A key that claims more than was registered gets as far as the peer.
                let mut forged = far;
                forged.key.0[8..16].fill(0x7f);
                node.write(forged, (0, AREA + 1, AREA), 3);
                node.read(forged, (0, AREA + 1, AREA), 4);
                (1..=4).for_each(|token| assert!(node.outcome(token).is_err(), "transfer {token}"));
            }
            node.meet();
            if process.rank == 1 {
                node.sim.remote().unwrap().release(node.region.id);
            }
            node.meet();
            if process.rank == 0 {
                node.write(far, (0, 0, AREA), 5);
                node.read(far, (0, 0, AREA), 6);
                (5..=6).for_each(|token| assert!(node.outcome(token).unwrap_err().0.contains("registered")));
            }
            node.send(far.peer, b"still in step");
            assert_eq!(node.receive(far.peer), b"still in step");
            node.finish();
            assert!(node.memory == pattern(process.rank.into(), node.memory.len()));
            assert_eq!(node.log.landed, []);
        });
    }
}

#[test]
fn a_region_released_during_a_read_is_not_read_again() {
    const LEN: usize = 2 << 20;
    for seed in seeds(20) {
        run(Plan::stormy(seed, 2), |process, sim| {
            let mut node = Node::new(process, sim, LEN);
            let far = node.greet(1 - process.rank);
            if process.rank == 0 {
                node.memory.fill(0);
                node.read(far, (0, 0, LEN), 1);
                node.outcome(1).unwrap_err();
                assert!(node.memory.iter().zip(pattern(1, LEN)).all(|(&got, old)| got == 0 || got == old));
            } else {
                node.wait(|node| node.sim.count("bytes sent") > 100_000);
                node.sim.remote().unwrap().release(node.region.id);
                node.memory.fill(0xee);
            }
            node.finish();
        });
    }
}
