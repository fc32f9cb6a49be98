//! The provider conformance suite, with each rank of a node on a thread of its own during start-up.

use tramline_shm::{Lobby, Shm};
use tramline_transport::Error;
use tramline_transport::conformance::Suite;

fn open(size: u32, single_copy: bool, crowded: bool) -> Result<Vec<Shm>, Error> {
    let lobbies = (0..size).map(|_| Lobby::open(single_copy)).collect::<Result<Vec<_>, _>>()?;
    let cards: Vec<_> = lobbies.iter().map(Lobby::card).collect();
    let members: Vec<_> = (0..).zip(cards.iter().map(Vec::as_slice)).collect();
    std::thread::scope(|scope| {
        let members = &members;
        let meet = |(rank, lobby): (u32, Lobby)| scope.spawn(move || lobby.meet(rank, members, crowded));
        let threads: Vec<_> = (0..).zip(lobbies).map(meet).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn conforms() {
    Suite::new(|size, _| open(size, true, false)).has_remote(true).run();
}

#[test]
fn conforms_when_crowded_and_without_cross_process_copies() {
    Suite::new(|size, _| open(size, false, true)).has_remote(false).ranks(12).shrink(4).run();
}
