//! A job that does not communicate wakes no thread more than a few times a second, and still makes progress.

use tramline_tests::*;

fn main() -> std::process::ExitCode {
    tramline_tests::main("idle", |group| {
        let group =
            group.program("tests/idle/idle.c", "mpicc").env("TRAMLINE_INTERFACE", "lo").load(Load::Light);
        for provider in ["shm", "udp"] {
            for pastime in ["computing", "polling", "waiting"] {
                group.provider(provider).case(format!("{provider}::{pastime}"), move || {
                    println!("{}", run(format!("mpiexec --timeout 50 -n 2 ./idle {pastime}")));
                });
            }
        }
    })
}
