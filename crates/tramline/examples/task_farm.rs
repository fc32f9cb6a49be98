//! Rank 0 hands out ranges in which to count primes. It runs one tokio task for each worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tramline::{Comm, RankResult};

const LIMIT: u64 = 1_000_000;
const STEP: u64 = 10_000;

/// Keeps one worker busy until no range is left, and gives the sum of its answers.
async fn feed(world: Comm, worker: usize, next: Arc<AtomicU64>) -> tramline::Result<u64> {
    let mut primes = 0;
    while let start @ ..LIMIT = next.fetch_add(STEP, Ordering::Relaxed) {
        world.start_send(vec![start, start + STEP], worker, 0)?.await?;
        primes += world.start_recv(vec![0u64], worker, 0)?.await?.0[0];
    }
    // An empty message sends it home.
    world.start_send(Vec::<u64>::new(), worker, 0)?.await?;
    Ok(primes)
}

async fn farm(world: Comm) -> RankResult {
    let (next, mut primes) = (Arc::new(AtomicU64::new(0)), 0);
    let tasks: Vec<_> =
        (1..world.size()).map(|worker| tokio::spawn(feed(world.clone(), worker, next.clone()))).collect();
    for task in tasks {
        primes += tokio::time::timeout(Duration::from_secs(120), task).await???;
    }
    assert_eq!(primes, 78_498);
    println!(
        "{} workers found {primes} primes below {LIMIT}; checked against the known count",
        world.size() - 1
    );
    Ok(())
}

fn work(world: Comm) -> RankResult {
    let is_prime = |&number: &u64| number > 1 && (2..=number.isqrt()).all(|factor| number % factor != 0);
    while let [start, end] = world.recv_vec::<u64>(0, 0)?.0[..] {
        world.send(&[(start..end).filter(is_prime).count() as u64], 0, 0)?;
    }
    Ok(())
}

fn main() -> tramline::Result<()> {
    tramline::launch(4, |world| match world.rank() {
        0 if world.size() == 1 => Err("the farm needs at least 2 ranks".into()),
        0 => tokio::runtime::Runtime::new()?.block_on(farm(world)),
        _ => work(world),
    })
}
