//! Real shared memory between the ranks of each simulated host.

use tramline_shm::{SegmentExchange, Shm};
use tramline_transport::Rank;

use crate::Plan;

/// Every rank's provider.
pub fn open_all(plan: &Plan) -> Vec<Shm> {
    let ranks: Vec<Rank> = (0..plan.ranks).collect();
    ranks.chunks(plan.per_host as usize).flat_map(open_node).collect()
}

fn open_node(ranks: &[Rank]) -> Vec<Shm> {
    let exchanges: Vec<_> = ranks.iter().map(|_| SegmentExchange::open(true).expect("sockets")).collect();
    let addresses: Vec<_> = exchanges.iter().map(SegmentExchange::address).collect();
    let members: &[_] = &ranks.iter().copied().zip(addresses.iter().map(Vec::as_slice)).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let meet = |(&rank, exchange): (&Rank, SegmentExchange)| {
            scope.spawn(move || exchange.meet(rank, members, true))
        };
        let threads: Vec<_> = ranks.iter().zip(exchanges).map(meet).collect();
        threads.into_iter().map(|thread| thread.join().expect("no panic").expect("shared memory")).collect()
    })
}
