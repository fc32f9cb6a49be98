//! What a container takes away. Jobs work and say nothing, or get an error where memory is refused.

use crate::PROVIDERS;
use std::fs;
use tramline_tests::*;

// These run the rest of their arguments with something taken away.
const SMALL_SHM: &str = r#"unshare --mount sh -ec 'mount -t tmpfs -o size=64m shm /dev/shm; exec "$@"' -"#;
const NO_SHM: &str =
    r#"unshare --mount sh -ec 'mount -t tmpfs dev /dev; mknod -m 666 /dev/null c 1 3; exec "$@"' -"#;
const FEW_FILES: &str = "prlimit --nofile=1024:1024";

const MIB: u64 = 1 << 20;
const RIGHT: &str = "3 ranks are right";

/// A cgroup with a quota of half a processor, below this process's own, in either version of cgroups.
struct HalfCpu(String);

impl HalfCpu {
    fn new() -> std::io::Result<Self> {
        let own = read("/proc/self/cgroup");
        let (parent, file, quota) = match capture(&own, "^[0-9]+:(?:[a-z]+,)*cpu(?:,[a-z]+)*:(.+)").pop() {
            Some(path) => (format!("/cpu{path}"), "cpu.cfs_quota_us", "50000"),
            None => (capture(&own, "^0::(.*)").concat(), "cpu.max", "50000 100000"),
        };
        let path = format!("/sys/fs/cgroup{parent}/tramline-test-{}", scratch().rsplit('.').next().unwrap());
        fs::create_dir(&path)?;
        let group = Self(path);
        fs::write(format!("{}/{file}", group.0), quota)?;
        Ok(group)
    }

    /// A command line that runs the rest of its arguments in the cgroup.
    fn wrapper(&self) -> String {
        format!(r#"sh -ec 'echo $$ >"$0/cgroup.procs"; exec "$@"' {}"#, quote(&self.0))
    }
}

impl Drop for HalfCpu {
    fn drop(&mut self) {
        within(20, || fs::remove_dir(&self.0).is_ok());
    }
}

fn works(ranks: u32, kib: u32, wrapper: &str) {
    cmd(format!("{wrapper} mpiexec -n {ranks} ./work {kib} 1")).expect(0, format!("{ranks} ranks are right"));
}

/// Where no cgroup can be made, this goes without the quota, and the case for the quota says so.
fn works_with_all_taken(ranks: u32, kib: u32, error: &str) {
    let group = HalfCpu::new();
    let half_cpu = group.as_ref().map(HalfCpu::wrapper).unwrap_or_default();
    works(ranks, kib, &format!("{NO_SHM} {half_cpu} taskset -c {} {FEW_FILES} ./deny {error}", last_cpu()));
}

pub fn cases(group: &Group) {
    group.case("a quota is noticed", || {
        let group =
            HalfCpu::new().unwrap_or_else(|why| skip(&format!("no cgroup with a quota can be made: {why}")));
        let job = cmd(format!("TRAMLINE_LOG=info {} mpiexec -n 2 ./work 1 1", group.wrapper()));
        job.expect(0, "*quota of 0.5 processors*");
    });
    for provider in PROVIDERS {
        let group = group.named(provider).provider(provider);
        // Two ranks that each have a processor would use membarrier between them.
        group.case("calls fail with EPERM", || works(2, 2048, "./deny EPERM"));
        let job = cmd("mpiexec ./deny ENOSYS ./work 2048 1 : ./work 2048 1");
        group.expect("calls fail on one rank alone", 0, "2 ranks are right", job);
        group.case("no /dev/shm, half a CPU, few descriptors, ENOSYS", || {
            works_with_all_taken(3, 2048, "ENOSYS")
        });

        let limit = 2048 * MIB;
        let sizes = format!("{limit} {} {} {}", 1u64 << 48, 1u64 << 62, i64::MAX);
        let job = cmd(format!("prlimit --as={limit} mpiexec -n 3 ./refused private {sizes}"));
        group.expect("absurd sizes, and ulimit -v", 0, RIGHT, job);
        for kib in [0, 1024, 4096] {
            let said = format!("@({RIGHT}|tramline: rank ? on head aborted {REST}MPI_Init: {REST})");
            let job = cmd(format!("mpiexec -n 3 ./refused start {kib}"));
            group.expect(format!("{kib} KiB to start in"), "[01]*([0-9])", said, job);
        }
    }

    let udp = group.named("udp").provider("udp");
    udp.case("64 ranks", || works(64, 128, &format!("{NO_SHM} {FEW_FILES} ./deny EPERM")));
    udp.case("the cure for ulimit -f", || works(3, 64, "prlimit --fsize=0"));

    let group = group.provider("auto");
    let job = cmd("mpiexec -n 3 unshare -pf --mount-proc ./work 2048 1");
    group.expect("each rank in a PID namespace of its own", 0, RIGHT, job);
    let job = cmd("mpiexec unshare -Urpf --mount-proc ./work 2048 1 : -n 2 ./work 2048 1");
    group.expect("one rank in a PID and a user namespace", 0, RIGHT, job);
    group.case("windows of 80 MiB with 64 MiB of /dev/shm", || works(5, 32768, SMALL_SHM));
    group.case("64 ranks, with all taken away", || works_with_all_taken(64, 128, "EPERM"));
    let job = cmd(format!("mpiexec -n 3 ./refused window {}", 1u64 << 45));
    group.expect("more than the machine has", 0, RIGHT, job);
    let job = cmd(format!("prlimit --fsize={0} mpiexec -n 3 ./refused window {0} {1}", 64 * MIB, 1024 * MIB));
    group.expect("ulimit -f", 0, RIGHT, job);
    for bytes in [0, MIB] {
        let said =
            format!("tramline: rank ? on head aborted {REST}ulimit -f{REST}TRAMLINE_PROVIDER=udp{REST}");
        let job = cmd(format!("prlimit --fsize={bytes} mpiexec -n 3 ./work 64 1"));
        group.expect(format!("ulimit -f of {bytes} bytes at start-up"), 16, said, job);
    }
}
