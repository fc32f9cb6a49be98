//! `tramline tune`, and the profiles that jobs read.

mod hosts;
mod local;

use tramline_tests::*;

/// Every message of this program is longer than any default eager limit.
const ECHO: &str = "./ping-pong 131072 1";

fn main() -> std::process::ExitCode {
    tramline_tests::main("tune", |group| {
        let group = group.program("tests/launch/job.c", "mpicc").program("benches/ping-pong.c", "mpicc");
        local::cases(&group.named("local"));
        hosts::cases(&group.named("hosts"));
    })
}

/// A user's home, which is the scratch folder.
struct Home {
    /// Where this machine's profile belongs.
    profile: String,
    /// This machine's name in a profile.
    machine: String,
}

impl Home {
    fn new() -> Self {
        export("HOME", scratch());
        unset("TRAMLINE_PROFILE");
        unset("XDG_CONFIG_HOME");
        let profile = capture(&run("tramline info"), " would write (.*)").remove(0);
        let machine = capture(&profile, r"([^/]*)\.profile$").remove(0);
        Self { profile, machine }
    }

    fn write_profile(&self, path: &str, lines: &str) {
        write(path, format!("version = 1\n{lines}\nmachine = {}\n", self.machine));
    }
}

/// Checks the provider and the protocol by which each rank's messages went, and that nothing warns.
fn goes(ways: &str, arguments: &str) {
    let job = cmd(format!("TRAMLINE_STATS=1 mpiexec --timeout 60 {arguments}"));
    let said = job.timeout(90).output().with_status(0);
    let mut found = capture(&said, "(.*warning.*)");
    for line in said.lines() {
        let [_, _, provider, counter, count] = line.split(": ").collect::<Vec<_>>()[..] else { continue };
        let protocol = match counter {
            "eager bytes" => "eager",
            "rendezvous bytes copied" => "pipelined",
            "direct bytes" => "direct",
            _ => continue,
        };
        if count.parse::<u64>().unwrap() > 1_000_000 {
            found.push(format!("{provider} {protocol}"));
        }
    }
    found.sort();
    check(found.join(","), ways);
}
