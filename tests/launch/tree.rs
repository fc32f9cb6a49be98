//! Agents that start each other in a tree. With a fan-out of 2, h1 starts h2 and h3, and h4 starts h5.

use tramline_tests::hosts::RSH;
use tramline_tests::*;

const HOSTS: &str = "-hosts h1,h2,h3,h4,h5";

fn mpiexec(arguments: &str) -> Cmd {
    cmd(format!("mpiexec --rsh {RSH} {HOSTS} {arguments}"))
}

fn start_all(program: &str) -> Job {
    start(5, format!("--rsh {RSH} {HOSTS} {program}"))
}

/// A remote shell that first runs `prelude`, in which `$from` and `$1` are the hosts at its two ends.
fn remote_shell(prelude: &str) -> String {
    write_script("rsh", format!("from=$(uname -n); cd {}; {prelude}; exec {RSH} \"$@\"", quote(scratch())));
    quote(scratch() + "/rsh")
}

/// The program of a rank that says it is ready, and ends once there is a file `go`.
const WAITER: &str = "sh -c 'echo ready; until [ -e go ]; do sleep 0.1; done'";

fn outlasts_a_stop(rsh: &str, signal: Signal) {
    export("TRAMLINE_PEER_TIMEOUT", 3);
    let job = start(5, format!("--rsh {rsh} {HOSTS} {WAITER}"));
    job.signal(signal);
    sleep(4.5);
    job.signal(Signal::CONT);
    sleep(0.5);
    write("go", "");
    job.end().expect(0, "*");
}

pub fn cases(group: &Group) {
    let group = group.hosts(5).load(Load::Light).env("TRAMLINE_FAN_OUT", 2);
    group.case("who starts whom", || {
        let rsh = remote_shell("echo $from-$1 >>calls");
        cmd(format!("mpiexec --rsh {rsh} {HOSTS} ./job")).expect(0, "Tramline: 5 ranks, 1 near, sum 10");
        shell("sort calls | xargs").expect(0, "h1-h2 h1-h3 h4-h5 head-h1 head-h4");
    });
    let job = cmd(format!("mpiexec --rsh {RSH} -hosts h1,h2,head,h3,h4,h5 -ppn 2 ./job"));
    group.expect("this host among the others", 0, "Tramline: 12 ranks, 2 near, sum 66", job);
    let job = mpiexec("-ppn 60 ./job");
    let said = "Tramline: 300 ranks, 60 near, sum 44850";
    group.load(Load::Heavy).expect("more addresses than a barrier carries", 0, said, job);
    let job = mpiexec("./job segfault").env("TRAMLINE_FAN_OUT", 1);
    group.expect(
        "a rank dies at the end of a chain",
        139,
        "tramline: rank 4 on h5 was killed by SIGSEGV",
        job,
    );
    group.case("hosts that cannot reach each other", || {
        let rsh = remote_shell("[ $from = head ] || exit 255");
        let job = cmd(format!("mpiexec --rsh {rsh} {HOSTS} -ppn 2 ./job")).env("TRAMLINE_FAN_OUT", 1);
        let warning = "tramline: warning: another host cannot start the agent on h2, so this one tries";
        job.expect(0, format!("{warning}{REST}\nTramline: 10 ranks, 2 near, sum 45"));
    });
    let job = cmd(format!("mpiexec --rsh {RSH} -hosts h1,h9,h2,h3 ./job"));
    group.expect("a missing host", 1, format!("*tramline: host h9 did not start its agent{REST}"), job);
    group.case("a relay is killed", || {
        let rsh = remote_shell("echo $PPID >parent-of-$1");
        let job = start(5, format!("--rsh {rsh} {HOSTS} {STUBBORN}"));
        kill(read("parent-of-h2").trim().parse().unwrap(), Signal::KILL);
        job.end().expect(1, format!("*tramline: host h1 was lost{REST}"));
    });
    group.case("SIGKILL", || {
        let job = start_all(STUBBORN);
        job.signal_group(Signal::KILL);
        job.end().expect(137, "");
    });
    group.case("SIGQUIT", || {
        let job = start_all("./job hang");
        job.signal(Signal::QUIT);
        job.end().expect(131, "*tramline: rank 2 waits in MPI_Recv*");
    });
    group.case("Ctrl-Z", || outlasts_a_stop(RSH, Signal::TSTP));
    group.case("mpiexec is stopped after it has started a relay's hosts itself", || {
        outlasts_a_stop(&remote_shell("[ $1 != h2 ] || [ $from = head ] || exit 255"), Signal::STOP);
    });
}
