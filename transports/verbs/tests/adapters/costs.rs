//! What a message costs the device, counted by the stand-in.

use tramline_transport::{Access, Provider, RemoteMemory, SmallTransfer};

use crate::pair::{Pair, config, counter, holds, map};
use crate::{CHELSIO, INFINIBAND, count};

fn connected(interface: &str) -> Pair {
    let mut pair = Pair::new(|rank| config(rank, Some(interface)));
    pair.connect();
    pair
}

/// What `work` adds to these counts. Probes that a timer sends, as it does if the test is held up, are left out.
fn added<const N: usize>(pair: &mut Pair, names: [&str; N], work: impl FnOnce(&mut Pair)) -> [u64; N] {
    let counts = |pair: &Pair| {
        let probes: u64 = pair.ranks.iter().map(|rank| counter(rank, "probes")).sum();
        let is_probed = |name| ["work_requests", "doorbells", "completions"].contains(&name);
        names.map(|name| count(name) - if is_probed(name) { probes } else { 0 })
    };
    let before = counts(pair);
    work(pair);
    let after = counts(pair);
    std::array::from_fn(|at| after[at] - before[at])
}

#[test]
fn a_small_frame_is_one_work_request_of_its_own_size() {
    const FRAMES: u64 = 1024;
    let names = ["work_requests", "doorbells", "small_sends", "completions", "receive_doorbells"];
    let [requests, doorbells, small, completions, reposts] =
        added(&mut connected(INFINIBAND), names, |pair| {
            for turn in 0..FRAMES as u32 {
                let (sender, peer, all) =
                    (&mut pair.ranks[turn as usize % 2], 1 - turn % 2, pair.seen.frames + 1);
                sender.reserve(peer, 32).unwrap();
                sender.commit(peer, 32);
                pair.until(|pair| pair.seen.frames == all);
            }
        });
    assert_eq!([requests, doorbells, small, reposts], [FRAMES, FRAMES, FRAMES, FRAMES / 16]);
    assert!(completions <= FRAMES + FRAMES / 32 + 2, "{completions}");
}

#[test]
fn a_burst_shares_work_requests() {
    let [requests] = added(&mut connected(INFINIBAND), ["work_requests"], |pair| pair.send(1000));
    // One may return credits.
    assert!((8 + 1..=8 + 2).contains(&requests), "{requests}");
}

#[test]
fn a_first_frame_waits_for_no_connection() {
    let mut pair = Pair::new(|rank| config(rank, Some(INFINIBAND)));
    assert!(pair.ranks[0].reserve(1, 8).is_some());
    pair.send(1);
    assert_eq!(count("connections"), 0);
}

#[test]
fn a_small_transfer_needs_no_registration_here_and_no_poll_there() {
    for interface in [INFINIBAND, CHELSIO] {
        let mut pair = connected(interface);
        let (here, there, back) = (map(4096, 3), map(4096, 0), map(4096, 0));
        let key = pair.register(1, there, 4096, Access::ReadWrite).key;
        for len in [8, 4096] {
            for (local, is_write, requests) in [(here, true, 2), (back, false, 1)] {
                let transfer = SmallTransfer { peer: 1, local, key, remote: there as u64, len, token: 0 };
                let (origin, before) = (&mut pair.ranks[0], count("work_requests"));
                // SAFETY: the memory is never given back.
                assert!(unsafe {
                    if is_write { origin.try_write(transfer) } else { origin.try_read(transfer) }
                });
                assert_eq!(count("work_requests") - before, requests);
                origin.poll(&mut pair.seen);
                assert_eq!(pair.seen.done.take(), Some(Ok(())));
                assert!(holds(there, len, 3) && holds(local, len, 3));
            }
        }
        assert_eq!(counter(&pair.ranks[0], "cache_misses"), 0);
    }
}
