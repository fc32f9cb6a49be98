//! Finding a path, losing it, and peers that stop or vanish.

use std::net::IpAddr;
use std::time::Duration;

use tramline_sim::{Faults, Passage, Plan, Process, Sim, address, run, seeds};
use tramline_transport::{Error, Provider};
use tramline_udp::InterfaceAddress;

use crate::node::{Node, pattern};

const SECOND: u64 = 1_000_000;
const LEN: usize = 1 << 20;

fn is_in(net: u8, passage: Passage) -> bool {
    matches!(passage.ip, IpAddr::V4(ip) if ip.octets()[1] == net)
}

/// At two seconds, rank 0 writes to rank 1. Returns the mean payload of its datagrams, and the time.
fn late_write(process: &Process, sim: Sim) -> (u64, u64) {
    let mut node = Node::new(process, sim, LEN);
    let far = node.greet(1 - process.rank);
    assert!(process.now() < SECOND / 2, "dead addresses cost time");
    node.idle_until(2 * SECOND);
    let (began, before) = (process.now(), ["bytes sent", "datagrams sent"].map(|name| node.sim.count(name)));
    if process.rank == 0 {
        node.write(far, (0, 0, LEN), 1);
        node.outcome(1).unwrap();
    }
    let (bytes, datagrams) =
        (node.sim.count("bytes sent") - before[0], node.sim.count("datagrams sent") - before[1]);
    let took = process.now() - began;
    node.finish();
    assert!(node.memory == pattern(0, LEN));
    (bytes / datagrams.max(1), took)
}

/// A bridge whose address every host has, a fast network, and a slow one.
fn three_networks(host: u32) -> Vec<InterfaceAddress> {
    vec![
        address(17, 0, 1500),
        address(1, host, 1500),
        InterfaceAddress { speed: 100_000, ..address(2, host, 9000) },
    ]
}

fn with_three_networks(seed: u64, carries: fn(Passage) -> bool) -> Plan {
    Plan { addresses: three_networks, carries, ..Plan::calm(seed, 2) }
}

#[test]
fn the_best_network_that_answers_is_used() {
    for seed in seeds(10) {
        let faults = Faults { loss: 0.1, ..Faults::default() };
        let size =
            |carries| run(Plan { faults, ..with_three_networks(seed, carries) }, late_write).results[0].0;
        assert!(size(|_| true) > 4000, "seed {seed}");
        assert!((1000..1500).contains(&size(|passage| !is_in(2, passage))), "seed {seed}");
    }
}

#[test]
fn a_network_that_dies_is_replaced() {
    let both_ways = |p: Passage| !is_in(2, p) || p.now < SECOND;
    let only_for_acks = |p: Passage| !is_in(2, p) || p.now < SECOND || p.from == 0;
    for carries in [both_ways, only_for_acks] {
        let (_, took) = run(with_three_networks(0, carries), late_write).results[0];
        assert!((SECOND / 2..3 * SECOND).contains(&took), "{took}");
    }
}

#[test]
fn datagrams_fit_a_narrow_middle() {
    let plan = Plan {
        carries: |p| p.len <= 1420 - 28,
        addresses: |h| vec![address(0, h, 9000)],
        ..Plan::calm(0, 2)
    };
    let (size, took) = run(plan, late_write).results[0];
    assert!((1300..1372).contains(&size) && took < 2000, "{size} bytes, {took} us");
}

#[test]
fn datagrams_shrink_when_the_path_does() {
    let plan = Plan { carries: |p| p.len <= 1280 - 28 || p.now < SECOND, ..Plan::calm(0, 2) };
    let (_, took) = run(plan, late_write).results[0];
    assert!((SECOND / 2..3 * SECOND).contains(&took), "{took}");
}

fn await_failure(node: &mut Node) -> String {
    while node.log.failed.is_empty() {
        node.sim.poll(&mut node.log);
    }
    let (peer, cause) = node.log.failed.pop().unwrap();
    assert!(node.sim.reserve(peer, 1).is_none() && node.sim.is_settled());
    cause
}

#[test]
fn with_no_path_the_addresses_tried_are_listed_within_ten_seconds() {
    let one_way = |passage: Passage| passage.from == 0;
    for carries in [|_| false, one_way] {
        run(with_three_networks(0, carries), |process, sim| {
            let mut node = Node::new(process, sim, 0);
            node.send(1 - process.rank, b"anyone?");
            let cause = await_failure(&mut node);
            let (host, last) = (1 - process.rank, 2 - process.rank);
            let tried = format!(
                "host{host}: tried 10.2.0.{last}:1000 (no answer), 10.1.0.{last}:1000 (no answer) for"
            );
            assert!(cause.contains(&tried) && process.now() < 9 * SECOND, "{cause}");
        });
    }
}

#[test]
fn a_silent_host_is_named_after_the_timeout_even_by_a_rank_that_only_listens() {
    let plan =
        Plan { carries: |p| p.now < SECOND, peer_timeout: Duration::from_secs(30), ..Plan::calm(0, 2) };
    run(plan, |process, sim| {
        let mut node = Node::new(process, sim, LEN);
        let far = node.greet(1 - process.rank);
        node.idle_until(SECOND);
        if process.rank == 0 {
            node.write(far, (0, 0, LEN), 1);
            node.read(far, (0, 0, LEN), 2);
        }
        let cause = await_failure(&mut node);
        assert!(cause.contains(&format!("host host{} has not answered for 30 s", far.peer)), "{cause}");
        assert!((30 * SECOND..31 * SECOND).contains(&process.now()));
        node.write(far, (0, 0, 1), 3);
        (1 + 2 * u64::from(process.rank)..=3)
            .for_each(|token| assert_eq!(node.outcome(token).unwrap_err().0, cause));
    });
}

#[test]
fn an_idle_peer_is_not_lost() {
    let faults = Faults { loss: 0.2, ..Faults::default() };
    run(Plan { faults, peer_timeout: Duration::from_secs(2), ..Plan::calm(0, 2) }, |process, sim| {
        let mut node = Node::new(process, sim, 0);
        node.greet(1 - process.rank);
        node.idle_until(200 * SECOND);
        node.finish();
    });
}

#[test]
fn an_idle_rank_gets_a_few_datagrams_a_second_however_many_peers_it_has() {
    const RANKS: u32 = 100;
    run(Plan { peer_timeout: Duration::from_secs(60), ..Plan::calm(0, RANKS) }, |process, sim| {
        let mut node = Node::new(process, sim, 0);
        let peers = || (0..RANKS).filter(|&peer| peer != process.rank);
        peers().for_each(|peer| node.send(peer, &[1]));
        peers().for_each(|peer| drop(node.receive(peer)));
        let mut received_by = |time| {
            node.idle_until(time);
            node.sim.counters().into_iter().find(|counter| counter.0 == "datagrams received").unwrap().1
        };
        let (before, after) = (received_by(5 * SECOND), received_by(85 * SECOND));
        assert!((u64::from(RANKS)..80 * 7).contains(&(after - before)), "{}", after - before);
        node.finish();
    });
}

#[test]
fn a_rank_stopped_for_twenty_seconds_loses_nothing() {
    for seed in seeds(10) {
        run(Plan::stormy(seed, 2), |process, sim| {
            let mut node = Node::new(process, sim, 0);
            let peer = node.greet(1 - process.rank).peer;
            for i in 0..40 {
                node.send(peer, &pattern(i, 50_000));
                if process.rank == 1 && i == 10 {
                    process.stop_for(Duration::from_secs(20));
                }
            }
            (0..40).for_each(|i| assert!(node.receive(peer) == pattern(i, 50_000)));
            node.finish();
        });
    }
}

#[test]
fn a_job_stopped_for_longer_than_the_timeout_blames_nobody() {
    run(Plan { peer_timeout: Duration::from_secs(5), ..Plan::calm(0, 2) }, |process, sim| {
        let mut node = Node::new(process, sim, 0);
        let peer = node.greet(1 - process.rank).peer;
        process.stop_for(Duration::from_secs(100 + 2 * u64::from(process.rank)));
        node.greet(peer);
        node.finish();
    });
}

#[test]
fn a_rank_stopped_before_first_contact_is_waited_for_if_its_host_answers() {
    run(Plan { per_host: 2, ..Plan::calm(0, 4) }, |process, sim| {
        let mut node = Node::new(process, sim, 0);
        if process.rank == 3 {
            process.stop_for(Duration::from_secs(20));
        }
        for &peer in [&[2, 3][..], &[], &[0], &[0]][process.rank as usize] {
            node.greet(peer);
        }
        node.finish();
    });
}

#[test]
fn a_peer_that_is_known_to_be_stopped_is_waited_for_however_long() {
    for has_met in [false, true] {
        run(Plan { peer_timeout: Duration::from_secs(10), ..Plan::calm(0, 2) }, move |process, sim| {
            let mut node = Node::new(process, sim, 0);
            let peer = 1 - process.rank;
            if has_met {
                node.greet(peer);
            }
            if process.rank == 1 {
                process.stop_for(Duration::from_secs(105));
            } else {
                node.sim.set_stopped(peer, true);
                node.send(peer, b"are you there?");
                node.idle_until(100 * SECOND);
                node.sim.set_stopped(peer, false);
            }
            if process.rank == 1 {
                assert_eq!(node.receive(peer), b"are you there?");
            }
            node.greet(peer);
            node.finish();
        });
    }
}

#[test]
fn the_timeout_runs_again_once_a_peer_is_no_longer_stopped() {
    let plan =
        Plan { carries: |p| p.now < SECOND, peer_timeout: Duration::from_secs(10), ..Plan::calm(0, 2) };
    run(plan, |process, sim| {
        let mut node = Node::new(process, sim, 0);
        let peer = node.greet(1 - process.rank).peer;
        node.sim.set_stopped(peer, true);
        node.idle_until(50 * SECOND);
        node.sim.set_stopped(peer, false);
        await_failure(&mut node);
        assert!((59 * SECOND..61 * SECOND).contains(&process.now()), "{}", process.now());
    });
}

/// Rank 1 stops in the middle of transfers both ways, is given up, and then carries on with them.
#[test]
fn a_lost_peer_that_comes_back_changes_nothing_and_holds_no_buffer() {
    for is_abandoned in [false, true] {
        run(Plan { peer_timeout: Duration::from_secs(2), ..Plan::calm(0, 2) }, move |process, sim| {
            let mut node = Node::new(process, sim, 3 * LEN);
            let far = node.greet(1 - process.rank);
            node.write(far, (0, LEN, LEN), 1);
            node.read(far, (2 * LEN, 0, LEN), 2);
            node.wait(|node| node.sim.count("datagrams received") > 100);
            if process.rank == 1 {
                process.stop_for(Duration::from_secs(3));
                await_failure(&mut node);
                assert!(!node.memory[LEN..].windows(64).any(|bytes| bytes == [0xee; 64]));
                return;
            }
            if is_abandoned {
                node.sim.abandon(1, &Error("it died".into()));
            } else {
                await_failure(&mut node);
            }
            (1..=2).for_each(|token| assert!(node.outcome(token).is_err()));
            assert_eq!(node.sim.loans(), 0);
            node.memory.fill(0xee);
            node.idle_until(10 * SECOND);
            assert!(node.memory.iter().all(|&byte| byte == 0xee) && node.log.landed.is_empty());
        });
    }
}
