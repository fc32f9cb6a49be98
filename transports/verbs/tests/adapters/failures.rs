//! What goes wrong is said, with the peer and the cause; and what need not go wrong does not.

use std::time::{Duration, Instant};

use tramline_transport::{Armed, Provider};
use tramline_verbs::{Config, open, survey};

use crate::pair::{Pair, config, counter, holds, map};
use crate::{CHELSIO, INFINIBAND, ROCE, raise_event};

const PEER_TIMEOUT: Duration = Duration::from_millis(300);

/// From `infiniband/verbs.h`.
const CQ_ERR: i32 = 0;
const DEVICE_FATAL: i32 = 8;
const PORT_ERR: i32 = 10;

fn impatient(interface: &str) -> Pair {
    Pair::new(|rank| Config { peer_timeout: PEER_TIMEOUT, ..config(rank, Some(interface)) })
}

#[test]
fn a_peer_that_ended_before_first_use_is_noticed() {
    for interface in [INFINIBAND, CHELSIO] {
        let mut pair = impatient(interface);
        pair.ranks.pop();
        pair.ranks[0].reserve(1, 1);
        pair.assert_loses_rank_1("its process has ended");
    }
}

#[test]
fn a_peer_that_is_stopped_before_first_use_is_waited_for() {
    for interface in [INFINIBAND, CHELSIO] {
        let mut pair = impatient(interface);
        let (stopped, began) = (pair.ranks.pop(), Instant::now());
        pair.ranks[0].set_stopped(1, true);
        pair.ranks[0].reserve(1, 1);
        pair.until(|_| began.elapsed() > 2 * PEER_TIMEOUT);
        assert_eq!(pair.seen.failed, None);
        pair.ranks.extend(stopped);
        pair.ranks[0].set_stopped(1, false);
        pair.send(1);
    }
}

#[test]
fn a_connected_peer_that_is_stopped_is_kept_and_one_that_ends_is_lost() {
    let mut pair = impatient(INFINIBAND);
    pair.connect();
    let (stopped, began) = (pair.ranks.pop(), Instant::now());
    pair.until(|_| began.elapsed() > 2 * PEER_TIMEOUT);
    assert_eq!(pair.seen.failed, None);
    drop(stopped);
    pair.assert_loses_rank_1("its process has ended");
}

#[test]
fn a_rank_of_another_job_is_not_heard() {
    for interface in [INFINIBAND, CHELSIO] {
        let config = |rank| Config {
            job_key: u64::from(rank),
            peer_timeout: PEER_TIMEOUT,
            ..config(rank, Some(interface))
        };
        let mut pair = Pair::new(config);
        pair.ranks[0].reserve(1, 1);
        pair.assert_loses_rank_1("no answer in 300ms");
    }
}

#[test]
fn both_ends_refuse_ports_of_different_kinds() {
    let mut ranks =
        [(0, INFINIBAND), (1, ROCE)].map(|(rank, interface)| open(config(rank, Some(interface))).unwrap());
    for (rank, peer) in [(0, 1), (1, 0)] {
        let address = ranks[peer].address();
        let error = ranks[rank].insert_address(peer as u32, &address).unwrap_err().0;
        assert!(error.contains("no RDMA network joins") && error.contains("partition 0x8012"), "{error}");
    }
}

#[test]
fn a_port_that_is_only_a_limited_member_says_so() {
    let error = survey(Some("mlx5_4")).unwrap_err().0;
    assert!(error.contains("mlx5_4:1 is a full member of no partition"), "{error}");
}

#[test]
fn a_further_rail_that_leads_nowhere_is_left_out() {
    const LEN: usize = 1 << 20;
    let mut pair = Pair::new(|rank| config(rank, Some("mlx5_0,mlx5_3")));
    let (from, to) = (map(LEN, 1), map(LEN, 0));
    pair.copy(from, to, LEN).unwrap();
    assert!(holds(to, LEN, 1) && pair.seen.failed.is_none());
    assert_eq!(counter(&pair.ranks[0], "rail0_rdma_bytes"), LEN as u64);
}

#[test]
fn chelsio_serves_a_job_of_any_size() {
    let mut pair = Pair::new(|rank| Config { size: 1_000_000, ..config(rank, Some(CHELSIO)) });
    pair.send(100);
}

#[test]
fn a_failed_device_wakes_its_sleeper_and_loses_its_peers() {
    for (event, cause) in [(DEVICE_FATAL, "the device has failed"), (CQ_ERR, "completion queue overran")] {
        let mut pair = Pair::new(|rank| config(rank, Some(INFINIBAND)));
        pair.connect();
        pair.until(|pair| pair.ranks[0].arm() != Armed::Ready);
        raise_event(INFINIBAND, event);
        let descriptors = pair.ranks[0].descriptors();
        let mut set: Vec<_> = descriptors
            .iter()
            .map(|fd| rustix::event::PollFd::new(fd, rustix::event::PollFlags::IN))
            .collect();
        assert_eq!(rustix::event::poll(&mut set, Some(&Default::default())), Ok(1));
        pair.assert_loses_rank_1(cause);
    }
}

#[test]
fn a_port_that_is_down_loses_nobody_at_once_but_explains_a_loss() {
    let mut pair =
        Pair::new(|rank| Config { peer_timeout: 4 * PEER_TIMEOUT, ..config(rank, Some(INFINIBAND)) });
    pair.connect();
    raise_event(INFINIBAND, PORT_ERR);
    let began = Instant::now();
    pair.until(|_| began.elapsed() > PEER_TIMEOUT);
    pair.send(1);
    pair.ranks.pop();
    pair.assert_loses_rank_1("the port is down");
}
