//! A rank dies, in each way and at each moment; or the launcher does. One line tells of it, and nothing is left.

use std::time::{Instant, SystemTime};
use tramline_tests::hosts::RSH;
use tramline_tests::*;

/// The ways for a rank to die, each with the job's status and the launcher's words.
pub const WAYS: [(&str, i32, &str); 5] = [
    ("kill", 137, "was killed by SIGKILL"),
    ("exit", 3, "exited with status 3"),
    ("return", 1, "ended without calling MPI_Finalize"),
    ("abort", 5, "aborted with code 5: MPI_Abort was called"),
    ("segfault", 139, "was killed by SIGSEGV"),
];

fn die(group: &Group, host: &'static str, placement: &str) {
    for moment in ["receive", "collective", "rendezvous", "lock"] {
        for (way, status, message) in WAYS {
            let job = cmd(format!("mpiexec {placement} ./death {way} {moment} when"));
            group.case(format!("{way} in a {moment}"), move || {
                job.expect(status, format!("tramline: rank 2 on {host} {message}"));
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
                eprintln!("the end took {} ms", (now - read("when").parse::<i64>().unwrap()) / 1000);
            });
        }
    }
}

fn signal_launcher(signal: Signal, status: i32, message: &str) {
    run("mount -t tmpfs shm /dev/shm");
    run("mkdir temporary");
    export("TMPDIR", scratch() + "/temporary");
    let job = start(2, "sh -c './work 256 1 never & wait'");
    let began = Instant::now();
    job.signal(signal);
    job.end().expect(status, message);
    eprintln!("all were gone in {} ms", began.elapsed().as_millis());
    // A process loses its environment, and so its mark, a moment before it closes its sockets.
    let remains = || run("find /dev/shm temporary -mindepth 1") + &run("ss -Hlxtu");
    within(20, || remains().is_empty());
    check(remains(), "");
}

pub fn cases(group: &Group) {
    // `--nocapture` shows the times. They are judged only so far as to show that no timeout ended the job.
    let group = group.env("TRAMLINE_PEER_TIMEOUT", 1000);
    let on = |provider| group.named(provider).provider(provider);
    let apart = format!("--rsh {RSH} -hosts h1:2,h2");
    die(&on("shm"), "head", "-n 3");
    die(&on("udp"), "head", "-n 3");
    die(&group.named("shm and udp between hosts").hosts(2), "h2", &apart);
    // Here the others see their connections break, before the launcher can have heard.
    die(&on("ofi").named("between hosts").hosts(2), "h2", &apart);
    let job = cmd("mpiexec -n 3 ./death kill rendezvous");
    on("ofi").expect("within a host", 137, "tramline: rank 2 on head was killed by SIGKILL", job);

    // A wrapper tells of the death later than the others find out.
    for provider in ["shm", "ofi"] {
        let job = cmd(
            "mpiexec -n 3 sh -c 'exec 2>&-; ./death kill rendezvous; status=$?; sleep 0.02; exit $status'",
        );
        on(provider).expect("a slow wrapper", 137, "tramline: rank 2 on head exited with status 137", job);
    }

    for (provider, name, signal, status) in [
        ("shm", "SIGINT", Signal::INT, 130),
        ("udp", "SIGTERM", Signal::TERM, 143),
        ("ofi", "SIGTERM", Signal::TERM, 143),
    ] {
        on(provider).case(format!("{name} to the launcher of a busy job"), move || {
            signal_launcher(signal, status, &format!("tramline: the job was ended by {name}"));
        });
        on(provider).case("SIGKILL to the launcher of a busy job", || signal_launcher(Signal::KILL, 137, ""));
    }
}
