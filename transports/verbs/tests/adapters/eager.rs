//! Eager rings, whose writes wake nobody.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tramline_transport::{Armed, Provider};
use tramline_verbs::Verbs;

use crate::INFINIBAND;
use crate::pair::{Pair, config, counter};

fn is_woken(sleeper: &Verbs) -> bool {
    let descriptors = sleeper.descriptors();
    let mut waits: Vec<_> =
        descriptors.iter().map(|descriptor| PollFd::new(descriptor, PollFlags::IN)).collect();
    poll(&mut waits, Some(&Timespec::default())).unwrap() > 0
}

#[test]
fn a_rank_never_sleeps_through_a_frame() {
    let (mut pair, mut random) =
        (Pair::new(|rank| config(rank, Some(INFINIBAND))), fastrand::Rng::with_seed(3));
    pair.connect();
    let mut sent = pair.seen.frames;
    // The writer does not poll after a frame, as if it went on to compute.
    let mut send = |pair: &mut Pair| {
        pair.until(|pair| pair.ranks[0].reserve(1, 8).is_some());
        pair.ranks[0].poll(&mut pair.seen);
        pair.ranks[0].reserve(1, 8).unwrap();
        pair.ranks[0].commit(1, 8);
        sent += 1;
        sent
    };
    for _ in 0..200 {
        let mut all = 0;
        for _ in 0..random.usize(1..100) {
            all = send(&mut pair);
            (0..random.usize(..100)).for_each(|_| _ = pair.ranks[1].poll(&mut pair.seen));
        }
        for step in 0.. {
            assert!(step < 10_000, "it never comes to rest");
            if pair.ranks[1].arm() != Armed::Ready && !is_woken(&pair.ranks[1]) {
                break;
            }
            pair.ranks[1].poll(&mut pair.seen);
        }
        assert_eq!(pair.seen.frames, all);
        let before = counter(&pair.ranks[0], "ring_frames");
        send(&mut pair);
        assert!(is_woken(&pair.ranks[1]) && counter(&pair.ranks[0], "ring_frames") == before);
    }
    assert!(counter(&pair.ranks[0], "ring_frames") > 1000);
}
