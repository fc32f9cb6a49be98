//! MPI jobs on the stand-ins for verbs adapters. They need scripts/verbs-stand-in around them.
//!
//! With `TEST_THOROUGH` set, the whole C suite runs on each adapter.

use std::ops::RangeInclusive;
use tramline_tests::*;

const ADAPTERS: &[(&str, &str)] = &[
    ("mlx5 on a partition", "TRAMLINE_INTERFACE=mlx5_0,mlx5_1"),
    ("mlx5 on RoCE", "TRAMLINE_INTERFACE=mlx5_2"),
    ("Chelsio", "TRAMLINE_INTERFACE=cxgb4_0"),
];

/// Starts a job under a limit on locked memory that allows a rank two connections. It holds for root too.
fn with_two_connections() -> String {
    let as_anybody =
        if rustix::process::geteuid().is_root() { "setpriv --bounding-set=-ipc_lock" } else { "" };
    format!("prlimit --memlock={} {as_anybody} mpiexec", 5 << 19)
}

fn main() -> std::process::ExitCode {
    tramline_tests::main("adapters", |group| {
        let folder = std::env::var("STAND_IN_FOLDER").unwrap_or_default();
        let group = group.named("verbs").provider("verbs").env("LD_LIBRARY_PATH", format!("{folder}/lib"));
        let group = group.env("STAND_IN_FAULTS_IN", 1);
        let suite = if std::env::var_os("TEST_THOROUGH").is_some() {
            // The registration cache opens its userfaultfd at the first long message, which `descriptors` forbids.
            Suite {
                except: "descriptors",
                ranks: &[2, 3, 4, 5, 6],
                scale: Some(4),
                seconds: 300,
                ..Suite::default()
            }
        } else {
            Suite { programs: "p2p rma collectives", spread: Some(3), scale: Some(6), ..Suite::default() }
        };
        Suite { setups: ADAPTERS, ..suite }.add_to(&group);
        let (setups, launcher) =
            (&[("two connections", "TRAMLINE_INTERFACE=mlx5_0")], &with_two_connections());
        Suite { programs: "collectives rma", setups, launcher, spread: Some(5), ranks: &[], ..suite }
            .add_to(&group);

        let group = group.program("tests/guest/traffic.c", "mpicc -O1").env("STAND_IN_COUNTS", 1);
        costs(&group.named("costs").env("TRAMLINE_INTERFACE", "mlx5_0"));
        for (kernel, wrapper, calls) in [("old", "setarch --uname-2.6", 2), ("new", "", 0)] {
            group.named("forks are prepared for").case(kernel, move || {
                let said =
                    job(format!("TRAMLINE_INTERFACE=mlx5_0 mpiexec -n 2 {wrapper} ./traffic send 8 1 1"));
                assert_eq!(total(&said, "fork_inits"), calls);
            });
        }
        group.isolated().case("the nearest adapter comes first", nearest);
    })
}

/// All that a job says, which must succeed.
fn job(line: impl AsRef<str>) -> String {
    cmd(line).output().with_status(0)
}

/// The sum of one of the stand-in's counts over two ranks.
fn total(said: &str, name: &str) -> u64 {
    let counts = capture(said, &format!("^stand-in: {name}: (.*)"));
    assert_eq!(counts.len(), 2, "{said}");
    counts.iter().map(|count| count.parse::<u64>().unwrap()).sum()
}

/// Counts for a hundred operations. The bounds leave room for start-up, and for what timers send.
fn costs(group: &Group) {
    const ROUNDS: u64 = 4000;
    let case = |name, how: &'static str, expected: &'static [(&str, RangeInclusive<u64>)]| {
        group.case(name, move || {
            let said = job(format!("mpiexec -n 2 ./traffic rounds {how} {ROUNDS}"));
            let operations = if how.starts_with("send") { 2 * ROUNDS } else { ROUNDS };
            for (name, range) in expected {
                let count = total(&said, name) * 100 / operations;
                assert!(range.contains(&count), "{name} is {count}, not in {range:?}\n{said}");
            }
        });
    };
    case("a small message", "send 8", &[("work_requests", 100..=120), ("locked_posts", 0..=0)]);
    case("a rendezvous reads", "send 20000", &[("work_requests", 295..=330), ("reads", 95..=120)]);
    // An answer from the target would be a small send.
    case("a small put", "put 8", &[("work_requests", 195..=220), ("small_sends", 0..=5)]);
    case("a small get", "get 8", &[("work_requests", 100..=120), ("small_sends", 0..=5)]);
    case("an atomic goes to the engine", "add 8", &[("atomics", 0..=0)]);
    group.case("an atomic over PCI Express", || {
        let said = job(format!("TRAMLINE_INTERFACE=mlx5_2 mpiexec -n 2 ./traffic rounds add 8 {ROUNDS}"));
        assert!((ROUNDS * 95 / 100..=ROUNDS).contains(&total(&said, "atomics")), "{said}");
    });
}

/// The host seems to have two NUMA nodes, with every processor on one and an adapter on each.
fn nearest() {
    let nodes = "/sys/devices/system/node";
    run(format!("mount -t tmpfs nodes {nodes}"));
    export("STAND_IN_FOLDER", scratch());
    let put = |file: String, text: &str| {
        std::fs::create_dir_all(std::path::Path::new(&file).parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    };
    put(format!("{nodes}/online"), "0-1");
    for home in [0, 1] {
        for (node, distances) in ["10 21", "21 10"].into_iter().enumerate() {
            put(format!("{nodes}/node{node}/distance"), distances);
            put(format!("{nodes}/node{node}/cpulist"), if node == home { "0-1023" } else { "" });
            put(format!("{}/mlx5_{node}/device/numa_node", scratch()), &node.to_string());
        }
        let said = job(
            "TRAMLINE_LOG=info TRAMLINE_INTERFACE=mlx5_0,mlx5_1 mpiexec --bind-to none -n 2 ./traffic send 8 1 1",
        );
        says(&said, &format!("rank 1 by verbs: mlx5_{home}:1 to fe80::{} ", home + 1));
    }
}
