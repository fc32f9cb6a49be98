//! How many datagrams and how much virtual time things take.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tramline_sim::{Faults, Passage, Plan, Tally, run, seeds};
use tramline_transport::Provider;

use crate::node::{Node, pattern};

#[test]
fn a_ping_pong_is_one_datagram_a_hop_and_never_waits() {
    let plan = Plan::calm(0, 2);
    run(plan.clone(), move |process, sim| {
        let mut node = Node::new(process, sim, 0);
        let peer = node.greet(1 - process.rank).peer;
        node.idle_until(10_000);
        node.meet();
        let (began, sent) = (process.now(), node.sim.count("datagrams sent"));
        for _ in 0..1000 {
            if process.rank == 0 {
                node.send(peer, b"ping");
            }
            node.receive(peer);
            if process.rank == 1 {
                node.send(peer, b"pong");
            }
        }
        assert_eq!(node.sim.count("datagrams sent") - sent, 1000);
        assert!(process.now() - began <= 2000 * plan.delay);
        node.finish();
    });
}

#[test]
fn a_burst_shares_datagrams_but_spaced_frames_leave_at_once() {
    run(Plan::calm(0, 2), |process, sim| {
        let mut node = Node::new(process, sim, 0);
        node.greet(1 - process.rank);
        node.meet();
        if process.rank == 0 {
            let sent = node.sim.count("datagrams sent");
            for count in 1..=5 {
                process.stop_for(Duration::from_micros(20));
                node.send(1, &[0; 24]);
                assert_eq!(node.sim.count("datagrams sent") - sent, count);
            }
            (0..1000).for_each(|_| node.send(1, &[0; 24]));
            node.wait(|node| node.sim.is_settled());
            assert!(node.sim.count("datagrams sent") - sent < 30);
        } else {
            (0..1005).for_each(|_| drop(node.receive(0)));
        }
        node.finish();
    });
}

#[test]
fn a_stream_of_frames_never_waits_for_a_delayed_acknowledgement() {
    const FRAMES: u64 = 400;
    let plan = Plan { rate: 10_000, delay: 5, offloads: true, ..Plan::calm(0, 2) };
    let ideal = FRAMES * 60_000 / plan.rate;
    run(plan, move |process, sim| {
        let mut node = Node::new(process, sim, 0);
        node.greet(1 - process.rank);
        let began = process.now();
        for _ in 0..FRAMES {
            if process.rank == 0 { node.send(1, &[0; 60_000]) } else { drop(node.receive(0)) }
        }
        assert!(process.now() - began < ideal * 5 / 4, "{} us", process.now() - began);
        node.finish();
    });
}

/// All other ranks write to rank 0. Returns the share of its link that was put to use, and the
/// share that the quickest sender had.
fn incast(plan: Plan, megabytes: usize) -> (f64, f64, Tally) {
    const LEN: usize = 1 << 20;
    let capacity = plan.rate as f64;
    let outcome = run(plan, move |process, sim| {
        let rank = process.rank as usize;
        let mut node = Node::new(process, sim, if rank == 0 { process.size as usize * LEN } else { LEN });
        let peers = if rank == 0 { 1..process.size } else { 0..1 };
        let far = peers.map(|peer| node.greet(peer)).collect::<Vec<_>>()[0];
        node.meet();
        let began = process.now();
        if rank > 0 {
            (0..megabytes).for_each(|token| node.write(far, (0, rank * LEN, LEN), token as u64));
            (0..megabytes).for_each(|token| node.outcome(token as u64).unwrap());
        }
        let took = process.now() - began;
        node.finish();
        for (peer, got) in node.memory.chunks(LEN).enumerate().skip(1) {
            assert!(got == pattern(peer as u64, LEN));
        }
        took as f64
    });
    let times = &outcome.results[1..];
    let (quickest, slowest) = times.iter().fold((f64::MAX, 0f64), |(a, b), &time| (a.min(time), b.max(time)));
    let alone = (megabytes * LEN) as f64 / capacity;
    (times.len() as f64 * alone / slowest, alone / quickest, outcome.tally)
}

/// CUBIC keeps about `1.2 / sqrt(loss)` datagrams in flight, and no fewer than four. This link holds 35.
#[test]
fn random_loss_costs_no_more_speed_than_it_costs_tcp() {
    for seed in seeds(2) {
        for offloads in [false, true] {
            for (loss, least) in [(0.0, 0.93), (0.01, 0.22), (0.05, 0.09), (0.2, 0.02)] {
                let faults = Faults { loss, ..Faults::default() };
                let (used, ..) = incast(Plan { faults, offloads, ..Plan::calm(seed, 2) }, 16);
                println!("loss {loss}, offloads {offloads}: {used:.2} of the link");
                assert!(used > least, "seed {seed}");
            }
        }
    }
}

#[test]
fn reordering_is_not_taken_for_loss_for_long() {
    let faults = Faults { reordering: 0.1, ..Faults::default() };
    let (used, ..) = incast(Plan { faults, ..Plan::calm(0, 2) }, 16);
    assert!(used > 0.7, "{used}");
}

#[test]
fn a_long_path_is_filled() {
    let (used, ..) = incast(Plan { delay: 400, ..Plan::calm(0, 2) }, 64);
    assert!(used > 0.8, "{used}");
}

#[test]
fn a_fresh_or_idle_connection_sends_at_full_speed() {
    const LEN: usize = 1 << 20;
    for per_host in [1, 2] {
        let plan = Plan { per_host, ..Plan::calm(0, 2) };
        let ideal = LEN as u64 / plan.rate + 2 * plan.delay;
        run(plan, move |process, sim| {
            let mut node = Node::new(process, sim, LEN);
            let far = node.greet(1 - process.rank);
            for pause in [1_000, 20_000, 2_000_000].into_iter().filter(|_| process.rank == 0) {
                node.idle_until(process.now() + pause);
                let began = process.now();
                node.write(far, (0, 0, LEN), 1);
                node.outcome(1).unwrap();
                assert!(process.now() - began < ideal * 21 / 20, "{} us", process.now() - began);
            }
            node.finish();
        });
    }
}

#[test]
fn two_senders_fill_a_slow_link_and_lose_little_at_its_queue() {
    for queue in [30_000, 100_000, 600_000] {
        let (used, _, tally) = incast(Plan { rate: 12, queue, ..Plan::calm(0, 3) }, 48);
        println!("queue {queue}: {used:.2} of the link, {tally:?}");
        assert!(used > 0.9 && tally.congested > 0 && tally.congested < tally.sent / 100);
    }
}

/// Every other datagram of a wide window is lost. That leaves far more gaps than an acknowledgement lists, and a
/// window far smaller than what is in flight beyond them.
#[test]
fn more_gaps_than_an_acknowledgement_lists_are_all_repaired() {
    static PASSED: AtomicU64 = AtomicU64::new(0);
    let carries = |passage: Passage| {
        let number = if passage.len > 1000 { PASSED.fetch_add(1, Relaxed) } else { 0 };
        !(4000..6000).contains(&number) || number % 2 == 0
    };
    incast(Plan { carries, delay: 1000, limit: Duration::from_secs(20), ..Plan::calm(0, 2) }, 9);
    assert!(PASSED.load(Relaxed) > 6000);
}

#[test]
fn seven_senders_share_a_shallow_switch() {
    let (used, most, tally) = incast(Plan { queue: 300_000, ..Plan::calm(0, 8) }, 16);
    println!("{used:.2} of the link, {most:.2} for the quickest, {tally:?}");
    assert!(used > 0.8 && most < 0.4);
    assert!(tally.congested > 0 && tally.congested < tally.sent / 100);
}

#[test]
fn seven_senders_do_not_overflow_a_small_socket() {
    let faults = Faults { pause: 0.001, ..Faults::default() };
    let (.., tally) = incast(Plan { receive_buffer: 425_984, faults, ..Plan::calm(0, 8) }, 4);
    assert!(tally.faulted > 10 && tally.overflowed < tally.sent / 100, "{tally:?}");
    let (used, _, tally) = incast(Plan { receive_buffer: 425_984, ..Plan::calm(0, 8) }, 4);
    assert!(used > 0.85 && tally.overflowed == 0, "{used}, {tally:?}");
}
