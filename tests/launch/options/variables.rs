//! The variables that ranks get, on this host and on others.

use tramline_tests::*;

use super::{install_remote_shell, shows};

fn forwarding() {
    let both = |options: &str, expected| {
        let line = format!("A=a B=b TMPDIR=/var/tmp mpiexec -hosts head,h1 {options} $SHOW");
        shows("${A:--}${B:--}${TMPDIR:--}", &line, expected)
    };
    for options in ["", "-genvall", "-genvnone -envall"] {
        both(options, "ab/var/tmp ab-");
    }
    both("-x TMPDIR", "ab/var/tmp ab/var/tmp");
    both("-genvnone", "ab/var/tmp ---");
    both("-genvlist B,TMPDIR", "ab/var/tmp -b/var/tmp");
    both("-genvnone -x 'A*'", "ab/var/tmp a--");
    both("-genvexcl A,TMPDIR", "-b- -b-");
    both("--unset-env B", "a-/var/tmp a--");
    both("--mca mca_base_env_list 'A=1;TMPDIR'", "1b/var/tmp 1b/var/tmp");
    both("--append-env 'A[,]' 1 --prepend-env 'B[:]' 2", "a,12:b/var/tmp a,12:b-");
    let line = "A=a B=b mpiexec -hosts h1 -envnone $SHOW : -envlist B $SHOW : $SHOW";
    shows("${A:--}${B:--}", line, "-- -b ab");
    let line =
        "OMP_NUM_THREADS=3 LD_LIBRARY_PATH=/x CUDA_VISIBLE_DEVICES=1 SLURM_NODEID=0 mpiexec -H h1 $SHOW";
    shows("$OMP_NUM_THREADS ${LD_LIBRARY_PATH##*:} $CUDA_VISIBLE_DEVICES$SLURM_NODEID", line, "3 /x");
    // Anyone on the host can read a command line.
    let job =
        cmd("mpiexec -H h1 -x SECRET sh -c 'echo $SECRET; cat /proc/[0-9]*/cmdline | grep -ac hush[1]'");
    export("SECRET", "hush1");
    job.expect(1, "hush1\n0\n*");
}

fn setting() {
    shows("$A$B", "mpiexec -x A=1 $SHOW : -x B=2 $SHOW : --set-env A=3 $SHOW", "1 12 3");
    write("programs", "-x A=1 -n 1 ./show\n-x B=2 -n 1 ./show\n");
    shows("$A$B", "mpiexec --app programs", "1 2");
    write("parameters", "--mca btl self\n-x A=4\n");
    shows("$A", "mpiexec -q --tune parameters $SHOW", "4");
    shows("$TRAMLINE_INTERFACE", "mpiexec -iface eth0 -H h1 $SHOW", "eth0");
    shows("$TRAMLINE_INTERFACE", "I_MPI_HYDRA_IFACE=eth0 mpiexec $SHOW", "eth0");
    shows("$PWD", "mpiexec -gwdir /usr $SHOW : -wdir / $SHOW", "/usr /");
    shows("found", "cd /; mpiexec -H h1 -path ${SHOW%/*} show", "found");
    let all = ["RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE", "NODE_RANK"]
        .map(|name| format!("$OMPI_COMM_WORLD_{name}"));
    shows(&all.concat(), "mpiexec -H h1,h2,h1 $SHOW", "03020 13010 23121");
    cmd("mpiexec -n 2 env -u PMI_FD -u PMI_SIZE ./job").expect(0, "Tramline: 1 ranks*\nTramline: 1 ranks*");
    cmd("mpiexec -x UNSET echo ran")
        .expect(0, "tramline: -x UNSET: it is not set, so it passes nothing\nran");
    cmd("mpiexec -verbose true").expect(0, "*host head has 1 ranks*");
}

pub fn cases(group: &Group) {
    for (name, body) in [("forwarding", forwarding as fn()), ("setting", setting)] {
        group.case(name, move || {
            install_remote_shell("ssh");
            body();
        });
    }
}
