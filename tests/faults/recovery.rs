//! Survivors recover through ULFM.

use tramline_tests::hosts::RSH;
use tramline_tests::*;

/// Each scene of `ulfm.c`, and how many of its four ranks survive.
const SCENES: [(&str, usize); 5] =
    [("wildcards", 2), ("agreements", 2), ("revocation", 3), ("intercommunicator", 2), ("non-blocking", 3)];

pub fn cases(group: &Group) {
    host_cases(&group.named("a host is lost"));
    let setups = [
        (group.named("shm").provider("shm"), "--with-ft ulfm -n 4".to_string()),
        (group.named("udp").provider("udp"), "-disable-auto-cleanup -n 4".into()),
        (group.named("between hosts").hosts(2), format!("--keep-going --rsh {RSH} -hosts h1:2,h2:2")),
    ];
    for (group, options) in setups {
        let job = cmd(format!("mpiexec {options} ./heat"));
        group.case("the example replaces its dead", move || {
            let said = job.output().with_status(137);
            assert_eq!(said.matches("of 4 has the right answer").count(), 4, "{said}");
            let replaced = capture(&said, r"^replacing (\d) of 4");
            assert_eq!(replaced.iter().map(|count| count.parse::<u32>().unwrap()).sum::<u32>(), 3, "{said}");
        });
        for (scene, survivors) in SCENES {
            let job = cmd(format!("mpiexec {options} ./ulfm {scene}"));
            group.case(scene, move || {
                let said = job.output().with_status(137);
                assert_eq!(said.matches("survived").count(), survivors, "{said}");
            });
        }
    }
}

/// Starts two ranks on each of three hosts, harms the second host, and checks who survives. `harm` gets the pid of its
/// agent.
fn lose_a_host(harm: fn(i32), survivors: &str, said: &str) {
    let job = start(6, format!("--keep-going --rsh {RSH} -hosts h1,h2,h3 -ppn 2 ./ulfm host"));
    harm(capture(&job.log(), r"ready 2 (\d+)")[0].parse().unwrap());
    let text = job.end().with_status("@(1|143)");
    assert_eq!(text.matches(&format!("9{survivors} survived")).count(), survivors.len(), "{text}");
    says(&text, &format!("^tramline: host h2 {said}.*; the job goes on without it"));
}

fn kill_agent(agent: i32) {
    kill(agent, Signal::KILL);
}

fn kill_relay(agent: i32) {
    let parent = capture(&read(&format!("/proc/{agent}/status")), r"PPid:\s*(\d+)");
    kill(parent[0].parse().unwrap(), Signal::KILL);
}

/// The agent's connection is a pipe here, so the link alone would not silence it.
fn silence(agent: i32) {
    kill(agent, Signal::STOP);
    run("ip link set to-h2 down");
    assert!(within(30, || read("log").contains("the job goes on")));
    // Back again, it finds that it has been given up, and ends its ranks.
    kill(agent, Signal::CONT);
}

fn host_cases(group: &Group) {
    let (flat, chain) = (group.hosts(3), group.hosts(3).env("TRAMLINE_FAN_OUT", 1));
    flat.case("its agent is killed", || lose_a_host(kill_agent, "0145", "was lost"));
    flat.case("it shuts down", || lose_a_host(|agent| kill(agent, Signal::TERM), "0145", "had its agent"));
    flat.env("TRAMLINE_PEER_TIMEOUT", 3)
        .case("it falls silent", || lose_a_host(silence, "0145", "has been silent"));
    chain.case("its agent is killed under a relay", || lose_a_host(kill_agent, "0145", "lost its agent"));
    chain.case("its relay is killed", || lose_a_host(kill_relay, "01", "was lost"));
}
