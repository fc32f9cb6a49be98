//! The launcher and MPI's calls on a machine that the kernel is made to describe.

use tramline_tests::hosts::RSH;
use tramline_tests::*;

/// Makes two of this machine's processors the cores of one socket, in two NUMA nodes, with one L3 cache and an L2
/// cache each. Gives the list of the two.
fn describe_machine() -> String {
    let cpus = [capture(&allowed_cpus(), r"^(\d+)").concat(), last_cpu()];
    if cpus[0] == cpus[1] {
        skip("it needs two processors");
    }
    let both = cpus.join(",");
    run("mount -t tmpfs machine /sys/devices/system");
    for (node, cpu) in cpus.iter().enumerate() {
        for (path, text) in [
            ("cpu/online".into(), both.as_str()),
            (format!("node/node{node}/cpulist"), cpu),
            (format!("cpu/cpu{cpu}/topology/core_siblings_list"), &both),
            (format!("cpu/cpu{cpu}/topology/thread_siblings_list"), cpu),
            (format!("cpu/cpu{cpu}/cache/index0/level"), "2"),
            (format!("cpu/cpu{cpu}/cache/index0/shared_cpu_list"), cpu),
            (format!("cpu/cpu{cpu}/cache/index1/level"), "3"),
            (format!("cpu/cpu{cpu}/cache/index1/shared_cpu_list"), &both),
        ] {
            let path = std::path::Path::new("/sys/devices/system").join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        }
    }
    both
}

pub fn cases(group: &Group) {
    group.program("tests/launch/hardware.c", "mpicc").case("levels", || {
        let mpiexec = format!("taskset -c {} mpiexec --rsh {RSH}", describe_machine());
        let sizes =
            |options, expected| shell(format!("{mpiexec} {options} ./hardware | uniq")).expect(0, expected);
        sizes(
            "-n 4 --bind-to numa",
            "Machine=4 Package=4 NUMANode=2 L3Cache=4 L2Cache=2 Core=2 PU=2 unguided=hwloc://NUMANode:2",
        );
        sizes(
            "-n 2 --bind-to l3cache",
            "Machine=2 Package=2 NUMANode=0 L3Cache=2 L2Cache=0 Core=0 PU=0 unguided=none:0",
        );
        sizes(
            "-hosts h1,h2 --map-by ppr:1:numa",
            "Machine=2 Package=2 NUMANode=1 L3Cache=2 L2Cache=1 Core=1 PU=1 unguided=mpi_shared_memory:2",
        );
        cmd(format!("{mpiexec} --bind-to l1cache true"))
            .expect(2, "tramline: host head shows no L1 cache; *");
    });
}
