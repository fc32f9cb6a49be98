//! With --keep-going, the other ranks outlive one that dies.

use crate::deaths::WAYS;
use tramline_tests::hosts::RSH;
use tramline_tests::*;

pub fn cases(group: &Group) {
    let group = group.env("TRAMLINE_PEER_TIMEOUT", 1000);
    let keep_going = |arguments: &str| cmd(format!("mpiexec --keep-going {arguments}"));
    let on = |provider| (group.named(provider).provider(provider), "head", "-n 4".to_string());
    let apart = |name, hosts| (group.named(name).hosts(2), "h2", format!("--rsh {RSH} -hosts {hosts}"));
    let setups = [
        on("shm"),
        on("udp"),
        on("ofi"),
        (group.named("shm without single copy").env("TRAMLINE_SINGLE_COPY", 0), "head", "-n 4".into()),
        apart("shm and udp between hosts", "h1:2,h2:2"),
        apart("alone on its host", "h1:2,h2,head"),
    ];
    for (turn, (group, host, placement)) in setups.into_iter().enumerate() {
        // Each setup starts with the next way, so that together they cover every pair.
        let moments = ["receive", "rendezvous", "collective", "lock", "shared-lock"];
        for (moment, (way, status, message)) in moments.iter().zip(WAYS.iter().cycle().skip(turn)) {
            let message = format!("tramline: rank 2 on {host} {message}");
            let said =
                format!("{message}; the job goes on without it\nsurvived\nsurvived\nsurvived\n{message}");
            let job = keep_going(&format!("{placement} ./survive {way} {moment}"));
            group.expect(format!("{way} in a {moment}"), status, said, job);
        }
    }

    let said = "*survived\nsurvived\nsurvived\ntramline: rank 2 on head exited with status 137";
    group.expect("under a wrapper", 137, said, keep_going("-n 4 sh -c './survive kill receive; exit $?'"));
    let said = "tramline: rank 2 on head aborted with code 6: MPI_Abort was called";
    group.expect(
        "MPI_Abort on a wider communicator ends the job",
        6,
        said,
        keep_going("-n 4 ./survive world receive"),
    );
    let killed = "tramline: rank 2 on head was killed by SIGKILL";
    let said = format!("{killed}; the job goes on without it\n{killed}");
    group.expect(
        "a fatal error in a survivor ends the job",
        137,
        said,
        keep_going("-n 4 ./survive kill fatally"),
    );
    let exited = "tramline: rank 0 on head exited with status 7";
    let job = keep_going("-n 1 sh -c 'exit 7' : -n 3 ./survive kill receive");
    group.expect("a death before MPI_Init ends the job", 7, exited, job);
    let job = keep_going("-n 1 sh -c 'exit 7' : -n 1 sh -c 'sleep 0.5; echo later'");
    group.expect("programs without MPI go on too", 7, format!("later\n{exited}"), job);
}
