//! Jobs under a real Slurm, whose two nodes are network namespaces.

use tramline_tests::hosts::{filter, on_host};
use tramline_tests::*;

const ALLOCATED: &str = "salloc --quiet -N 2 -n 4";
const FOUR: &str = "Tramline: 4 ranks, 2 near, sum 6";

fn start_slurm() {
    let here = scratch();
    let configuration = format!(
        "ClusterName=test
SlurmctldHost=head
AuthType=auth/munge
AuthInfo=socket=/run/munge.socket
StateSaveLocation={here}/state
SlurmdSpoolDir=/run/spool-%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmdLogFile={here}/%n.log
SlurmctldLogFile={here}/head.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
TmpFS=/run/tmp-%n
KillWait=2
MailProg=/bin/true
GresTypes=gpu
NodeName=h[1-2] CPUs=2 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
"
    );
    write("slurm.conf", configuration);
    // Any devices will do as GPUs.
    write("gres.conf", "Name=gpu File=/dev/full\nName=gpu File=/dev/zero\n");
    export("SLURM_CONF", format!("{here}/slurm.conf"));
    run("mkdir state /run/tmp-h1 /run/tmp-h2");
    run("mungekey --keyfile munge.key");
    run(format!(
        "munged --force --key-file munge.key --socket /run/munge.socket --pid-file /run/munge.pid \
        --seed-file /run/munge.seed --log-file {here}/munge.log"
    ));
    run("slurmctld");
    for host in ["h1", "h2"] {
        on_host(host, "slurmd").run();
    }
    let is_up = within(20, || cmd("sinfo -h -o '%D %t'").output().text == "2 idle");
    assert!(is_up, "Slurm did not start:\n{}", shell("tail ./*.log").run());
}

fn srun(arguments: &str) -> Cmd {
    cmd(format!("srun --quiet {arguments}"))
}

fn srun_runs_jobs(protocol: &str) {
    let log = srun("-N 2 -n 4 ./job").env("TRAMLINE_LOG", "debug").output().with_status(0);
    says(&log, &format!("has 4 ranks, under another launcher, through {protocol}$"));
    says(&log, FOUR);
    srun("-N 2 -n 3 -m cyclic ./job").expect(0, "Tramline: 3 ranks, 2 near, sum 3");
    srun("-N 2 -n 2 ./job parent").expect(0, "Tramline: 1 ranks, 1 near, sum 0");
    srun("-n 1 mpiexec -hosts localhost:2 --rsh false ./job").expect(0, "Tramline: 2 ranks, 2 near, sum 1");
}

/// With PMI-2, Slurm itself leaves the other ranks running, and one of them tells of the death. With PMIx it may be first.
fn killed(protocol: &str, rank: u32) -> String {
    let own = format!("*rank {rank} ended without calling MPI_Finalize*");
    if protocol == "PMIx" { format!("@({own}|*CANCELLED*)") } else { own }
}

/// The others wait for the last rank, or compute and never talk to it.
fn srun_ends_at_a_crash(protocol: &str) {
    srun("-N 1 -n 2 ./job segfault").expect("@(1|137|139)", killed(protocol, 1));
    srun("-N 2 -n 2 ./job kill").expect("@(1|137)", killed(protocol, 1));
    srun("-N 2 -n 3 ./talker fork").expect("@(1|137)", killed(protocol, 2));
}

fn srun_ends_in_other_ways(protocol: &str) {
    srun("-N 2 -n 4 ./job return").expect("@(1|137)", killed(protocol, 3));
    srun("-N 2 -n 4 ./job abort").expect("@(5|137)", "*tramline: rank 3: *MPI_Abort*");
    srun("-N 2 -n 3 ./job late").expect(4, "*finished*finished*");
}

/// The variables are those that `sbatch` sets or passes on, and `srun` reads as options for its tasks.
fn agents_get_whole_nodes() {
    start_slurm();
    let job = "mpiexec --bind-to none sh -c 'echo $(nproc) $SLURM_CPUS_PER_TASK $CUDA_VISIBLE_DEVICES'";
    let processors = run("nproc").parse::<u32>().unwrap().min(2);
    for (gpus, variable) in [
        ("--gpus 4", "SRUN_CPUS_PER_TASK=1"),
        ("--gpus-per-task 1", "SLURM_EXACT=1"),
        ("--ntasks-per-gpu 1", "TRAMLINE_FAN_OUT=1"),
    ] {
        let line = format!("{ALLOCATED} -c 1 {gpus} env SLURM_CPUS_PER_TASK=1 {variable} {job} | uniq");
        shell(line).expect(0, format!("{processors} 1 0,1"));
    }
}

/// Under `srun` a rank listens on a TCP port too, and warns if its neighbour cannot reach that.
fn behind_a_firewall() {
    start_slurm();
    for host in ["h1", "h2"] {
        // Slurm's own ports are below 20000, and those that the kernel picks are above.
        let (udp, tcp) =
            ("iifname eth0 udp dport != 20000-20001 drop", "tcp flags == syn tcp dport > 20001 drop");
        filter(host, &[udp, &format!("iifname eth0 {tcp}")]);
    }
    let job = || srun("--mpi=pmi2 -N 2 -n 4 ./job");
    (0..2).for_each(|_| job().env("TRAMLINE_PORTS", "20000-20001").expect(0, FOUR));
    let job = cmd(format!("{ALLOCATED} mpiexec ./job")).env("TRAMLINE_PORTS", 20000);
    job.expect("[1-9]*", "*all of TRAMLINE_PORTS=20000-20000 are in use*");
}

fn module_runs_prebuilt_programs() {
    start_slurm();
    let (mpicc, source) =
        (quote(tools() + "/mpich/bin/mpicc"), quote(format!("{}/tests/launch/job.c", root())));
    run("mkdir modules");
    run(format!("ln -s {} modules/", quote(prefix() + "/share/modulefiles/tramline")));
    // The first has a RUNPATH, and the second an RPATH.
    for tags in ["enable", "disable"] {
        run(format!("{mpicc} {source} -Wl,--{tags}-new-dtags -o prebuilt"));
        let line = "source /usr/share/modules/init/bash; module use $PWD/modules; module load tramline; \
            srun --quiet -N 2 -n 4 ./prebuilt";
        shell(line).expect(0, FOUR);
    }
}

pub fn cases(group: &Group) {
    let group = group.hosts(2).load(Load::Light).packages("slurmctld slurmd slurm-client munge libpmix-dev");
    let group = group.program("tests/faults/talker.c", "mpicc");
    let expect = |name, status: &'static str, pattern: &str, job: Cmd| {
        let pattern = pattern.to_string();
        group.case(name, move || {
            start_slurm();
            job.expect(status, pattern);
        });
    };
    let allocated = |line| cmd(format!("{ALLOCATED} {line}"));

    let job = cmd("srun --quiet --mpi=none -n 2 ./job");
    expect("srun without PMI", "[1-9]*", "*srun without PMI; use `srun --mpi=pmix`, `srun --mpi=pmi2`*", job);
    expect("mpiexec in an allocation", "0", FOUR, allocated("mpiexec ./job"));
    let job = allocated("srun -N 1 -n 1 mpiexec -n 3 ./job");
    expect("mpiexec in a step", "0", "Tramline: 3 ranks, * near, sum 3", job);
    expect(
        "a rank dies",
        "3",
        "tramline: rank 3 on h2 exited with status 3",
        allocated("mpiexec ./job exit"),
    );

    let job = allocated("mpiexec ./job").env("TRAMLINE_FAN_OUT", 1);
    expect("one node starts the other", "0", FOUR, job);
    group.case("agents get all that the job has on their nodes", agents_get_whole_nodes);
    group
        .packages("environment-modules")
        .python_package(MPICH)
        .case("the module runs prebuilt programs under a bare srun", module_runs_prebuilt_programs);
    group.python_package(MPICH).case("Hydra within a step is not taken for Slurm", || {
        start_slurm();
        let hydra =
            quote(tools() + "/mpich/bin/mpiexec") + " -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1";
        let job = srun(&format!("--mpi=pmi2 -n 1 {hydra} -n 2 ./job")).env("TRAMLINE_LOG", "debug");
        says(&job.output().with_status(0), "has 2 ranks, under another launcher, through PMI-1$");
    });
    for (plugin, protocol) in [("pmi2", "PMI-2"), ("pmix", "PMIx")] {
        let case = |name, body: fn(&str)| {
            group.named(plugin).case(name, move || {
                start_slurm();
                export("SLURM_MPI_TYPE", plugin);
                body(protocol);
            });
        };
        case("jobs", srun_runs_jobs);
        case("a crash ends the job", srun_ends_at_a_crash);
        case("a crash before MPI_Init, but not a delay", |_| {
            let job =
                |first| srun(&format!("-N 2 -n 4 sh -c '[ $SLURM_PROCID != 3 ] || {first}; exec ./job'"));
            job("sleep 3").expect(0, FOUR);
            job("kill -SEGV $$")
                .expect("@(1|137|139)", "*rank 2: another rank on this host has ended before*");
        });
        case("other ways to end", srun_ends_in_other_ways);
    }
    group.case("behind a firewall", behind_a_firewall);
    group.case("input and output", || {
        start_slurm();
        write_random("input", 2 << 20);
        shell(format!("{ALLOCATED} sh -c 'mpiexec cat <input' | cmp - input")).expect(0, "");
    });
}
