//! The provider on two Soft-RoCE devices, `rxe0` and `rxe1`. Run by `scripts/stages/60-rdma`.
//!
//! Tests must run one at a time: some change the process's limits, or fork.

mod failures;
mod pair;
mod stale;

use std::time::Duration;

use pair::{Pair, config, counter, map};
use tramline_transport::Access;
use tramline_transport::conformance::Suite;
use tramline_verbs::{Config, open, survey};

fn conforms(interface: Option<&str>, force_rdma_cm: bool) {
    let rank = |rank, size, job_key| {
        let peer_timeout = Duration::from_secs(if force_rdma_cm { 10 } else { 5 });
        open(Config { size, job_key, force_rdma_cm, peer_timeout, ..config(rank, interface) })
    };
    Suite::new(|size, job_key| (0..size).map(|index| rank(index, size, job_key)).collect())
        .shrink(32)
        .ranks(3)
        .patience(Duration::from_secs(60))
        .has_remote(true)
        .detects_loss()
        .run();
}

#[test]
fn conforms_on_two_rails() {
    conforms(None, false);
}

#[test]
fn conforms_by_rdma_cm() {
    conforms(None, true);
}

#[test]
#[ignore = "scripts/stages/extra/iwarp makes the device"]
fn conforms_on_siw() {
    conforms(Some("siw0"), false);
}

#[test]
fn the_interface_narrows_the_ports() {
    assert!(tramline_verbs::has_hardware());
    let names = |interface| survey(interface).unwrap().iter().map(|line| &line[..4]).collect::<String>();
    for all in [None, Some("192.0.2.0/24"), Some("rxe1,rail0")] {
        assert_eq!(names(all), "rxe0rxe1");
    }
    for second in ["rxe1", "rxe1:1", "rail1", "192.0.2.2/32"] {
        assert_eq!(names(Some(second)), "rxe1");
    }
    assert!(survey(None).unwrap()[0].contains("RoCE v2, 192.0.2.1, GID index 1, MTU 4096"));
    let error = survey(Some("eth9")).unwrap_err().0;
    assert!(error.contains("rxe0:1 (192.0.2.1) does not match TRAMLINE_INTERFACE=eth9"), "{error}");
}

#[test]
fn a_transfer_is_striped_from_the_first_and_registered_once() {
    const LEN: usize = 512 << 10;
    for force_rdma_cm in [false, true] {
        let mut pair = Pair::new(|rank| Config { force_rdma_cm, ..config(rank, None) });
        let (from, to) = (map(LEN, 1), map(LEN, 0));
        assert!((0..3).all(|_| pair.copy(from, to, LEN).is_ok()));
        let count = |name| counter(&pair.ranks[0], name) as usize;
        assert_eq!([count("rail0_rdma_bytes"), count("rail1_rdma_bytes")], [3 * LEN / 2; 2]);
        assert_eq!([count("cache_misses"), count("cache_hits"), count("pinned_bytes")], [1, 2, LEN]);
        assert_eq!(count("frame_bytes"), 0);
        assert!(pair::holds(to, LEN, 1));
    }
}

#[test]
fn a_transfer_past_the_largest_message_is_split_between_two_devices() {
    const LEN: usize = (8 << 20) + 4097;
    let mut pair = Pair::new(|rank| config(rank, Some(["rxe0", "rxe1"][rank as usize])));
    let (from, to) = (map(LEN, 7), map(LEN, 0));
    pair.copy(from, to, LEN).unwrap();
    assert!(pair::holds(to, LEN, 7));
    let key = pair.register(1, to, LEN, Access::Read).key;
    let back = map(LEN, 0);
    pair.fetch(key, to, back, LEN).unwrap();
    assert!(pair::holds(back, LEN, 7));
}
