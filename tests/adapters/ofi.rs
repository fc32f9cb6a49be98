//! MPI jobs on the stand-ins for Slingshot, EFA and Omni-Path, and what `auto` picks on hosts that have those.

#[path = "../ofi/jobs.rs"]
#[allow(dead_code)]
mod jobs;

use jobs::Jobs;
use std::fs;
use tramline_tests::hosts::RSH;
use tramline_tests::*;

const ADAPTERS: [&str; 3] = ["cxi", "efa", "opx"];

fn use_stand_in() {
    run("ip link set lo up");
    fs::copy("libfabric", "libfabric.so.1").unwrap();
    export("LD_LIBRARY_PATH", scratch());
}

/// Gives the hosts these devices, each as its path in /sys/class, its driver, NUMA node and port's state.
/// All processors are on node 0.
fn equip(devices: &[(&str, &str, u32, &str)]) {
    use_stand_in();
    let put = |path: String, text: &str| {
        fs::create_dir_all(std::path::Path::new(&path).parent().unwrap()).unwrap();
        write(&path, format!("{text}\n"));
    };
    let nodes = "/sys/devices/system/node";
    run(format!("mount -t tmpfs nodes {nodes}"));
    put(format!("{nodes}/online"), "0-1");
    for (node, processors, distances) in [(0, allowed_cpus(), "10 32"), (1, String::new(), "32 10")] {
        put(format!("{nodes}/node{node}/cpulist"), &processors);
        put(format!("{nodes}/node{node}/distance"), distances);
    }
    run("mount -t tmpfs class /sys/class");
    for (device, driver, node, state) in devices {
        put(format!("/sys/class/{device}/device/numa_node"), &node.to_string());
        put(format!("/sys/class/{device}/ports/1/state"), state);
        run(format!("ln -s ../drivers/{driver} /sys/class/{device}/device/driver"));
    }
}

/// Runs a rank on each of two hosts, and returns their log.
fn between_hosts(variables: [&str; 2]) -> String {
    let [first, second] = variables.map(|variables| format!("env {variables} ./traffic send 100000 1 1"));
    let job = cmd(format!("mpiexec --rsh {RSH} -host h1 -n 1 {first} : -host h2 -n 1 {second}"));
    job.env("TRAMLINE_LOG", "info").output().with_status(0)
}

fn auto(group: &Group) {
    const UP: &str = "4: ACTIVE";
    const ROCE: (&str, &str, u32, &str) = ("infiniband/mlx5_0", "mlx5_core", 0, UP);
    fn slingshot() {
        let nic = |device, node| (device, "cxi_ss1", node, UP);
        equip(&[ROCE, nic("cxi/cxi0", 1), nic("cxi/cxi1", 1), nic("cxi/cxi2", 0), nic("cxi/cxi3", 0)]);
    }
    let picks = |said: String, provider: &str, domains: [&str; 2]| {
        for (rank, domain) in domains.iter().enumerate() {
            says(&said, &format!("rank {rank}: .*rank . by ofi: libfabric's {provider} on {domain}$"));
        }
        assert!(!said.contains("warning"), "{said}");
    };
    let group = group.hosts(2).program("tests/guest/traffic.c", "mpicc -O1").provider("auto");
    let on = |adapter| group.env("STAND_IN_INTERFACE", "eth0").env("STAND_IN", adapter).load(Load::Light);

    on("cxi").case("Slingshot beside RoCE", move || {
        slingshot();
        picks(between_hosts(["", ""]), "cxi", ["cxi2", "cxi3"]);
    });
    on("cxi").case("a job that may use one adapter", move || {
        slingshot();
        // The launcher's own value is for its host and step alone.
        export("SLINGSHOT_DEVICES", "cxi0");
        picks(between_hosts(["SLINGSHOT_DEVICES=cxi1", ""]), "cxi", ["cxi1", "cxi3"]);
    });
    on("cxi").case("two virtual networks", || {
        slingshot();
        let said = between_hosts(["SLINGSHOT_VNIS=7,9", "SLINGSHOT_VNIS=8,9"]);
        says(&said, "warning: .*SLINGSHOT_VNIS.*one `srun`");
        says(&said, "rank 1 by udp");
    });
    on("efa").case("EFA beside RoCE", move || {
        equip(&[ROCE, ("infiniband/efa_0", "efa", 1, UP), ("infiniband/efa_1", "efa", 0, UP)]);
        // The stand-in has two more, which sysfs does not place.
        picks(between_hosts(["", ""]), "efa", ["efa_1-rdm", "efa_2-rdm"]);
    });
    on("opx").case("Omni-Path beside RoCE", move || {
        equip(&[ROCE, ("infiniband/hfi1_0", "hfi1", 1, UP), ("infiniband/hfi1_1", "hfi1", 0, UP)]);
        picks(between_hosts(["", ""]), "opx", ["ib1", "ib1"]);
    });
    on("opx").case("Omni-Path that is down", || {
        equip(&[ROCE, ("infiniband/hfi1_0", "hfi1", 0, "1: DOWN")]);
        let said = between_hosts(["", ""]);
        says(&said, "not ofi: no device needs it");
        says(&said, "warning: this host has an active RDMA port, but verbs cannot use it");
    });
    on("none").case("a libfabric without the adapter's provider", || {
        slingshot();
        let said = between_hosts(["", ""]);
        says(&said, "warning: this host has a Slingshot.* libfabric offers none of cxi.*LD_LIBRARY_PATH");
        says(&said, "rank 1 by udp");
    });
}

/// The C suite, but for the program that counts descriptors: the registration cache opens one on its first use.
fn all_programs() -> String {
    let files = fs::read_dir(format!("{}/tests/c", root())).unwrap();
    let files: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    let mut names = capture(&files.join("\n"), r"^(.*)\.c(?:pp)?$");
    names.retain(|name| name != "descriptors");
    names.join(" ")
}

fn main() -> std::process::ExitCode {
    tramline_tests::main("adapters", |group| {
        let group = group.named("ofi").isolated().packages("libfabric-dev");
        group.named("short").program("tests/adapters/ofi/refusals.c", "cc").case("refusals", || {
            run("ip link set lo up");
            run("./refusals");
        });
        let group = group.program("tests/adapters/ofi/libfabric.c", "cc -shared -fPIC");
        auto(&group.named("short").named("auto"));

        let jobs = Jobs { before: use_stand_in, seconds: 60 };
        let suite = Suite { setups: &[("suite", "")], before: use_stand_in, ..Suite::default() };
        for adapter in ADAPTERS {
            let on = |form| group.named(form).named(adapter).provider("ofi").env("STAND_IN", adapter);
            let short = Suite { programs: "p2p rma", ranks: &[2, 3], scale: Some(16), ..suite };
            short.add_to(&on("short").load(Load::Light));
            jobs.lost(&on("short").load(Load::Idle), &["put"], 2);

            Suite { programs: &all_programs(), ranks: &[2, 3, 5], scale: Some(8), ..suite }
                .add_to(&on("full"));
            jobs.counters(&on("full"));
            jobs.lost(&on("full").load(Load::Idle), &["receive", "send"], 2);
        }
    })
}
