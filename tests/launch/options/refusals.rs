//! Options that have no effect, and requests that are refused with one line before anything starts.

use tramline_tests::*;

fn ignored() {
    let job = cmd("mpiexec --mca btl ^openib -mca pml ob1 -demux poll -PSM2 --allow-run-as-root echo ran");
    job.expect(0, "tramline: ignoring what only another MPI needs: -demux, -PSM2, --mca btl, -mca pml\nran");
    cmd("OMPI_MCA_btl=self mpiexec -q --mca btl self -ordered-output echo ran").expect(0, "ran");
}

fn refused() {
    write("limit", "localhost max_slots=2\n");
    write("gap", "rank 0=localhost slot=0\nrank 2=localhost slot=0\n");
    write("far", "rank 0=localhost slot=1000\n");
    write("quote", "-n 1 true\n-n 1 echo 'a\n");
    write("port", "a\nb port=ssh\n");
    for (line, message) in [
        ("mpiexec --xterm 0", "--xterm is not supported; start each rank under a terminal"),
        ("mpiexec --map-by shelf", "--map-by shelf: use slot, node,"),
        ("mpiexec --map-by ppr:0:socket", r#"--map-by ppr:0:socket: "0" is not a number from 1"#),
        ("mpiexec --bind-to gpu", "--bind-to gpu: use none,"),
        ("mpiexec --bind-to $'a\\nb'", r"--bind-to a\\nb: use none,"),
        ("mpiexec --bind-to core true : --bind-to none", "--bind-to none: all programs share one"),
        ("mpiexec --map-by slot:PE=4096", "host * too few for 1 ranks with PE=4096; use"),
        (
            "mpiexec -H localhost,a.invalid --cpu-set 1000",
            "host * has no core 1000 for this job; choose from 0",
        ),
        ("mpiexec -f limit -n 3", "3 ranks are more than the hosts' max_slots allow"),
        ("mpiexec -H localhost:2 -n 3 --nooversubscribe", "3 ranks are more than the hosts have slots"),
        ("mpiexec --nolocal", "-nolocal leaves no host"),
        ("mpiexec -H +n3", "the job has no host +n3"),
        ("mpiexec -f port", r#"hostfile port: line 2: "ssh" is not a port"#),
        ("mpiexec -f /dev/zero", "hostfile /dev/zero: it is longer than 64 MiB"),
        ("mpiexec -rf gap", "rank file gap: rank 1 has no line"),
        ("mpiexec -rf far", "host * has no core 1000"),
        ("mpiexec -rf far -n 2", "the rank file places 1 ranks of 2"),
        ("mpiexec --app quote #", "quote: line 2: a quote is not closed"),
        ("mpiexec --app quote", "quote: the command line names a program too"),
        ("mpiexec --stdin 5", "the job has no rank 5 to read input"),
        ("mpiexec -outfile-pattern limit/%r", r#"cannot write "limit/0""#),
        ("mpiexec -launcher manual", "-launcher manual: use ssh,"),
        ("mpiexec -membind bind:1000", "host * cannot follow -membind"),
        ("MPIEXEC_TIMEOUT=soon mpiexec", "MPIEXEC_TIMEOUT=soon: use a number of seconds"),
        ("I_MPI_PIN_DOMAIN=rack mpiexec", "I_MPI_PIN_DOMAIN=rack: use auto, omp,"),
        ("PBS_NODEFILE=missing mpiexec", "cannot read the allocation in PBS_NODEFILE: missing: No such file"),
        (
            "LSB_MCPU_HOSTS='a 1 b' mpiexec",
            r#"cannot read the allocation in LSB_MCPU_HOSTS: "b" has no number"#,
        ),
    ] {
        shell(format!("{line} touch started"))
            .expect(2, format!("tramline: {}{REST}", message.replace('*', REST)));
        assert!(!exists("started"));
    }
}

pub fn cases(group: &Group) {
    group.case("ignored", ignored);
    group.case("refused", refused);
}
