//! Ranks that are stuck say what they wait for, at the timeout or on SIGQUIT.

use crate::PROVIDERS;
use tramline_tests::hosts::RSH;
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
