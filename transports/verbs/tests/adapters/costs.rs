//! What a message costs the device, counted by the stand-in.

use tramline_transport::{Access, Armed, Provider, RemoteMemory, SmallTransfer};
use tramline_verbs::Verbs;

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
        let is_probed = |name| ["work_requests", "doorbells", "direct_posts", "completions"].contains(&name);
        names.map(|name| count(name) - if is_probed(name) { probes } else { 0 })
    };
    let before = counts(pair);
    work(pair);
    let after = counts(pair);
    std::array::from_fn(|at| after[at] - before[at])
}

const FRAMES: u64 = 1024;

/// Sends small frames to and fro. `between` has each receiver before its frame is sent.
fn ping_pong(pair: &mut Pair, between: fn(&mut Verbs)) {
    for turn in 0..FRAMES as usize {
        let (peer, all) = (1 - turn % 2, pair.seen.frames + 1);
        between(&mut pair.ranks[peer]);
        pair.ranks[turn % 2].reserve(peer as u32, 32).unwrap();
        pair.ranks[turn % 2].commit(peer as u32, 32);
        pair.until(|pair| pair.seen.frames == all);
    }
}

#[test]
fn a_small_frame_to_a_sleeper_is_one_send_of_its_own_size() {
    let names = ["work_requests", "doorbells", "small_sends", "completions", "receive_doorbells"];
    let [requests, doorbells, small, completions, reposts] =
        added(&mut connected(INFINIBAND), names, |pair| ping_pong(pair, |receiver| _ = receiver.arm()));
    assert_eq!([requests, doorbells, small, reposts], [FRAMES, FRAMES, FRAMES, FRAMES / 16]);
    assert!(completions <= FRAMES + FRAMES / 32 + 2, "{completions}");
}

#[test]
fn a_small_frame_to_a_poller_is_one_write_and_uses_no_receive() {
    let mut pair = connected(INFINIBAND);
    ping_pong(&mut pair, |_| ());
    let names =
        ["work_requests", "direct_posts", "small_sends", "receive_doorbells", "locked_posts", "completions"];
    let [exact @ .., completions] = added(&mut pair, names, |pair| ping_pong(pair, |_| ()));
    assert_eq!(exact, [FRAMES, FRAMES, 0, 0, 0]);
    assert!(completions <= FRAMES / 32 + 2, "{completions}");
}

#[test]
fn polls_in_vain_after_a_sleep_make_no_system_call_each() {
    let [calls] = added(&mut connected(INFINIBAND), ["system_calls"], |pair| {
        while pair.ranks[0].arm() == Armed::Ready {
            pair.ranks[0].poll(&mut pair.seen);
        }
        (0..10_000).for_each(|_| _ = pair.ranks[0].poll(&mut pair.seen));
    });
    assert!(calls < 100, "{calls}");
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
