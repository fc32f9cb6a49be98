//! Mapping, ranking and binding: planned for large machines, and carried out on this one.

use tramline_tests::*;

use super::shows;

/// Writes what `lscpu --parse` prints on a machine, given each processor's core, socket, NUMA node and L3 cache.
fn record(name: &str, processors: usize, place: impl Fn(usize) -> [usize; 4]) {
    let row = |cpu| {
        let [core, socket, node, l3] = place(cpu);
        format!("{cpu},{core},{socket},{node},,{core},{core},{core},{l3}\n")
    };
    write(
        name,
        format!("# CPU,Core,Socket,Node,,L1d,L1i,L2,L3\n{}", (0..processors).map(row).collect::<String>()),
    );
}

/// Two EPYC 7451 have 48 cores in 8 NUMA nodes and 16 L3 caches, and the second threads come last. On four Xeon
/// X7550, consecutive processors are on different sockets.
fn record_machines() {
    record("epyc", 96, |cpu| [cpu % 48, cpu % 48 / 24, cpu % 48 / 6, cpu % 48 / 3]);
    record("xeon", 64, |cpu| [cpu % 32, cpu % 4, cpu % 4, cpu % 4]);
}

/// Checks each rank's `processors`, `core` or other field in the plan. Variables may precede the options.
fn planned(machine: &str, field: &str, rows: &[(&str, &str)]) {
    record_machines();
    for (arguments, expected) in rows {
        let (variables, options) = arguments.split_at(arguments.find("-n ").unwrap_or(0));
        let plan =
            shell(format!("{variables} mpiexec --do-not-launch --topology {machine} {options} true")).run();
        let plan = plan.replace("is not bound", &format!("{field} -"));
        check(capture(&plan, &format!(r"{field} ([-\d]+(?:,[-\d]+)*)")).join(" "), expected);
    }
}

fn by_default() {
    let rows = [
        ("-n 1", "-"),
        ("-n 2", "0-23 24-47"),
        ("-n 3", "0-11 12-23 24-47"),
        ("-n 8", "0-5 6-11 12-17 18-23 24-29 30-35 36-41 42-47"),
        ("OMP_NUM_THREADS=16 -n 3", "0-15 16-31 32-47"),
        ("OMP_NUM_THREADS=48 -n 2", "0-23 24-47"),
        ("OMP_NUM_THREADS=49 -n 2", "- -"),
        ("-n 1 -env OMP_NUM_THREADS 40 true : -n 2 -env OMP_NUM_THREADS 4", "0-39 40-43 44-47"),
    ];
    planned("epyc", "core", &rows);
    planned("xeon", "socket", &[("-n 4", "0 1 2 3"), ("-n 6", "0 0 1 1 2 3"), ("-n 2", "0-1 2-3")]);
}

fn open_mpi() {
    let rows = [
        ("-n 1 --bind-to core", "0"),
        ("-n 3 --bind-to-core", "0 1 2"),
        ("-n 2 --bind-to none --map-by socket", "- -"),
        ("-n 3 --bind-to socket", "0-23 24-47 0-23"),
        ("-n 3 --bind-to numa", "0-5 6-11 12-17"),
        ("-n 2 --bind-to l3cache", "0-2 3-5"),
        ("-n 2 --bind-to L2", "0 1"),
        ("-n 2 --map-by package", "0-23 24-47"),
        ("-n 2 --map-by core --bind-to socket", "0-23 0-23"),
        ("-n 4 --map-by socket --bind-to core", "0 24 1 25"),
        ("-n 4 --map-by socket --bind-to numa", "0-5 24-29 6-11 30-35"),
        ("-n 4 --map-by socket --bind-to core --rank-by core", "0 1 24 25"),
        ("-n 4 --map-by socket:PE=4 --rank-by fill", "0-3 4-7 24-27 28-31"),
        ("-n 3 --map-by socket:PE=16", "0-15 16-31 32-47"),
        ("-n 2 --map-by node:PE=5", "0-4 5-9"),
        ("-n 3 --map-by slot:PE=24 --oversubscribe", "0-23 24-47 0-23"),
        ("-n 2 --cpus-per-proc 2", "0-1 2-3"),
        ("--map-by slot:PE=16", "0-15 16-31 32-47"),
        ("--map-by ppr:2:socket:PE=3", "0-2 3-5 24-26 27-29"),
        ("--map-by ppr:2:socket --rank-by socket --bind-to core", "0 24 1 25"),
        ("--map-by ppr:2:socket --rank-by span --bind-to core", "0 24 1 25"),
        ("--npersocket 1", "0-23 24-47"),
        ("OMP_NUM_THREADS=4 -n 2 --bind-to core", "0-3 4-7"),
        ("OMP_NUM_THREADS=40 -n 2 --bind-to core", "0-23 24-47"),
        ("OMPI_MCA_hwloc_base_binding_policy=numa -n 1", "0-5"),
        ("-n 2 --cpu-set 4-7", "4-5 6-7"),
        ("-n 1 --cpu-set 4-7", "4-7"),
        ("-n 2 --cpu-set 4,9 --bind-to core", "4 9"),
        ("-n 2 --cpu-list 9,4 --bind-to cpu-list:ordered", "9 4"),
        ("-n 2 --map-by pe-list=9,4:ordered", "9 4"),
        ("--rankfile ranks", "10-12 24,26 0-23"),
        ("-f hosts", "0-5 24-29"),
    ];
    write("ranks", "rank 0=a slot=10-12\nrank 1=a slot=1:0,2\nrank 2=b slot=0:*\n");
    write("hosts", "a:2 binding=domain=numa;order=scatter\n");
    planned("epyc", "core", &rows);
    let rows = [
        ("-n 3 --bind-to core", "0,32 4,36 8,40"),
        ("-n 3 --bind-to hwthread", "0 32 4"),
        ("-n 2 --map-by core --bind-to hwthread", "0 4"),
        ("-n 2 --use-hwthread-cpus --map-by slot:PE=3", "0,4,32 8,36,40"),
    ];
    planned("xeon", "processors", &rows);
    let job = shell("mpiexec --do-not-launch --topology epyc -H a:48,b:48 --map-by slot:PE=24 true");
    check(capture(&job.run(), r"on (\w+)").join(" "), "a a b b");
}

fn hydra() {
    let rows = [
        ("-n 2 -bind-to core:2", "0,4,32,36 8,12,40,44"),
        ("-n 2 -bind-to core -map-by core:2", "0,32 8,40"),
        ("-n 3 -bind-to rr", "0 1 2"),
        ("-n 3 -bind-to user:0+2,5", "0,2 5 0,2"),
        ("HYDRA_BINDING=hwthread:2 -n 1", "0,32"),
        ("-f hosts", "3 1"),
    ];
    write("hosts", "a:2 binding=user:3,1\n");
    planned("xeon", "processors", &rows);
    planned("epyc", "core", &[("-n 2 -bind-to numa:2", "0-11 12-23")]);
}

fn intel() {
    let rows = [
        ("I_MPI_PIN=0 -n 2", "- -"),
        ("I_MPI_PIN=off -n 1 --bind-to core", "0,48"),
        ("I_MPI_PIN_DOMAIN=socket -n 2", "0-23,48-71 24-47,72-95"),
        ("I_MPI_PIN_DOMAIN=core -n 4", "0,48 1,49 24,72 25,73"),
        ("I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=scatter -n 3", "0,48 24,72 1,49"),
        ("I_MPI_PIN_DOMAIN=cache3 I_MPI_PIN_ORDER=compact -n 2", "0-2,48-50 3-5,51-53"),
        ("I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=4 -n 2", "0-1,48-49 24-25,72-73"),
        ("I_MPI_PIN_DOMAIN=omp I_MPI_PIN_CELL=core OMP_NUM_THREADS=4 -n 1", "0-3,48-51"),
        ("I_MPI_PIN_DOMAIN=auto:platform -n 2", "0-47 48-95"),
        ("I_MPI_PIN_DOMAIN=2:scatter -n 2", "0,24 6,30"),
        ("I_MPI_PIN_DOMAIN=[0f,0x30] -n 2", "0-3 4-5"),
        ("I_MPI_PIN_PROCESSOR_LIST=5,0-1 -n 4", "5 0 1 5"),
        ("I_MPI_PIN_PROCESSOR_LIST=allcores:map=scatter -n 2", "0,48 24,72"),
        ("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0-23,48-95 -n 2", "24-35 36-47"),
        ("-n 1 -genv I_MPI_PIN_DOMAIN numa", "0-5,48-53"),
        ("-n 2 -binding 'pin=1;domain=4;order=compact'", "0-1,48-49 2-3,50-51"),
        ("-n 1 -env I_MPI_PIN_PROCESSOR_LIST 7 true : -n 2 -env I_MPI_PIN_PROCESSOR_LIST 2,4", "7 2 4"),
        (
            "I_MPI_PIN_DOMAIN=omp -n 1 -env OMP_NUM_THREADS 2 true : -env OMP_NUM_THREADS 4",
            "0,48 24-25,72-73",
        ),
        ("-n 2 -cpu-bind list:0-2,7:9", "0-2,7 9"),
    ];
    planned("epyc", "processors", &rows);
}

const ALLOWED: &str = r"$(sed -n 's/Cpus_allowed_list:\t//p' /proc/self/status)";

fn on_this_host() {
    let last = last_cpu();
    shows(ALLOWED, &format!("I_MPI_PIN_PROCESSOR_LIST={last} mpiexec $SHOW"), &last);
    shows(
        ALLOWED,
        &format!("taskset -c {last} mpiexec -n 2 --bind-to socket $SHOW"),
        &format!("{last} {last}"),
    );
    let threads = cpu_count();
    shows(
        ALLOWED,
        &format!("OMP_NUM_THREADS={threads} mpiexec -n 2 $SHOW"),
        &format!("{0} {0}", allowed_cpus()),
    );
    for option in ["--report-bindings", "--display bind", "--bind-to core:REPORT", "-print-rank-map"] {
        let said = shell(format!("mpiexec {option} --bind-to hwthread ./show 2>&1")).run();
        let reported = capture(&said, r"^tramline: rank 0 on \S+ is bound to processors (\d+) \(socket \d+");
        says(&said, &format!("^0 {}$", reported[0]));
    }
    if exists("/proc/self/numa_maps") {
        cmd("mpiexec -membind interleave:0 head -n 1 /proc/self/numa_maps").expect(0, "* interleave:0 *");
    }
}

fn two_jobs() {
    if run("mpiexec --do-not-launch --map-by core true").lines().count() < 2 {
        skip("two jobs need two cores");
    }
    write_script("hold", format!("echo {ALLOWED} >$1; echo ready; exec sleep 100"));
    let jobs = ["first", "second"].map(|file| start(1, format!("--bind-to core ./hold {file}")));
    assert_ne!(read("first"), read("second"));
    jobs.iter().for_each(|job| job.signal(Signal::TERM));
    jobs.into_iter().for_each(|job| job.wait().expect(143, "*"));
}

pub fn cases(group: &Group) {
    let light = group.load(Load::Light);
    light.case("by default", by_default);
    light.case("Open MPI", open_mpi);
    light.case("Hydra", hydra);
    light.case("Intel MPI", intel);
    light.case("on this host", on_this_host);
    group.case("two jobs", two_jobs);
}
