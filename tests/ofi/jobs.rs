//! The tests of MPI jobs over libfabric that run both here and in the guest.

use std::ops::RangeInclusive;
use tramline_tests::*;

const MIB: u64 = 1 << 20;

/// How to run these tests on one of libfabric's providers.
#[derive(Clone, Copy)]
pub struct Jobs {
    /// Runs before each case.
    pub before: fn(),
    /// The time limit of one job.
    pub seconds: u64,
}

/// Checks one of rank 0's counters.
#[track_caller]
fn counter(said: &str, name: &str, range: RangeInclusive<u64>) {
    let counts = capture(said, &format!("^tramline: rank 0: ofi: {name}: (.*)"));
    let is_in_range = counts.len() == 1 && range.contains(&counts[0].parse().unwrap());
    assert!(is_in_range, "{name} is not in {range:?}\n{said}");
}

/// The libfabric provider that the case asks for, or empty for the default.
fn provider() -> String {
    std::env::var("FI_PROVIDER").or(std::env::var("STAND_IN")).unwrap_or_default()
}

fn with_traffic(group: &Group) -> Group {
    group.program("tests/guest/traffic.c", "mpicc -O1")
}

impl Jobs {
    #[track_caller]
    fn run(self, status: i32, program: &str) -> String {
        cmd(format!("mpiexec -n 2 {program}")).timeout(self.seconds).output().with_status(status)
    }

    pub fn counters(self, group: &Group) {
        let group = with_traffic(group).named("counters").env("TRAMLINE_STATS", 1);
        for how in ["send", "put", "get"] {
            group.case(how, move || {
                (self.before)();
                let said = self.run(0, &format!("./traffic {how} {} 1 2", 4 * MIB));
                counter(&said, "rma_bytes", 8 * MIB..=8 * MIB);
                // Pinned memory is registered a MiB at a time. The second lap must only hit.
                let pins = ["verbs;ofi_rxm", "cxi", "efa"].contains(&&*provider());
                let hits = if pins { 4 } else { 0 };
                counter(&said, "cache_hits", hits..=hits);
                counter(&said, "cache_misses", if pins { 4..=4 } else { 2..=8 });
            });
        }
        group.case("small puts", move || {
            (self.before)();
            // 65,536 puts go in frames of about 8 KiB, of which a message holds two, or more over plain TCP.
            counter(
                &self.run(0, "./traffic put 16 65536 1"),
                "sends",
                if provider().is_empty() { 8..=40 } else { 65..=200 },
            );
        });
    }

    /// A peer is lost during each of these operations.
    pub fn lost(self, group: &Group, operations: &[&'static str], peer_timeout: u32) {
        let group = group.program("tests/ofi/lost.c", "mpicc -O1").env("TRAMLINE_PEER_TIMEOUT", peer_timeout);
        for &how in operations {
            group.named("lost").case(how, move || {
                (self.before)();
                says(
                    &self.run(7, &format!("./lost {how}")),
                    "^error: .*rank 1 .*libfabric.*(not answered|failed)",
                );
            });
        }
    }

    /// Jobs start without libfabric and libibverbs, unless they ask for them.
    pub fn without_libraries(self, group: &Group) {
        with_traffic(group).isolated().case("without libraries", move || {
            run("ip link set lo up");
            for library in capture(&run("ldconfig -p"), r"lib(?:fabric|ibverbs|rdmacm)\.so\.1 .* (\S+)$") {
                run(format!("mount --bind /dev/null {library}"));
            }
            unset("FI_PROVIDER");
            unset("TRAMLINE_INTERFACE");
            export("TRAMLINE_PROVIDER", "auto");
            self.run(0, "./traffic send 1000 1 1");
            export("TRAMLINE_PROVIDER", "ofi");
            says(&self.run(16, "./traffic send 1000 1 1"), "cannot load libfabric.so.1.*install libfabric");
            let info = run("tramline info");
            says(&info, "ofi .*cannot load libfabric.so.1.*install libfabric");
            if std::fs::read_dir("/sys/class/infiniband").is_ok_and(|mut devices| devices.next().is_some()) {
                says(&info, "verbs .*libibverbs.so.1");
            }
        });
    }
}
