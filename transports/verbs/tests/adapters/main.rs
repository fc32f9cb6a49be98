//! The provider on the stand-ins of tests/adapters/verbs. Run by `scripts/stages/56-adapters-verbs`.
//!
//! Tests must run one at a time, since the stand-in counts for the whole process.

mod costs;
mod crowd;
mod eager;
mod failures;
#[allow(dead_code)]
#[path = "../device/pair.rs"]
mod pair;

use std::ffi::{CString, c_char, c_int, c_long};
use std::time::Duration;

use pair::config;
use tramline_transport::conformance::Suite;
use tramline_verbs::{Config, Verbs, open};

const INFINIBAND: &str = "mlx5_0";
const TWO_RAILS: &str = "mlx5_0,mlx5_1";
const ROCE: &str = "mlx5_2";
const CHELSIO: &str = "cxgb4_0";

/// Whether to run at full size, as `scripts/stages/extra/adapters-verbs-full` asks.
fn is_thorough() -> bool {
    std::env::var_os("TEST_THOROUGH").is_some()
}

fn stand_in() -> libloading::Library {
    // SAFETY: it is the library that the provider loads too.
    unsafe { libloading::Library::new("libibverbs.so.1") }.unwrap()
}

/// One of the stand-in's counts, for all ranks in this process.
fn count(name: &str) -> u64 {
    let name = CString::new(name).unwrap();
    // SAFETY: this is the function's signature.
    unsafe {
        stand_in().get::<unsafe extern "C" fn(*const c_char) -> c_long>(b"stand_in_count").unwrap()(
            name.as_ptr(),
        ) as u64
    }
}

fn raise_event(device: &str, kind: c_int) {
    let device = CString::new(device).unwrap();
    // SAFETY: this is the function's signature.
    unsafe {
        stand_in().get::<unsafe extern "C" fn(*const c_char, c_int)>(b"stand_in_event").unwrap()(
            device.as_ptr(),
            kind,
        )
    }
}

fn conforms(interface: &str, prepare: fn(&mut Verbs)) {
    let rank = |rank, size, job_key| {
        // The check of a lost peer waits this out, where that peer has only datagrams.
        let peer_timeout = Duration::from_secs(if interface == CHELSIO { 10 } else { 1 });
        let mut verbs = open(Config { size, job_key, peer_timeout, ..config(rank, Some(interface)) })?;
        prepare(&mut verbs);
        Ok(verbs)
    };
    let shrink = if is_thorough() { 1 } else { 8 };
    Suite::new(|size, job_key| (0..size).map(|index| rank(index, size, job_key)).collect())
        .shrink(shrink)
        .has_remote(true)
        .detects_loss()
        .run();
}

#[test]
fn conforms_on_two_rails_of_a_partition() {
    conforms(TWO_RAILS, |_| ());
}

#[test]
fn conforms_on_roce() {
    conforms(ROCE, |_| ());
}

#[test]
fn conforms_on_chelsio() {
    conforms(CHELSIO, |_| ());
}

#[test]
fn conforms_in_datagrams_alone() {
    conforms(ROCE, |verbs| verbs.limit_connections(0));
}

#[test]
fn conforms_with_one_connection() {
    conforms(INFINIBAND, |verbs| verbs.limit_connections(1));
}
