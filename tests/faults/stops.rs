//! A job goes on after it, its launcher or one rank was stopped for longer than the peer timeout.

use tramline_tests::hosts::RSH;
use tramline_tests::*;

fn start_apart(program: &str) -> Job {
    start(2, format!("--rsh {RSH} -hosts h1,h2 {program}"))
}

fn rank_1() -> i32 {
    read("pid-1").parse().unwrap()
}

fn children(parent: i32, pgrep_options: &str) -> Vec<i32> {
    let found = cmd(format!("pgrep -P {parent} {pgrep_options}")).output().with_status("[01]");
    found.lines().map(|pid| pid.parse().unwrap()).collect()
}

fn with_descendants(pid: i32) -> Vec<i32> {
    [pid].into_iter().chain(children(pid, "").into_iter().flat_map(with_descendants)).collect()
}

/// The job must outlive a timeout's check after it resumes.
fn survives(job: Job) {
    sleep(0.5);
    write("go", "");
    job.end().expect(0, "finished");
}

fn hold(program: &str, signal: Signal, choose: fn(&Job) -> Vec<i32>) {
    let job = start_apart(program);
    let processes = choose(&job);
    processes.iter().for_each(|&pid| kill(pid, signal));
    sleep(5.0);
    processes.iter().for_each(|&pid| kill(pid, Signal::CONT));
    survives(job);
}

pub fn cases(group: &Group) {
    let group = group.hosts(2).packages("gdb procps").env("TRAMLINE_PEER_TIMEOUT", 3);
    for provider in ["udp", "ofi"] {
        let group = group.named(provider).provider(provider);
        group.case("every process is stopped", || {
            hold("./stopper", Signal::STOP, |job| with_descendants(job.pid()))
        });
        group.case("a rank under a wrapper is stopped", || {
            hold("sh -c './stopper; exit'", Signal::STOP, |_| vec![rank_1()]);
        });
    }
    let group = group.provider("ofi");
    group.case("mpiexec alone is stopped", || hold("./stopper", Signal::STOP, |job| vec![job.pid()]));
    group.case("Ctrl-Z", || hold("./stopper", Signal::TSTP, |job| vec![job.pid()]));
    group.case("a debugger holds a rank", || {
        let job = start_apart("./stopper");
        run(format!("gdb -batch -readnever -p {} -ex 'shell sleep 5'", rank_1()));
        survives(job);
    });

    // All that runs on the launcher's host is frozen, which to the agents is a broken network.
    group.case("agents that gave up fail the job", || {
        let job = start_apart("./stopper");
        let frozen = [vec![job.pid()], children(job.pid(), "-x mpiexec")].concat();
        frozen.iter().for_each(|&pid| kill(pid, Signal::STOP));
        eventually("the ranks are gone", || marked().is_empty());
        frozen.iter().for_each(|&pid| kill(pid, Signal::CONT));
        job.end()
            .expect(1, format!("tramline: host h? ended its ranks, since the launcher was silent{REST}"));
    });
}
