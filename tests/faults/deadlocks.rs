//! Ranks that are stuck say what they wait for: by themselves, at the timeout or on SIGQUIT.

use crate::PROVIDERS;
use tramline_tests::hosts::{RSH, filter};
use tramline_tests::*;

const RANK_0: &str = "rank 0 waits in MPI_Recv
rank 0 has an open receive from rank 1, tag 5, on MPI_COMM_WORLD
rank 0 holds 4 bytes unmatched from rank 1, tag 100, on MPI_COMM_WORLD
*rank 0 holds 4 bytes unmatched from rank 1, tag 109, on MPI_COMM_WORLD
rank 0 holds [23] more unmatched messages";

const OTHER_RANKS: &str = "rank 1 waits in MPI_Ssend
rank 1 has an open send of 4 bytes to rank 1, tag 6, on rows
*rank 2 waits in MPI_Barrier@( for rank 0 to join|*rank 2 has an open receive from rank ?, in) a collective on MPI_COMM_WORLD
rank 3 waits in MPI_Win_lock@( for the lock on rank 1 of a window, which rank 0 holds|*open window lock or flush at rank 1 of the job)
*rank 4 waits in MPI_Probe for a message from any rank, tag 7, on MPI_COMM_WORLD
*rank 4 holds 4 bytes unmatched from rank 4, tag 6, on rows
*rank 5 waits in MPI_Finalize for the other ranks*";

fn start_and_await_sleep(arguments: &str) -> Job {
    let job = start(6, arguments);
    let is_asleep =
        |pid: &String| capture(&read(&format!("/proc/{pid}/status")), "^State(.*)")[0].contains("sleeping");
    eventually("all ranks sleep", || capture(&job.log(), "^ready . (.*)").iter().all(is_asleep));
    job
}

/// Each rank's lines stay together, but ranks come in any order.
fn expect_report(job: Job, status: i32, pattern: String) {
    let mut lines = capture(&job.end().with_status(status), "^(?:tramline: )?(.*)");
    lines.sort_by_key(|line| line.split_whitespace().nth(1).map(String::from));
    check(lines.join("\n"), pattern);
}

fn quit(arguments: &str) {
    let job = start_and_await_sleep(arguments);
    job.signal(Signal::QUIT);
    expect_report(job, 131, format!("{RANK_0}\n{OTHER_RANKS}the job was ended by SIGQUIT"));
}

pub fn cases(group: &Group) {
    found(&group.named("found").load(Load::Idle));
    not_ended(&group.named("not ended").load(Load::Idle));
    elsewhere(&group.named("elsewhere").load(Load::Idle));
    asked(&group.env("TRAMLINE_DEADLOCK", "ignore"));
}

const ENDED: &str = "tramline: the job was ended, since it is deadlocked";
const RING: &str =
    "tramline: deadlock: rank 0 waits for rank 1, which waits for rank 2, which waits for rank 0
tramline: rank 0 waits in MPI_Recv, called from await_rank at */blocked.c:12
tramline: rank 0 has an open receive from rank 1, tag 3, on MPI_COMM_WORLD
tramline: rank 1 waits in MPI_Recv, *
tramline: rank 2 has an open receive from rank 0, tag 3, on MPI_COMM_WORLD";

fn found(group: &Group) {
    let ring = |group: &Group, name: &str, options: String| {
        group.case(name, move || {
            let text = start(3, format!("{options} ./blocked ring")).end().with_status(124);
            check(text, format!("{RING}\n{ENDED}"));
        })
    };
    for provider in PROVIDERS {
        ring(&group.provider(provider), &format!("a ring on {provider}"), String::new());
        group.provider(provider).case(format!("six kinds of wait on {provider}"), || {
            let text = start(6, "./stuck").end().with_status(124);
            check(&text, format!("tramline: deadlock: every rank is blocked, *\n{ENDED}"));
            for call in ["Recv", "Ssend", "Barrier", "Win_lock", "Probe", "Finalize"] {
                check(&text, format!("*waits in MPI_{call}*"));
            }
        });
    }
    let tree = group.hosts(3).env("TRAMLINE_FAN_OUT", 1);
    ring(&tree, "a ring in a tree of hosts", format!("--rsh {RSH} -hosts h1,h2,h3"));
    group.expect(
        "a rank that waits for itself",
        124,
        "*rank 0 waits for itself*",
        cmd("mpiexec ./blocked ring"),
    );
}

/// A job under MPICH's launcher.
pub fn hydra(arguments: &str) -> Cmd {
    let hydra = quote(tools() + "/mpich/bin/mpiexec");
    cmd(format!("{hydra} -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 {arguments}"))
}

/// Without Tramline's launcher, the ranks find a deadlock among themselves.
fn elsewhere(group: &Group) {
    let ended = "tramline: rank 0: the job was ended, since it is deadlocked";
    let said = format!("ready *\ntramline: deadlock: rank 0 waits for itself\n*await_rank*\n{ended}");
    group.expect("no launcher", 124, said, cmd("./blocked ring"));
    let group = group.python_package(MPICH);
    group.case("Hydra", || hydra("-n 3 ./blocked ring").expect(124, format!("*{RING}*")));
    group.case("Hydra and six kinds of wait", || {
        hydra("-n 6 ./stuck").expect(124, "*deadlock: *rank 5 waits in MPI_Finalize*");
    });
    group.case("Hydra and a rank that sleeps", || {
        let text = hydra("-n 3 ./blocked sleep").output().with_status(0);
        assert!(!text.contains("deadlock"), "{text}");
    });
    group.case("Hydra and a second thread", || {
        let job = hydra("-n 2 ./blocked thread").spawn("log");
        eventually("the report", || job.log().contains("keeps waiting"));
        pause(3);
        run("touch go");
        assert_eq!(job.end().with_status(0).matches("deadlock:").count(), 1);
    });
}

/// Jobs that look stuck for long, and can go on.
fn not_ended(group: &Group) {
    for mode in ["sleep", "poll"] {
        group.case(mode, move || check(start(3, format!("./blocked {mode}")).end().with_status(0), ""));
    }
    for mode in ["thread", "unasked-thread"] {
        group.case(mode, move || {
            let job = start(3, format!("./blocked {mode}"));
            eventually("the report", || job.log().contains("keeps waiting"));
            pause(7);
            run("touch go");
            let text = job.end().with_status(0);
            assert_eq!(text.matches("deadlock:").count(), 1, "{text}");
            check(text, "*the job keeps waiting, since another thread of rank ? may still call MPI");
        });
    }
    group.env("TRAMLINE_DEADLOCK", "report").case("report only", || {
        let job = start(3, "./blocked ring");
        eventually("the report", || job.log().contains("keeps waiting"));
        pause(2);
        job.signal(Signal::TERM);
        let waiting = "tramline: the job keeps waiting, since TRAMLINE_DEADLOCK is `report`";
        check(
            job.end().with_status(143),
            format!("{RING}\n{waiting}\ntramline: the job was ended by SIGTERM"),
        );
    });
    group.case("a rank in a debugger", || {
        let mut job = start(3, "./blocked ring");
        let pid = capture(&job.log(), "^ready 1 (.*)")[0].parse().unwrap();
        kill(pid, Signal::STOP);
        pause(10);
        assert!(job.is_running() && !job.log().contains("deadlock"), "{}", job.log());
        kill(pid, Signal::CONT);
        check(job.end().with_status(124), format!("{RING}\n{ENDED}"));
    });
    for (provider, protocol) in [("udp", "udp"), ("ofi", "tcp")] {
        group.hosts(2).provider(provider).case(format!("a message held up on {provider}"), move || {
            let job = start(2, format!("--rsh {RSH} -hosts h1,h2 ./blocked cut"));
            filter("h2", &[&format!("meta l4proto {protocol} drop")]);
            run("touch go");
            pause(10);
            filter("h2", &[]);
            check(job.end().with_status(0), "");
        });
    }
}

fn pause(seconds: u64) {
    std::thread::sleep(std::time::Duration::from_secs(seconds));
}

fn asked(group: &Group) {
    for provider in PROVIDERS {
        group.provider(provider).case(format!("SIGQUIT on {provider}"), || quit("./stuck"));
    }
    group.hosts(2).case("SIGQUIT between hosts", || quit(&format!("--rsh {RSH} -hosts h1:3,h2:3 ./stuck")));
    group.case("SIGQUIT under a wrapper", || quit(r#"sh -c 'trap "" QUIT; ./stuck & wait'"#));
    group.case("timeout", || {
        let job = start(6, "--timeout 3 ./stuck");
        expect_report(job, 124, format!("{RANK_0}\n{OTHER_RANKS}the job ran past its timeout of 3 s"));
    });
    group.case("SIGQUIT to one rank", || {
        let job = start_and_await_sleep("env --default-signal=QUIT ./stuck");
        kill(capture(&job.log(), "^ready 0 (.*)")[0].parse().unwrap(), Signal::QUIT);
        expect_report(job, 131, format!("{RANK_0}\nrank 0 on head was killed by SIGQUIT"));
    });
}
