//! The MPI programs in this folder, over shared memory and UDP.

use tramline_tests::Suite;

fn main() -> std::process::ExitCode {
    let setups = &[
        ("shm", "TRAMLINE_PROVIDER=shm"),
        ("udp", "TRAMLINE_PROVIDER=udp"),
        ("shm_rendezvous", "TRAMLINE_PROVIDER=shm TRAMLINE_EAGER_LIMIT=16"),
        ("udp_rendezvous", "TRAMLINE_PROVIDER=udp TRAMLINE_EAGER_LIMIT=16"),
        ("shm_two_copies", "TRAMLINE_PROVIDER=shm TRAMLINE_SINGLE_COPY=0"),
    ];
    let scale = std::env::var("TEST_SCALE").ok().map(|scale| scale.parse().unwrap());
    tramline_tests::main("c_suite", |group| Suite { setups, scale, ..Suite::default() }.add_to(group))
}
