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
        for (scene, survivors) in SCENES {
            let job = cmd(format!("mpiexec {options} ./ulfm {scene}"));
            group.case(scene, move || {
                let said = job.output().with_status(137);
                assert_eq!(said.matches("survived").count(), survivors, "{said}");
            });
        }
    }
}

/// Starts two ranks on each host, harms the second host, and checks who survives. `harm` gets the pid of its agent.
fn lose_a_host(hosts: &str, harm: fn(i32), survivors: &str, said: &str) {
    let ranks = 2 * hosts.split(',').count();
    let job = start(ranks, format!("--keep-going --rsh {RSH} -hosts {hosts} -ppn 2 ./ulfm host"));
    harm(capture(&job.log(), r"ready 2 (\d+)")[0].parse().unwrap());
    let text = job.end().with_status("@(1|143)");
    assert_eq!(text.matches(&format!("9{survivors} survived")).count(), survivors.len(), "{text}");
    says(&text, &format!("^tramline: host h2 {said}.*; the job goes on without it"));
}

fn host_cases(group: &Group) {
    let three = group.hosts(3);
    three.case("its agent is killed", || {
        lose_a_host("h1,h2,h3", |agent| kill(agent, Signal::KILL), "0145", "was lost")
    });
    three.case("it shuts down", || {
        lose_a_host("h1,h2,h3", |agent| kill(agent, Signal::TERM), "0145", "had its agent")
    });
    three.env("TRAMLINE_FAN_OUT", 1).case("it is a relay's", || {
        lose_a_host("h1,h2,h3", |agent| kill(agent, Signal::KILL), "0145", "was lost")
    });
    three.env("TRAMLINE_FAN_OUT", 1).case("its relay is killed", || {
        let kill_relay = |agent| {
            kill(
                capture(&read(&format!("/proc/{agent}/status")), r"PPid:\s*(\d+)")[0].parse().unwrap(),
                Signal::KILL,
            )
        };
        lose_a_host("h1,h2,h3", kill_relay, "01", "was lost")
    });
}
