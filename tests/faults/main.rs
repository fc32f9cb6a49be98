//! Deaths, crashes, deadlocks, containers, ranks that differ, neighbours on the host, last words and stopped ranks:
//! over shm, udp and ofi.

mod checkers;
mod container;
mod crashes;
mod deadlocks;
mod deaths;
mod differences;
mod info;
mod mismatches;
mod neighbours;
mod output;
mod recovery;
mod status;
mod stops;
mod survivors;

use tramline_tests::{Group, Load};

const PROVIDERS: [&str; 3] = ["shm", "udp", "ofi"];

fn main() -> std::process::ExitCode {
    tramline_tests::main("faults", |group| {
        let group = group.hosts(0).load(Load::Light).packages("libfabric1").env("FI_PROVIDER", "tcp;ofi_rxm");
        let part = |name, programs: &[&str]| {
            let add = |group: Group, name| group.program(format!("tests/faults/{name}.c"), "mpicc -O1");
            programs.iter().fold(group.named(name), add)
        };
        stops::cases(&part("stops", &["stopper"]));
        output::cases(&part("output", &["talker"]));
        container::cases(&part("container", &["work", "refused", "deny"]));
        let stuck = part("deadlocks", &["stuck"]).program("tests/faults/blocked.c", "mpicc -O1 -g -pthread");
        deadlocks::cases(&stuck);
        status::cases(
            &part("status", &["stranger"]).program("tests/faults/blocked.c", "mpicc -O1 -g -pthread"),
        );
        checkers::cases(&part("checkers", &[]));
        info::cases(&part("info", &[]));
        crashes::cases(&part("crashes", &[]).program("tests/faults/crash.c", "mpicc -O0 -g"));
        neighbours::cases(&part("neighbours", &["work"]));
        deaths::cases(&part("deaths", &["death", "work"]));
        survivors::cases(&part("survivors", &["survive"]));
        recovery::cases(&part("recovery", &["ulfm"]).program("bindings/c/examples/heat.c", "mpicc -O1"));
        mismatches::cases(&part("mismatches", &["mismatch"]));
        differences::cases(&part("differences", &["work"]));
    })
}
