//! Jobs that spawn others, and jobs that were started separately and meet.

use tramline_tests::hosts::RSH;
use tramline_tests::{Group, Job, Load, Signal, cmd, scratch, sleep, start, within};

/// The ways to start the first job: a name, and what comes before the program.
const LAUNCHERS: [(&str, &str); 2] = [("mpiexec", "mpiexec -n 2"), ("alone", "")];

fn families(group: &Group) {
    let group = group.named("family").program("tests/dynamic/family.c", "mpicc");
    let done = "@(A|B|C) is done\n@(A|B|C) is done\n@(A|B|C) is done";
    for (name, launcher) in LAUNCHERS {
        group.expect(name, 0, done, cmd(format!("{launcher} ./family")));
    }
    group.provider("udp").expect("udp", 0, done, cmd("mpiexec -n 2 ./family"));
    group.hosts(3).expect(
        "hosts",
        0,
        done,
        cmd(format!("mpiexec --rsh {RSH} -hosts h1:3,h2:2,h3 -n 2 ./family")),
    );
    group.case("jobs on one host share memory", || {
        let log = cmd("mpiexec -x TRAMLINE_LOG=info -n 1 ./family").output().with_status(0);
        assert!(log.contains(" by shm: it is on this host") && !log.contains(" by udp"), "{log}");
    });
}

fn spawns(group: &Group) {
    let group = group.program("tests/dynamic/spawns.c", "mpicc");
    let reports = "0 of 4 in 20: program 0 \\[a 'b' $c\\] plain *\n1 of 4 in 20: program 0 \\[a 'b' $c\\] plain *\n\
        2 of 4 in 20: program 1 \\[\\] red=ish * /inner\n3 of 4 in 20: program 9 \\[\\] plain * /inner";
    group.expect("several programs", 0, reports, cmd("mpiexec -usize 20 -n 2 ./spawns multiple"));

    let placed = |hosts: [&str; 3]| hosts.map(|host| format!("? of 3 in 5: * plain {host} *")).join("\n");
    let job =
        |rest: &str| cmd(format!("mpiexec --rsh {RSH} -hosts h1:2,h2:2,h3 -n 1 ./spawns place 3 {rest}"));
    group.hosts(3).expect("the next slots", 0, placed(["h1", "h2", "h2"]), job(""));
    group.hosts(3).expect("named hosts", 0, placed(["h3", "h3", "h1"]), job("h3:2,localhost"));

    for (name, launcher) in LAUNCHERS {
        let (group, job) = (group.named(name), |part: &str| cmd(format!("{launcher} ./spawns {part}")));
        group.expect("errors", 0, "0 of 1 in *", job("errors"));
        let failed = |how: &str| format!("*in spawned job 1 (./spawns), rank 1 on * {how}*");
        group.expect("a child crashes", 137, failed("was killed by SIGKILL"), job("wait crash"));
        group.expect("a child aborts", 7, failed("aborted with code 7"), job("wait abort"));
        let status = if launcher.is_empty() { 0 } else { 137 };
        group.load(Load::Idle).expect(
            "a disconnected child crashes",
            status,
            "*the parent goes on*",
            job("part"),
        );
    }
    let survivors = cmd("mpiexec --keep-going -n 3 ./spawns survive crash");
    group.expect("all hear of a crash", 137, "*parent goes on*parent goes on*parent goes on*", survivors);

    // The launcher is the parent of the rank's parent, which is its agent.
    let launcher = "$(cut -d ' ' -f 4 /proc/$PPID/stat)";
    let rounds = format!("mpiexec -n 1 sh -c \"exec ./spawns rounds 100 {}\"", launcher.replace('$', "\\$"));
    // The allocator's caches and arenas for each thread would look like growth.
    let exact = group.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1");
    exact.expect("no leaks under mpiexec", 0, "", cmd(rounds).timeout(180));
    exact.expect("no leaks alone", 0, "", cmd("./spawns rounds 100").timeout(180));

    let idle = group.load(Load::Idle);
    idle.expect("a slow child is no deadlock", 0, "ready\nheard", cmd("mpiexec -n 1 ./spawns wait slow"));
    idle.expect(
        "a child that never sends is one",
        124,
        "*waits in MPI_Recv*",
        cmd("mpiexec -n 1 ./spawns wait quiet"),
    );
    for (name, signal) in [("terminated", Signal::TERM), ("killed", Signal::KILL)] {
        group.case(format!("no child outlives a launcher that is {name}"), move || {
            let job = start(1, "./spawns wait hang");
            job.signal(signal);
            assert_eq!(job.end().status, 128 + signal.as_raw());
        });
    }
}

/// A command whose published names go to the scratch folder.
fn with_names(line: &str) -> String {
    format!("env XDG_CACHE_HOME={} {line}", scratch())
}

fn server(line: &str, ranks: usize) -> Job {
    let job = cmd(with_names(line)).spawn("server");
    assert!(within(30, || job.log().matches("ready").count() == ranks), "{}", job.log());
    job
}

#[track_caller]
fn assert_served(server: Job, lines: &str) {
    let ended = server.wait();
    assert_eq!((ended.status, ended.text.replace("ready\n", "").trim()), (0, lines));
}

fn ports(group: &Group) {
    let group = group.named("ports").program("tests/dynamic/ports.c", "mpicc");
    group.case("errors", || cmd(with_names("mpiexec -n 2 ./ports errors")).expect(0, ""));
    group.case("clients come and go", || {
        let server = server("mpiexec -n 2 ./ports serve 2", 2);
        cmd(with_names("mpiexec -n 3 ./ports call")).expect(0, "");
        cmd(with_names("TRAMLINE_PROVIDER=udp TRAMLINE_EAGER_LIMIT=0 ./ports call")).expect(0, "");
        assert_served(server, "5 ranks have talked\n3 ranks have talked");
    });
    group.hosts(3).case("across hosts", || {
        let server = server(&format!("mpiexec --rsh {RSH} -hosts h1,h2 ./ports serve"), 2);
        cmd(with_names(&format!("mpiexec --rsh {RSH} -hosts h3,h2 ./ports call"))).expect(0, "");
        assert_served(server, "4 ranks have talked");
    });
    group.case("a server outlives a client", || {
        let server = server("mpiexec -n 3 ./ports survive 2", 3);
        cmd(with_names("mpiexec -n 3 ./ports crash")).expect(137, "*");
        cmd(with_names("./ports call")).expect(0, "");
        assert_served(server, "4 ranks have talked");
    });
    group.load(Load::Idle).case("waiting is no deadlock", || {
        let server = server("mpiexec -n 2 ./ports serve", 2);
        sleep(7.0);
        cmd(with_names("./ports call")).expect(0, "");
        assert_served(server, "3 ranks have talked");
    });
    group.case("the name of a killed server is gone", || {
        let server = server("./ports serve", 1);
        server.signal_group(Signal::KILL);
        server.wait().with_status(137);
        cmd(with_names("./ports call")).expect("*", "*no running job of this user has published*");
    });
    group.case("joining", || {
        let listener = cmd("./ports listen").spawn("server");
        cmd("mpiexec -n 1 ./ports join").expect(0, "");
        assert_served(listener, "2 ranks have talked");
    });
}

fn main() -> std::process::ExitCode {
    tramline_tests::main("dynamic", |group| {
        let group = group.load(Load::Light);
        families(&group);
        spawns(&group);
        ports(&group);
    })
}
