//! mpiexec on several hosts, through a plain remote shell.

use tramline_tests::hosts::RSH;
use tramline_tests::*;

const WHERE: &str = "sh -c 'echo $PMI_RANK $(uname -n)'";

/// Checks each rank's host, in order.
fn placed(hosts: &str, arguments: &str) {
    let job = format!("mpiexec --timeout 60 --rsh {RSH} {arguments} {WHERE}");
    shell(format!("{job} 2>&1 | sort -n | cut -d' ' -f2- | xargs")).expect(0, hosts);
}

pub fn cases(group: &Group) {
    let group = group.hosts(3).load(Load::Light);
    group.case("hosts in turn", || placed("h1 h2 head h1", "-hosts h1,h2,localhost -n 4"));
    group.case("ppn", || placed("h1 h1 h3 h3", "-hosts h1,h3 -ppn 2"));
    group.case("a hostfile", || {
        write("hostfile", "\u{feff}h1:2\r\n# spare\r\n\th2\tslots=1\r\nh2\r\n");
        placed("h1 h1 h2 h2 h1", "-f hostfile -n 5");
    });
    group.case("hosts for each program", || placed("h3 h1 h1", &format!("-host h3 {WHERE} : -host h1:2")));

    let mpiexec = |arguments| cmd(format!("mpiexec --rsh {RSH} {arguments}"));
    group.expect("a job", 0, "Tramline: 6 ranks, 2 near, sum 15", mpiexec("-hosts h1,h2,head -ppn 2 ./job"));
    let job = mpiexec("-hosts h1 -x PASSED sh -c 'echo $TRAMLINE_STATS $FI_A $PASSED ${KEPT:--} $PWD'");
    let job = job.env("TRAMLINE_STATS", 0).env("FI_A", "b").env("PASSED", "c").env("KEPT", "d");
    group.case("variables", move || job.expect(0, format!("0 b c d {}", scratch())));
    let job = mpiexec("-hosts h1:2,h2:2 ./job segfault");
    group.expect("a rank dies", 139, "tramline: rank 3 on h2 was killed by SIGSEGV", job);
    let said = format!("tramline: rank 1 on h2 ended without calling MPI_Init{REST}");
    group.expect("a rank never joins", 1, said, mpiexec("-host h1 ./job : -host h2 true"));
    let said = format!(r#"tramline: host h2 cannot run "./missing"{REST}"#);
    group.expect("a missing program", 127, said, mpiexec("-host h1 ./job : -host h2 ./missing"));
    group.expect("an agent whose head has left", 0, "", shell("{ sleep 0.2; tramline agent; } | true"));
    let said = format!("rsh: there is no host h9*tramline: host h9 did not start its agent{REST}255{REST}");
    group.expect("a missing host", 1, said, mpiexec("-hosts h1,h9 ./job"));

    let through = |rsh: &str, program| cmd(format!("mpiexec --rsh {} -hosts h1 {program}", quote(rsh)));
    let said = format!(r#"tramline: cannot run "nope" to reach h1{REST}"#);
    group.expect("a missing remote shell", 127, said, through("nope", "true"));
    let job = through(&format!(r#"sh -c 'printf welcome; exec {RSH} "$@"' -"#), "uname -n");
    group.expect("a remote shell that chatters", 0, "welcome\nh1", job);
    let job = through("sh -c 'echo tramline-agent 0.0.0; exec cat'", "true");
    group.expect("another version", 1, format!("tramline: host h1 has Tramline 0.0.0, but{REST}"), job);
    let job = through("sh -c 'exec sleep 100'", "true").env("TRAMLINE_PEER_TIMEOUT", 0.3);
    group.expect(
        "a host that never answers",
        1,
        format!("tramline: host h1 has been silent for 0.3 s{REST}"),
        job,
    );

    let job = shell(format!("{{ yes || true; }} | mpiexec --rsh {RSH} -hosts h1,h2 head -n 1"));
    group.expect("endless input that is not read", 0, "y", job);
    group.case("SIGKILL", || {
        let job = start(2, format!("--rsh {RSH} -hosts h1,h2 {STUBBORN}"));
        job.signal(Signal::KILL);
        job.end().expect(137, "");
    });
}
