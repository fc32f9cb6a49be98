//! What the two Rust programs share. race.c does the same.

pub const WINDOW: usize = 64;
pub const WORDS: usize = 1 << 17;

/// Prints the median time of one of the `operations` that `batch` does. It gets the batch's number, from 1.
pub fn measure(rank: usize, name: &str, operations: usize, mut batch: impl FnMut(u64)) {
    let time = |number| {
        let start = std::time::Instant::now();
        batch(number);
        start.elapsed()
    };
    let mut times: Vec<_> = (1..=31).map(time).collect();
    times.sort();
    if rank == 0 {
        println!("{name} {:.2}", times[15].as_nanos() as f64 / operations as f64);
    }
}
