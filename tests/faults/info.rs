//! `tramline info` checks a set of hosts, and says what to change.

use tramline_tests::hosts::{RSH, filter};
use tramline_tests::*;

fn info(hosts: &str) -> Cmd {
    cmd(format!("tramline info --rsh {RSH} -hosts {hosts}"))
}

pub fn cases(group: &Group) {
    group.expect("this host", 0, "*within head  shm    intact *", cmd("tramline info --check"));
    group.hosts(3).case("every pair", || {
        let text = info("h1,h2,h3").run();
        for pair in ["h1 - h2", "h1 - h3", "h2 - h3"] {
            says(&text, &format!("^  {pair} +udp +intact .* us .* MB/s .*not verbs: "));
        }
        says(&text, "^  within h3 +shm +intact ");
        check(text, "On every host\n  Tramline *Linux *\nOn h2\n  udp: *What to change\n*");
    });
    let group = group.hosts(2).load(Load::Idle).env("TRAMLINE_PEER_TIMEOUT", 10);
    for (name, rule, advice) in [
        ("a firewall", "meta l4proto udp drop", "TRAMLINE_PORTS"),
        ("a smaller MTU on the way", "meta l4proto udp meta length > 1000 drop", "same MTU"),
    ] {
        group.case(name, move || {
            filter("h2", &[rule]);
            info("h1,h2")
                .expect(1, format!("*h1 - h2 * FAILED*within h? *intact*What to change*h1 - h2: *{advice}*"));
        });
    }
    let job = info("h1,h2").env("TRAMLINE_PROVIDER", "verbs");
    group.expect(
        "a job that cannot start",
        1,
        "*verbs: unusable*Messages*asks for verbs*did not finish*",
        job,
    );
    group.expect("a wrong option", 2, "*could not start*--nope*", cmd("tramline info --nope"));
}
