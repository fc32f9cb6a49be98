//! Input, output, and the end of a job.

use tramline_tests::*;

use super::{install_remote_shell, shows};

const TALK: &str = "sh -c 'echo out$PMI_RANK; echo err$PMI_RANK >&2'";

fn input() {
    for (option, expected) in [
        ("--stdin 1", "0 1000000 0 0"),
        ("--stdin 3", "0 0 0 1000000"),
        ("--stdin none", "0 0 0 0"),
        ("-s 0-1,3", "1000000 1000000 0 1000000"),
        ("-s all", "1000000 1000000 1000000 1000000"),
    ] {
        let line = format!("head -c 1000000 /dev/zero >zeros; mpiexec -H head:2,h1,h2 {option} $SHOW <zeros");
        shows("$(wc -c)", &line, expected);
    }
    // Ranks that end without reading hold up no other.
    shows(
        "$(wc -c)",
        "mpiexec -s all -H h1 true : -H head true : -H head,h2 $SHOW <zeros",
        "1000000 1000000",
    );
}

fn output() {
    // Gives what the job shows, and then each line of the files under `o`.
    let job = |options| {
        let files = "mkdir -p o; { grep -r . o || true; } | LC_ALL=C sort";
        shell(format!("rm -rf o; mpiexec -H h1,h2 {options} {TALK} 2>&1 | sort; {files}"))
            .run()
            .replace('\n', " ")
    };
    let shown = "err0 err1 out0 out1";
    let folders =
        "o/1/rank.0/stderr:err0 o/1/rank.0/stdout:out0 o/1/rank.1/stderr:err1 o/1/rank.1/stdout:out1";
    check(job("--output-filename o"), format!("{shown} {folders}"));
    check(job("--output dir=o:nocopy"), folders);
    check(
        job("--output file=o/f:nocopy,merge"),
        "o/f.1.0.out:err0 o/f.1.0.out:out0 o/f.1.1.out:err1 o/f.1.1.out:out1",
    );
    check(job("-outfile-pattern o/%h.%r"), "err0 err1 o/h1.0:out0 o/h2.1:out1");
    check(
        job("-errfile-pattern o/all -prepend-pattern %r@%h:"),
        "0@h1:out0 1@h2:out1 o/all:0@h1:err0 o/all:1@h2:err1",
    );
    shell(format!("mpiexec --merge-stderr-to-stdout {TALK} 2>/dev/null | sort")).expect(0, "err0\nout0");
    for option in ["--timestamp-output -l", "--output timestamp,tag", "-prepend-timestamp -prepend-rank"] {
        says(&run(format!("mpiexec {option} echo a")), r"^\[\w+ \w+ +\d+ \d\d:\d\d:\d\d \d{4}\] \[0\] a$");
    }
}

fn ending() {
    for limit in
        ["MPIEXEC_TIMEOUT=0.1 mpiexec", "I_MPI_JOB_TIMEOUT=0.1 mpiexec", "mpiexec --rtos timeout=0:0.1"]
    {
        cmd(format!("{limit} sleep 100")).expect(124, "*the job ran past its timeout of 0.1 s");
    }
    cmd("MPIEXEC_TIMEOUT=-1 mpiexec true").expect(0, "");
    for option in ["-disable-auto-cleanup", "--enable-recovery", "--with-ft ulfm", "--mca mpi_ft_enable true"]
    {
        cmd(format!("mpiexec {option} false : sh -c 'sleep 0.4; echo went on'")).expect(1, "*went on*");
    }
}

pub fn cases(group: &Group) {
    for (name, body) in [("input", input as fn()), ("output", output), ("ending", ending)] {
        group.case(name, move || {
            install_remote_shell("ssh");
            body();
        });
    }
}
