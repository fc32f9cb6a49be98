//! Ranks with different versions, providers or settings agree, or refuse to start and name the difference.

use std::collections::BTreeSet;
use tramline_tests::hosts::RSH;
use tramline_tests::*;

const WORK: &str = "./work 2048 1";
const REFUSAL: &str = "tramline: rank ? on @(head|h?) aborted with code 16: MPI_Init: ";

#[derive(Clone, Copy)]
enum Outcome {
    Agree,
    Refuse,
}
use Outcome::{Agree, Refuse};

/// The setting, rank 0's value, the other ranks', what comes of it, and the providers that it concerns.
const SETTINGS: &[(&str, &str, &str, Outcome, &str)] = &[
    ("PROVIDER", "shm", "udp", Refuse, "auto"),
    ("PROVIDER", "udp,ofi", "ofi,udp", Refuse, "auto"),
    ("EAGER_LIMIT", "1K", "2K", Refuse, "shm udp ofi"),
    ("EAGER_LIMIT", "1K", "1024", Agree, "shm"),
    ("SINGLE_COPY", "0", "1", Agree, "shm"),
    ("SINGLE_COPY", "1", "0", Agree, "shm"),
    ("PEER_TIMEOUT", "30", "1000", Agree, "udp ofi"),
    ("INTERFACE", "lo", "127.0.0.0/8", Agree, "udp ofi"),
    ("PORTS", "auto", "20000-29999", Agree, "udp"),
    ("DEADLOCK", "ignore", "end", Agree, "shm"),
    ("FAN_OUT", "1", "2", Agree, "shm"),
    ("PROFILE", "none", "auto", Agree, "shm"),
    ("LOG", "off", "warn", Agree, "shm"),
    ("STATS", "1", "0", Agree, "shm"),
    ("CC", "a", "b", Agree, "shm"),
    ("CXX", "a", "b", Agree, "shm"),
    ("FC", "a", "b", Agree, "shm"),
];

/// A rank of a later release: its address starts with the version, and goes on in a way that this one cannot read.
const LATER_RANK: &str = r#"
ask() { echo "cmd=$*" >&"$PMI_FD" && read -r reply <&"$PMI_FD"; }
ask init pmi_version=1 pmi_subversion=1
ask get_my_kvsname
name=${reply##*kvsname=}
ask put "kvsname=${name%% *}" "key=tramline-1-$PMI_RANK-0" "value=$(printf '\x0699.0.0\xff' | od -An -tx1 | tr -d ' \n')."
ask barrier_in
exec sleep 100
"#;

pub fn cases(group: &Group) {
    for &(name, first, others, outcome, providers) in SETTINGS {
        let variable = format!("TRAMLINE_{name}");
        let job =
            cmd(format!("mpiexec -env {variable} {first} {WORK} : -n 2 -env {variable} {others} {WORK}"));
        let (status, said) = match outcome {
            Agree if name == "STATS" => (0, "*3 ranks are right*".into()),
            Agree => (0, "3 ranks are right".into()),
            Refuse => {
                (16, format!("{REFUSAL}{variable} is {REST} on rank 0 (head) but {REST} on rank 1{REST}"))
            }
        };
        for provider in providers.split(' ') {
            let group = group.named(provider).provider(provider);
            group.expect(format!("{name} is {first} and {others}"), status, &said, job.clone());
        }
    }
    group.case("every setting has a case", || {
        let mut settings = capture(&run("tramline info"), "^ *TRAMLINE_([A-Z_]+)=");
        settings.sort();
        let tested: BTreeSet<_> = SETTINGS.iter().map(|setting| setting.0).collect();
        check(Vec::from_iter(tested).join(" "), settings.join(" "));
    });

    let apart = |provider, name, said: &str, variable, [first, second]: [&str; 2]| {
        let job = cmd(format!(
            "mpiexec --rsh {RSH} -host h1 -env {variable} {first} {WORK} : -host h2 -env {variable} {second} {WORK}"
        ));
        group.hosts(2).named(provider).provider(provider).expect(name, 16, format!("{REFUSAL}{said}"), job);
    };
    for provider in ["udp", "ofi"] {
        let said = format!("no provider reaches rank {REST}TRAMLINE_INTERFACE{REST}");
        apart(provider, "interfaces that do not meet", &said, "TRAMLINE_INTERFACE", ["lo", "eth0"]);
        apart(provider, "IPv4 and IPv6", &said, "TRAMLINE_INTERFACE", ["10.77.0.0/24", "fd77::/64"]);
    }
    let said = format!("{REST}libfabric uses ???;ofi_rx? here and ???;ofi_rx? there{REST}");
    apart("ofi", "two providers of libfabric", &said, "FI_PROVIDER", ["tcp;ofi_rxm", "udp;ofi_rxd"]);

    group.case("another version", || {
        write("later", LATER_RANK);
        let version = capture(&run("tramline --version"), " (.*)").concat();
        let said = format!("{REFUSAL}Tramline's version is {version} on rank 0 but 99.0.0 on rank 1{REST}");
        cmd(format!("mpiexec {WORK} : bash later")).expect(16, said);
    });
}
