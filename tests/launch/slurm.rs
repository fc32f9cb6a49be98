//! Jobs under a real Slurm, whose two nodes are network namespaces.

use tramline_tests::hosts::on_host;
use tramline_tests::*;

const ALLOCATED: &str = "salloc --quiet -N 2 -n 4";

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
MailProg=/bin/true
NodeName=h[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
"
    );
    write("slurm.conf", configuration);
    export("SLURM_CONF", format!("{here}/slurm.conf"));
    run("mkdir state");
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

pub fn cases(group: &Group) {
    let group = group.hosts(2).load(Load::Light).packages("slurmctld slurmd slurm-client munge");
    let group = group.program("tests/faults/talker.c", "mpicc");
    let expect = |name, status: &'static str, pattern: &str, job: Cmd| {
        let pattern = pattern.to_string();
        group.case(name, move || {
            start_slurm();
            job.expect(status, pattern);
        });
    };
    let srun = |arguments| cmd(format!("srun --quiet --mpi=pmi2 {arguments}"));
    let allocated = |line| cmd(format!("{ALLOCATED} {line}"));

    expect("srun with PMI-2", "0", "Tramline: 4 ranks, 2 near, sum 6", srun("-N 2 -n 4 ./job"));
    let job = cmd("srun --quiet --mpi=none -n 2 ./job");
    expect("srun without PMI", "[1-9]*", "*srun without PMI-1; use `srun --mpi=pmi2`*", job);
    expect("mpiexec in an allocation", "0", "Tramline: 4 ranks, 2 near, sum 6", allocated("mpiexec ./job"));
    let job = allocated("srun -N 1 -n 1 mpiexec -n 3 ./job");
    expect("mpiexec in a step", "0", "Tramline: 3 ranks, * near, sum 3", job);
    expect(
        "a rank dies",
        "3",
        "tramline: rank 3 on h2 exited with status 3",
        allocated("mpiexec ./job exit"),
    );

    // Slurm itself leaves the others running. They wait for the last rank, or compute and never talk to it.
    let dead = |rank| format!("*rank {rank} ended without calling MPI_Finalize*");
    expect("srun: a crash on one host", "@(1|137|139)", &dead(1), srun("-N 1 -n 2 ./job segfault"));
    expect("srun: SIGKILL, alone on its host", "@(1|137)", &dead(1), srun("-N 2 -n 2 ./job kill"));
    expect("srun: no MPI_Finalize", "@(1|137)", &dead(3), srun("-N 2 -n 4 ./job return"));
    expect("srun: a death that leaves a child", "@(1|137)", &dead(2), srun("-N 2 -n 3 ./talker fork"));
    expect(
        "srun: ranks that end at different times",
        "4",
        "*finished*finished*",
        srun("-N 2 -n 3 ./job late"),
    );
    group.case("input and output", || {
        start_slurm();
        write_random("input", 2 << 20);
        shell(format!("{ALLOCATED} sh -c 'mpiexec cat <input' | cmp - input")).expect(0, "");
    });
}
