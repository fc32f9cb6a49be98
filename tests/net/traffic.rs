//! Jobs of traffic.c between hosts, and the test of GRO, which also runs in the guest.

use tramline_tests::hosts::*;
use tramline_tests::*;

/// The group's cases get ./traffic, and its jobs tell their paths and counters.
pub fn with_traffic(group: &Group) -> Group {
    group.program("tests/net/traffic.c", "mpicc -O2").env("TRAMLINE_STATS", 1).env("TRAMLINE_LOG", "info")
}

/// A job with one rank on each of the first hosts.
pub fn traffic(ranks: usize, arguments: &str) -> Cmd {
    let hosts: Vec<_> = (1..=ranks).map(|n| format!("h{n}")).collect();
    cmd(format!("mpiexec --rsh {RSH} -hosts {} -n {ranks} ./traffic {arguments}", hosts.join(",")))
        .timeout(90)
}

/// Runs a job that must succeed, and returns what it said. That is also shown if the case fails later.
#[track_caller]
pub fn succeeds(job: Cmd) -> String {
    let said = job.output().with_status(0);
    eprintln!("{said}");
    said
}

/// One of the provider's counters, summed over the ranks.
pub fn count(said: &str, name: &str) -> u64 {
    counter_sum(said, "udp", name)
}

/// Datagrams cross the wire one by one, and the receiver's kernel joins those that look alike. With a
/// percentage of loss, which needs netem, the jobs then run again under it. Each job may take `seconds`.
pub fn gro(group: &Group, subnet: &'static str, mtu: u64, loss: Option<u64>, seconds: u64) {
    let (version, headers) = if subnet.contains(':') { ("IPv6", 48) } else { ("IPv4", 28) };
    let group = with_traffic(group).hosts(2).env("TRAMLINE_INTERFACE", subnet);
    group.named("gro").case(format!("{version}, MTU {mtu}"), move || {
        set_mtu(mtu);
        set_offloads("off");
        set_gro();
        let jobs = ["equal 2", "distinct 2"].map(|values| traffic(2, values).timeout(seconds));
        for job in jobs.clone() {
            let said = succeeds(job);
            says(&said, &format!("rank 0 answers.* {} bytes", mtu - headers));
            assert_eq!(count(&said, "rejected"), 0);
            assert!(100 * count(&said, "bytes resent") < count(&said, "bytes sent"));
        }
        let Some(percent) = loss else { return };
        // A loss behind the sender's segmentation takes single datagrams out of a GSO batch.
        run(format!("tc qdisc add dev to-h1 root netem loss {percent}%"));
        for job in jobs {
            let said = succeeds(job);
            let resent = count(&said, "bytes resent");
            assert!(resent > 0 && 10 * resent < count(&said, "bytes sent"));
        }
    });
}
