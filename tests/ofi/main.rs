//! MPI jobs on libfabric's software providers, over loopback; and a start without libfabric and libibverbs.

mod jobs;

use jobs::Jobs;
use tramline_tests::*;

fn before() {
    run("ip link set lo up");
    // libfabric's shm leaves a file here for each rank that is killed.
    run("mount -t tmpfs shm /dev/shm");
}

fn main() -> std::process::ExitCode {
    tramline_tests::main("ofi", |group| {
        let group = group.isolated().packages("libfabric1").provider("ofi").env("TRAMLINE_INTERFACE", "lo");
        let on = |provider| match provider {
            "default" => group.named(provider),
            _ => group.named(provider).env("FI_PROVIDER", provider),
        };
        let jobs = Jobs { before, seconds: 60 };
        let setups = &[("suite", "")];
        let suite = Suite { setups, ranks: &[2, 3, 5], scale: Some(8), before, ..Suite::default() };
        jobs.without_libraries(&group);
        for provider in ["default", "shm", "udp;ofi_rxd"] {
            let programs = "p2p matching requests layouts threads rma collectives communicators";
            Suite { programs, ..suite }.add_to(&on(provider));
            jobs.counters(&on(provider));
            jobs.lost(&on(provider).load(Load::Idle), &["receive", "send", "put"], 2);
        }

        Suite { programs: "p2p rma", ranks: &[2, 3], ..suite }.add_to(&on("tcp;ofi_rxm"));
        let tcp = on("default");
        Suite { programs: "backlog flood", scale: Some(4), ..suite }.add_to(&tcp);
        Suite { programs: "forks signals reproducible", ranks: &[3, 6], ..suite }.add_to(&tcp);
        Suite { programs: "threads", ranks: &[2], scale: Some(1), ..suite }.add_to(&tcp.named("full size"));
    })
}
