//! Messages, small puts and a gather on several ranks, checked and timed: `cargo run --release --example tour [RANKS]`.

use std::time::Instant;

use tramline::{Comm, RankResult, Window};

const MIB: usize = 1 << 20;

fn main() -> RankResult {
    let ranks =
        std::env::args().nth(1).map_or(Ok(4), |word| word.parse()).map_err(|_| "usage: tour [RANKS]")?;
    Ok(tramline::launch(ranks, |world| {
        if world.size() < 2 {
            return Err("the tour needs at least 2 ranks".into());
        }
        ping_pong(&world)?;
        small_puts(&world)?;
        gather(&world)
    })?)
}

/// Ranks 0 and 1 pass a counter back and forth, and each adds one.
fn ping_pong(world: &Comm) -> RankResult {
    const TRIPS: u64 = 5_000;
    world.barrier()?;
    let (start, mut counter) = (Instant::now(), [0u64]);
    if world.rank() == 0 {
        for _ in 0..TRIPS {
            world.send(&[counter[0] + 1], 1, 0)?;
            world.recv(&mut counter, 1, 0)?;
        }
        let each = start.elapsed() / (2 * TRIPS as u32);
        assert_eq!(counter, [2 * TRIPS]);
        println!("messages: {} of 8 bytes between two ranks, {each:.2?} each", 2 * TRIPS);
    } else if world.rank() == 1 {
        for _ in 0..TRIPS {
            world.recv(&mut counter, 0, 0)?;
            world.send(&[counter[0] + 1], 0, 0)?;
        }
    }
    Ok(())
}

/// Rank 0 fills 1 MiB of rank 1's memory, 16 bytes at a time.
fn small_puts(world: &Comm) -> RankResult {
    let words: Vec<u64> = (1..=MIB as u64 / 8).collect();
    let mut window = Window::<u64>::new(world, words.len())?;
    let epoch = window.fence()?;
    let start = Instant::now();
    if world.rank() == 0 {
        for (index, pair) in words.chunks_exact(2).enumerate() {
            epoch.put(pair, 1, 2 * index)?;
        }
    }
    epoch.close()?;
    let time = start.elapsed();
    assert!(world.rank() != 1 || *window.local()? == *words);
    world.barrier()?;
    if world.rank() == 0 {
        println!("puts:     1 MiB in {} puts of 16 bytes, {time:.2?}", MIB / 16);
    }
    Ok(())
}

/// Rank 0 collects 1 MiB from each rank.
fn gather(world: &Comm) -> RankResult {
    let part = vec![world.rank() as u32 + 1; MIB / 4];
    let mut all = vec![0; if world.rank() == 0 { part.len() * world.size() } else { 0 }];
    world.barrier()?;
    let start = Instant::now();
    world.gather(&part, &mut all, 0)?;
    let time = start.elapsed();
    if world.rank() == 0 {
        assert!(all.iter().enumerate().all(|(index, &item)| item as usize == index / part.len() + 1));
        println!("gather:   1 MiB from each of {} ranks, {time:.2?}", world.size());
        println!("every result was checked");
    }
    Ok(())
}
