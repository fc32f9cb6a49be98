//! What goes wrong is said, with the peer and the cause.

use std::time::Duration;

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

#[test]
fn a_read_past_a_region_names_the_peer_and_the_cause() {
    let mut pair = Pair::new(|rank| config(rank, Some("rxe0")));
    pair.connect();
    let (from, to) = (map(8192, 1), map(8192, 0));
    let key = pair.register(1, from, 4096, Access::Read).key;
    let error = pair.fetch(key, from, to, 8192).unwrap_err().0;
    assert!(error.contains("rank 1") && error.contains("remote access error"), "{error}");
    pair.assert_loses_rank_1("has not registered");
}

#[test]
fn a_peer_that_ends_is_noticed_though_nothing_is_sent_to_it() {
    for force_rdma_cm in [false, true] {
        let mut pair = impatient(force_rdma_cm);
        pair.connect();
        pair.ranks.pop();
        pair.assert_loses_rank_1("its process has ended");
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
