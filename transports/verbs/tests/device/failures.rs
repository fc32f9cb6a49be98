//! What goes wrong is said, with the peer and the cause.

use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tramline_transport::{Access, Provider, RemoteMemory};
use tramline_verbs::{Config, open};

use crate::pair::{Pair, config, counter, holds, map};

fn impatient(force_rdma_cm: bool) -> Pair {
    Pair::new(|rank| Config {
        force_rdma_cm,
        peer_timeout: Duration::from_secs(3),
        ..config(rank, Some("rxe0"))
    })
}

fn assert_loses_rank_1(pair: &mut Pair, cause: &str) {
    pair.until(|pair| pair.seen.failed.is_some());
    let (peer, error) = pair.seen.failed.take().unwrap();
    assert!(
        peer == 1 && error.0.starts_with("lost rank 1 at 192.0.2.1") && error.0.contains(cause),
        "{error}"
    );
    assert!(pair.ranks[0].is_settled());
}

#[test]
fn a_read_past_a_region_names_the_peer_and_the_cause() {
    let mut pair = Pair::new(|rank| config(rank, Some("rxe0")));
    let (from, to) = (map(8192, 1), map(8192, 0));
    let key = pair.register(1, from, 4096, Access::Read).key;
    let error = pair.fetch(key, from, to, 8192).unwrap_err().0;
    assert!(error.contains("rank 1") && error.contains("remote access error"), "{error}");
    assert_loses_rank_1(&mut pair, "has not registered");
}

#[test]
fn a_peer_that_ends_is_noticed_though_nothing_is_sent_to_it() {
    for force_rdma_cm in [false, true] {
        let mut pair = impatient(force_rdma_cm);
        pair.send(1);
        pair.until(|pair| pair.ranks[0].is_settled());
        pair.ranks.pop();
        assert_loses_rank_1(&mut pair, "its process has ended");
    }
}

#[test]
fn a_peer_that_ended_before_first_use_is_noticed() {
    for force_rdma_cm in [false, true] {
        let mut pair = impatient(force_rdma_cm);
        pair.ranks.pop();
        assert!(pair.ranks[0].reserve(1, 1).is_none());
        assert_loses_rank_1(&mut pair, "its process has ended");
    }
}

#[test]
fn a_peer_that_is_stopped_before_first_use_is_waited_for() {
    for force_rdma_cm in [false, true] {
        let peer_timeout = Duration::from_secs(1);
        let mut pair = Pair::new(|rank| Config { force_rdma_cm, peer_timeout, ..config(rank, Some("rxe0")) });
        let (stopped, began) = (pair.ranks.pop(), Instant::now());
        pair.ranks[0].set_stopped(1, true);
        assert!(pair.ranks[0].reserve(1, 1).is_none());
        pair.until(|_| began.elapsed() > 2 * peer_timeout);
        assert_eq!(pair.seen.failed, None);
        pair.ranks.extend(stopped);
        pair.ranks[0].set_stopped(1, false);
        pair.send(1);
    }
}

#[test]
fn a_rank_of_another_job_gets_no_connection() {
    let peer_timeout = Duration::from_millis(500);
    let mut pair =
        Pair::new(|rank| Config { job_key: rank.into(), peer_timeout, ..config(rank, Some("rxe0")) });
    assert!(pair.ranks[0].reserve(1, 1).is_none());
    assert_loses_rank_1(&mut pair, "no answer in 500ms");
}

#[test]
fn both_ends_refuse_ports_of_different_kinds() {
    let mut ranks =
        [0, 1].map(|rank| open(Config { force_rdma_cm: rank == 1, ..config(rank, None) }).unwrap());
    for (rank, peer) in [(0, 1), (1, 0)] {
        let address = ranks[peer].address();
        assert!(
            ranks[rank]
                .insert_address(peer as u32, &address)
                .unwrap_err()
                .0
                .contains("no RDMA network joins")
        );
    }
}

/// Lowers `ulimit -l` until it is dropped.
struct Limit(Rlimit);

impl Limit {
    fn new(bytes: u64) -> Limit {
        let before = getrlimit(Resource::Memlock);
        setrlimit(Resource::Memlock, Rlimit { current: Some(bytes), ..before }).unwrap();
        Limit(before)
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        setrlimit(Resource::Memlock, self.0).unwrap();
    }
}

#[test]
fn a_low_limit_is_named_with_its_cure() {
    for kib in [0, 16] {
        let _limit = Limit::new(kib << 10);
        let error = open(config(0, None)).err().unwrap().0;
        assert!(error.contains(&format!("(`ulimit -l`) is {kib} KiB: raise it")), "{error}");
    }
    // Both ranks are in this process, so each has 64 KiB.
    let _limit = Limit::new(128 << 10);
    let mut pair = Pair::new(|rank| config(rank, None));
    pair.send(3000);
    // SAFETY: the memory is never given back.
    let error = unsafe { pair.ranks[0].register(map(1 << 20, 0), 1 << 20, Access::Read) }.unwrap_err().0;
    assert!(error.contains("is 128 KiB: raise it"), "{error}");
}

#[test]
fn more_than_the_limit_moves_in_chunks() {
    const LEN: usize = 4 << 20;
    let _limit = Limit::new(4 << 20);
    let mut pair = Pair::new(|rank| config(rank, None));
    let (from, to, chunk) = (map(LEN, 5), map(LEN, 0), pair.ranks[0].limits().chunk);
    for at in (0..LEN).step_by(chunk) {
        pair.copy(from.wrapping_add(at), to.wrapping_add(at), chunk).unwrap();
    }
    assert!(holds(to, LEN, 5) && counter(&pair.ranks[0], "cache_evictions") > 0);
}
