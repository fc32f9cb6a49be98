//! The API as a user's tests would call it.

mod collectives;
mod communicators;
mod files;
mod forks;
mod futures;
mod launching;
mod messages;
mod spawning;
mod unwinding;
mod values;
mod windows;

use std::time::Duration;

use tramline::{Builder, Comm, Provider, RankResult};

/// Long enough to wait for its receive on every provider.
const LARGE: usize = 1 << 20;

fn job() -> Builder {
    Builder::new().timeout(Duration::from_secs(120))
}

/// Runs `body` over shared memory, and over a network. Under `mpiexec`, runs it in that one job.
fn everywhere(ranks: usize, body: fn(Comm) -> RankResult) {
    if std::env::var_os("PMI_FD").is_some() {
        return job().launch(ranks, body).unwrap();
    }
    for provider in [Provider::Shm, Provider::Udp] {
        let ended = job().providers(&[provider]).interface("lo").launch(ranks, body);
        ended.unwrap_or_else(|error| panic!("{ranks} ranks on {provider:?}: {error}"));
    }
}

fn pattern(len: usize, seed: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed as u64).fill(&mut bytes);
    bytes
}
