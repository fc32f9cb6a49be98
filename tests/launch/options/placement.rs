//! Which host runs which rank, and how it is reached.

use tramline_tests::*;

use super::{install_remote_shell, shows};

fn placed(line: &str, hosts: &str) {
    shows("$(uname -n)", &format!("{line} $SHOW"), hosts);
}

/// The logins that a job makes with the remote shell `name`, which must place its ranks as `hosts` says.
fn logins(name: &str, line: &str, hosts: &str) -> String {
    write(&format!("{name}.log"), "");
    placed(line, hosts);
    run(format!("sort {name}.log"))
}

fn slots_and_order() {
    for option in ["-N 2", "-ppn 2", "-perhost 2", "-grr 2", "--npernode 2", "--map-by ppr:2:node"] {
        placed(&format!("mpiexec -hosts h1:3,h2 {option}"), "h1 h1 h2 h2");
    }
    placed("I_MPI_PERHOST=2 mpiexec -hosts h1,h2", "h1 h1 h2 h2");
    placed("mpiexec -H h1:2,h2:2 --pernode", "h1 h2");
    placed("mpiexec -hosts h1:2,h2:2 -rr -n4", "h1 h2 h1 h2");
    placed("mpiexec -H h1:3,h2:1 --map-by node", "h1 h2 h1 h1");
    placed("mpiexec -H h1:3,h2:3 -c 3 --bynode", "h1 h2 h1");
    placed("mpiexec -H h1:3,h2:3 -n 4 --map-by slot", "h1 h1 h1 h2");
    placed("mpiexec -H h1:3,h2:3 -n 4 --map-by socket:span", "h1 h1 h2 h2");
    placed("mpiexec -H h1:3,h2:3 -n 4 --map-by node --rank-by slot", "h1 h1 h2 h2");
    placed("mpiexec -H h1:3,h2:3 -n 5 --rank-by node", "h1 h2 h1 h2 h1");
    placed("mpiexec -H h1:2,h2:2 --mca rmaps_base_mapping_policy node", "h1 h2 h1 h2");
    placed("mpiexec -hosts h1,h2,h3 -rankmap 2,0,2", "h3 h1 h3");
    placed("orterun -H h1:2,h2:2 -n 1 $SHOW : -n 2", "h1 h1 h2");
    placed("mpiexec.hydra -hosts head,h1 --nolocal", "h1");
    placed("mpiexec -hosts-group 'h[2-3]'", "h2 h3");
    placed("mpiexec -hosts h1,h2 -N 1 $SHOW : -N 2", "h1 h2 h1 h1 h2 h2");
}

fn hostfiles() {
    write("alternate", "h1\nh2\nh1\nh2\n");
    write("limits", "// rack 1\nh1 slots=1 max_slots=2 /* old\nh3 */\nh2 slots=1 # new\n");
    write("sequence", "h2 slots=4\nh1\nh2\n");
    write("ranks", "rank 1=+n0 slot=0\nrank 0=h3 slot=0\nrank 2=h3 slot=0:*\n");
    for option in ["-f", "--hostfile", "-machinefile", "-machine", "--default-hostfile"] {
        placed(&format!("mpiexec {option} alternate"), "h1 h2 h1 h2");
    }
    placed("LSB_HOSTS=h3 HYDRA_HOST_FILE=alternate mpiexec -n 3", "h1 h2 h1");
    placed("mpiexec -f limits -n 6", "h1 h2 h1 h2 h2 h2");
    placed("mpiexec -f sequence --map-by seq", "h2 h1 h2");
    placed("mpiexec -f limits -n 1 $SHOW : -f sequence -n 2", "h1 h2 h2");
    placed("mpiexec -H h2 --rankfile ranks", "h3 h2 h3");
    placed("mpiexec -f alternate --map-by rankfile:file=ranks -n 2", "h3 h1");
    write("programs", "-genv A 1\n-n 2 -host h2 ./show\n# the others\n-np 1 \\\n -H h1 ./show\n");
    shows("$(uname -n)$A", "mpiexec -configfile programs", "h21 h21 h11");

    write("users", "h1 user=ann\nh2 username=bob port=2222\n");
    check(logins("ssh", "mpiexec -f users", "h1 h2"), "-p 2222 bob@h2\nann@h1");
    check(logins("ssh", "mpiexec -f users -H h1", "h1"), "ann@h1");
    check(logins("ssh", "mpiexec -hosts 10.77.0.254,Head.example.org,localhost", "head head head"), "");
    write("networks", "h1:1 ifhn=h1\nh2\n");
    shows("${TRAMLINE_INTERFACE:--}", "mpiexec -f networks $SHOW", "10.77.0.1 -");
    cmd("mpiexec -f networks ./job").expect(0, "Tramline: 2 ranks, 1 near, sum 1");
}

fn allocations() {
    write("nodes", "h1\nh1\nh2\nh2\n");
    write("queues", "h2 2 all.q@h2 UNDEFINED\nh3 1 all.q@h3 <NULL>\n");
    placed("PBS_NODEFILE=nodes mpiexec", "h1 h1 h2 h2");
    placed("PBS_NODEFILE=nodes mpiexec -ppn 1", "h1 h2");
    placed("PBS_NODEFILE=nodes mpiexec -hosts h3", "h3");
    placed("PBS_NODEFILE=nodes mpiexec -host +n1", "h2");
    placed("PBS_NODEFILE=nodes mpiexec --add-host h3", "h1 h1 h2 h2 h3");
    placed("PBS_NODEFILE=nodes mpiexec -rmk user", "head");
    placed("LSB_MCPU_HOSTS='head 1 h2 2' mpiexec", "head h2 h2");
    placed("LSB_HOSTS='h3 h3 h1' mpiexec", "h3 h3 h1");
    placed("LSB_DJOB_HOSTFILE=nodes mpiexec -n 3", "h1 h1 h2");
    placed("PE_HOSTFILE=queues mpiexec", "h2 h2 h3");
    let job = cmd("PE_HOSTFILE=queues mpiexec --display-allocation -n 1 true");
    job.expect(0, "tramline: the hosts and slots are h2:2,h3:1");
    ["blaunch", "qrsh"].into_iter().for_each(install_remote_shell);
    check(logins("blaunch", "LSB_MCPU_HOSTS='h1 1 h2 1' mpiexec", "h1 h2"), "h1\nh2");
    check(logins("qrsh", "PE_HOSTFILE=queues mpiexec -n 1", "h2"), "-inherit -V h2");
}

fn launchers() {
    ["rsh", "other"].into_iter().for_each(install_remote_shell);
    let slurm = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=h1 SLURM_TASKS_PER_NODE=1 \
        HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher";
    for (name, line, arguments) in [
        ("rsh", "mpiexec -launcher rsh", ""),
        ("rsh", "I_MPI_HYDRA_BOOTSTRAP=rsh mpiexec", ""),
        ("ssh", &format!("{slurm} mpiexec -bootstrap ssh"), ""),
        ("ssh", "mpiexec -enable-x", "-X "),
        ("other", "mpiexec -launcher ssh -launcher-exec other", ""),
        ("other", "mpiexec -bootstrap-exec other -bootstrap-exec-args '-o A=b'", "-o A=b "),
        ("other", "mpiexec --mca plm_rsh_agent 'other -q : rsh' --mca plm_rsh_args '-p 22'", "-q -p 22 "),
        ("other", "OMPI_MCA_plm_ssh_agent=other mpiexec", ""),
    ] {
        check(logins(name, &format!("{line} -hosts h1"), "h1"), format!("{arguments}h1"));
    }
    check(logins("ssh", "mpiexec -launcher fork -hosts h1,h2", "head head"), "");
    run("mkdir -p elsewhere/bin");
    write_script("elsewhere/bin/tramline", format!("FOUND=yes exec {}/bin/tramline agent", prefix()));
    let path = format!("{}/elsewhere/bin", scratch());
    shows("$FOUND ${PATH%%:*}", "mpiexec --prefix elsewhere -H h1 $SHOW", &format!("yes {path}"));
    placed("mpiexec --prefix /opt/another-mpi -H h1", "h1");
}

pub fn cases(group: &Group) {
    let all: [(_, fn()); 4] = [
        ("slots and order", slots_and_order),
        ("hostfiles", hostfiles),
        ("allocations", allocations),
        ("launchers", launchers),
    ];
    for (name, body) in all {
        group.case(name, move || {
            install_remote_shell("ssh");
            write("/run/cluster/hosts", read("/etc/hosts").replace(" head", " head head.example.org"));
            body();
        });
    }
}
