//! The cases that the parts in scripts/guest run in the Soft-RoCE guest, under Linux 6.1.

#[path = "../ofi/jobs.rs"]
mod jobs;
#[path = "../net/traffic.rs"]
mod traffic;

use tramline_tests::*;

fn main() -> std::process::ExitCode {
    tramline_tests::main("guest", |group| {
        let two_rails = ("two rails", "TRAMLINE_PROVIDER=verbs");
        let verbs = Suite { setups: &[two_rails], ranks: &[2], scale: Some(64), ..Suite::default() };

        let (mpi, suite) = (group.named("mpi"), Suite { seconds: 300, ..verbs });
        // These are scaled down only so far that their largest transfers still go by RDMA. The stand-ins run the rest.
        let large = Suite { programs: "p2p rma collectives", scale: Some(6), ..suite };
        large.add_to(&mpi);
        Suite { programs: "requests", ranks: &[3], ..suite }.add_to(&mpi);
        let setups = &[("siw", "TRAMLINE_PROVIDER=verbs TRAMLINE_INTERFACE=siw0")];
        Suite { setups, ..large }.add_to(&group.named("iwarp"));

        let thorough = group.named("thorough");
        Suite { programs: "forks signals", ranks: &[3], scale: Some(16), ..verbs }.add_to(&thorough);
        Suite { programs: "backlog", scale: Some(100), ..verbs }.add_to(&thorough);

        ofi(&group.named("ofi"));

        // This kernel cuts spliced datagrams, and has netem.
        traffic::gro(&group.named("udp"), "fd77::/64", 9000, Some(2), 300);
        traffic::gro(&group.named("udp"), "10.77.0.0/24", 1500, Some(2), 300);

        let setups = &[("shm", "TRAMLINE_PROVIDER=shm")];
        Suite { programs: "signals", setups, ranks: &[3], ..verbs }.add_to(&group.named("no overcommit"));
    })
}

fn ofi(group: &Group) {
    let group = group.provider("ofi").env("FI_PROVIDER", "verbs;ofi_rxm").env("TRAMLINE_INTERFACE", "rxe0");
    let setups = &[("suite", "")];
    Suite { programs: "p2p rma", setups, ranks: &[2], scale: Some(256), ..Suite::default() }.add_to(&group);
    let jobs = jobs::Jobs { before: || (), seconds: 120 };
    jobs.counters(&group);
    // The device completes a put to a stopped rank, so only a message notices that loss.
    jobs.lost(&group, &["send"], 4);
    jobs.without_libraries(&group);
}
