//! Sorts numbers across ranks: samples choose the splitters, and one all-to-all moves each number to its rank.

use tramline::{Comm, RankResult, Sum};

const EACH: usize = 100_000;

fn numbers(rank: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(rank as u64);
    (0..EACH).map(|_| random.u64(..)).collect()
}

fn sort(world: &Comm, mut mine: Vec<u64>) -> tramline::Result<Vec<u64>> {
    let ranks = world.size();
    mine.sort_unstable();
    let samples: Vec<u64> = (0..ranks).map(|index| mine[index * mine.len() / ranks]).collect();
    let mut all = vec![0; ranks * ranks];
    world.all_gather(&samples, &mut all)?;
    all.sort_unstable();

    let cuts = (1..ranks).map(|rank| mine.partition_point(|&number| number < all[rank * ranks + ranks / 2]));
    let bounds: Vec<usize> = [0].into_iter().chain(cuts).chain([mine.len()]).collect();
    let parts: Vec<&[u64]> = bounds.windows(2).map(|pair| &mine[pair[0]..pair[1]]).collect();
    let mut sorted = world.all_to_all_varied(&parts)?.concat();
    sorted.sort();
    Ok(sorted)
}

fn rank(world: Comm) -> RankResult {
    let sorted = sort(&world, numbers(world.rank()))?;
    let mut end = [sorted.len()];
    world.scan(&mut end, Sum)?;

    let mut expected: Vec<u64> = (0..world.size()).flat_map(numbers).collect();
    expected.sort_unstable();
    assert!(sorted == expected[end[0] - sorted.len()..end[0]]);
    if world.rank() == world.size() - 1 {
        assert_eq!(end, [expected.len()]);
        println!("{} numbers sorted on {} ranks; checked against one process", end[0], world.size());
    }
    Ok(())
}

fn main() -> tramline::Result<()> {
    tramline::launch(4, rank)
}
