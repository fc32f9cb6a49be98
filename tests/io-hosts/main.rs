//! MPI-IO from ranks on several hosts that share a file system. Rank 0, which holds the shared pointer, has
//! both a neighbour on its host and peers beyond it.

use tramline_tests::Suite;
use tramline_tests::hosts::RSH;

fn main() -> std::process::ExitCode {
    let launcher = &format!("mpiexec --rsh {RSH} -hosts h1:2,h2:2,h3");
    let suite = Suite { programs: "io io-errors", ranks: &[3, 5], launcher, ..Suite::default() };
    tramline_tests::main("io_hosts", |group| suite.add_to(&group.hosts(3)))
}
