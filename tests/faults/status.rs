//! `tramline status` shows what the ranks are doing, and the job goes on.

use crate::deadlocks::hydra;
use crate::neighbours::NOBODY;
use tramline_tests::hosts::RSH;
use tramline_tests::*;

const WAITING: &str = "(1-2): in MPI_Recv, called from await_rank at */blocked.c:12
    rank 1 is process * on *
    rank 1 has an open receive from rank 0, tag 3, on MPI_COMM_WORLD
    rank 2 *";

fn shows(pattern: &str) {
    let mut text = String::new();
    within(20, || {
        text = run("tramline status");
        glob_matches(pattern, &text)
    });
    check(text, pattern);
}

fn shows_and_goes_on(job: Job) {
    shows(&format!("Job *, of 3 ranks: *\nrank 0: not waiting for any rank; asleep*\n2 ranks {WAITING}"));
    check(run("tramline status --ranks 2"), format!("Job {REST}\nrank 2: in MPI_Recv*"));
    run("touch go");
    job.end().expect(0, "");
    cmd("tramline status").expect(1, "tramline: no job of yours runs on this host; *");
}

pub fn cases(group: &Group) {
    group.case("on one host", || shows_and_goes_on(start(3, "./blocked cut")));
    group.hosts(3).env("TRAMLINE_FAN_OUT", 1).case("in a tree of hosts", || {
        shows_and_goes_on(start(3, format!("--rsh {RSH} -hosts h1,h2,h3 ./blocked cut")));
    });
    group.python_package(MPICH).case("under Hydra", || {
        let job = hydra("-n 3 ./blocked cut").spawn("log");
        eventually("the ranks have started", || job.log().matches("ready").count() == 3);
        shows_and_goes_on(job);
    });
    group.case("ranks that poll or are stopped", || {
        let job = start(2, "./blocked poll");
        let pid = capture(&job.log(), "^ready 1 (.*)")[0].parse().unwrap();
        kill(pid, Signal::STOP);
        shows("*\nrank 0: communicating or polling\n*\nrank 1: stopped, as in a debugger");
        kill(pid, Signal::CONT);
    });
    group.case("another user learns nothing", || {
        let job = start(2, "./blocked cut");
        run(format!("cp {}/bin/tramline .", quote(prefix())));
        cmd(format!("{NOBODY} ./tramline status {}", job.pid())).expect(1, "tramline: no job of yours *");
        let name = capture(&read("/proc/net/unix"), "@(tramline-status/.*)").remove(0);
        cmd(format!("{NOBODY} ./stranger segment {name}")).expect(0, "connected");
        check(run(format!("tramline status {}", job.pid())), "*rank 1: *");
    });
}
