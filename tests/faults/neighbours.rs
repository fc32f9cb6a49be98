//! Another user's process gets nothing from a job, and two jobs of one user do not mix.

use crate::PROVIDERS;
use tramline_tests::*;

pub const NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";
const RIGHT: &str = "2 ranks are right";

pub fn cases(group: &Group) {
    let group = group.program("tests/faults/stranger.c", "cc");
    group.case("another user asks for the segment", segment);
    for provider in PROVIDERS {
        group
            .provider(provider)
            .case(format!("two jobs and another user on {provider}"), move || two_jobs(provider));
    }
}

/// While rank 1 is held back, the other user is first in the queue for the segment.
fn segment() {
    run("chmod a+rx . stranger");
    let job = cmd("mpiexec ./work 64 1 : sh -c 'until [ -e go ]; do sleep 0.02; done; exec ./work 64 1'")
        .spawn("log");
    let sockets = || capture(&read("/proc/net/unix"), "(tramline-[0-9a-f]*-segment)");
    eventually("rank 0 listens", || !sockets().is_empty());
    let stranger = cmd(format!("{NOBODY} ./stranger segment {}", sockets()[0])).spawn("given");
    eventually("the other user has connected", || stranger.log().contains("connected"));
    write("go", "");
    job.end().expect(0, RIGHT);
    stranger.wait().expect(0, "connected");
}

fn two_jobs(provider: &str) {
    run("chmod a+rx . stranger");
    // The jobs have the same ranks, tags and sizes, and other bytes.
    let second = cmd("mpiexec -n 2 ./work 256 100 enough").spawn("second");
    let first = start(2, "./work 256 1 enough");
    eventually("the second job is ready", || second.log().contains("ready"));
    let pid = &capture(&first.log(), "^ready (.*)")[0];
    // A rank's memory is open to its own user, and closed to another.
    cmd(format!("./stranger memory {pid}")).expect(0, "process_vm_readv\nmem\ndescriptors");
    cmd(format!("{NOBODY} ./stranger memory {pid}")).expect(0, "");

    if provider != "shm" {
        // Only these two jobs listen in this network namespace.
        let sockets = run("ss -Hlntu");
        let ports = sockets.lines().map(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            format!("/dev/{}/127.0.0.1/{}", fields[0], fields[4].rsplit(':').next().unwrap())
        });
        let send_strays = r#"(($#)) || exit
            for port; do for bytes in 1 48 64 1000; do head -c $bytes /dev/zero 2>&- >"$port" || :; done; done"#;
        ports.fold(cmd(format!("{NOBODY} bash -c")).arg(send_strays).arg("-"), Cmd::arg).expect(0, "");
    }
    write("enough", "");
    first.end().expect(0, RIGHT);
    second.end().expect(0, RIGHT);
}
