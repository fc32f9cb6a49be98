//! Ranks that disagree on a collective get an error that names both sides.

use tramline_tests::*;

/// Each scene of `mismatch.c`, its class, and the two sides.
const SCENES: [(&str, &str, [&str; 2]); 10] = [
    ("both-roots", "ROOT", ["MPI_Bcast with root 0", "MPI_Bcast with root LAST"]),
    ("both-roots-large", "ROOT", ["MPI_Bcast with root 0", "MPI_Bcast with root LAST"]),
    ("freed", "ROOT", ["MPI_Bcast with root 0", "MPI_Bcast with root LAST"]),
    ("long-ago", "ROOT", ["MPI_Bcast with root 0", "MPI_Bcast with root LAST"]),
    ("no-root", "ROOT", ["MPI_Bcast with root 0", "MPI_Bcast with root LAST"]),
    ("reduce-root", "ROOT", ["MPI_Reduce with root 0", "MPI_Reduce with root LAST"]),
    ("barrier", "NOT_SAME", ["MPI_Barrier", "MPI_Bcast with root LAST"]),
    ("same-size", "NOT_SAME", ["MPI_Alltoall", "MPI_Allgather"]),
    ("operation", "OP", ["MPI_MAX", "MPI_SUM"]),
    ("two-groups", "OP", ["MPI_MAX", "MPI_SUM"]),
];

pub fn cases(group: &Group) {
    // After twelve barriers, collectives within a node use shared memory.
    let setups = [("shm", 2, "blocking 12"), ("udp", 5, "blocking 0"), ("shm", 3, "OTHER 0")];
    for (turn, (scene, class, sides)) in SCENES.into_iter().enumerate() {
        for (provider, ranks, form) in setups {
            let form = form.replace("OTHER", ["waited", "polled", "persistent"][turn % 3]);
            let job = format!("mpiexec -n {ranks} ./mismatch {scene} {form}");
            group.named(provider).provider(provider).case(format!("{scene} {form}"), move || {
                let said = shell(format!("! {job} 2>&1")).run();
                let sides = sides.map(|side| side.replace("LAST", &(ranks - 1).to_string()));
                let names_both =
                    |line: &str| line.contains("disagree") && sides.iter().all(|side| line.contains(side));
                assert!(said.lines().any(names_both) && said.contains(&format!("MPI_ERR_{class}")), "{said}");
            });
        }
    }
    group.expect("an error that is returned", 0, "", cmd("mpiexec -n 4 ./mismatch returned blocking 0"));
    group.expect("a rank that is only late", 0, "", cmd("mpiexec -n 4 ./mismatch late waited 0"));
}
