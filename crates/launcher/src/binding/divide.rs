//! The default binding: a host's ranks share out its processors.

use tramline_topology::{Level, MAX_PROCESSORS, Topology};

use super::{Share, first_cores, pools};

/// The processors of one core, or of one hardware thread.
type Unit = Vec<usize>;

/// Cuts `items` into `count` runs whose lengths differ by one at most.
fn runs<T>(items: &[T], count: usize) -> impl Iterator<Item = &[T]> {
    (0..count).map(move |run| &items[run * items.len() / count..(run + 1) * items.len() / count])
}

/// Whole cores for each rank, which cross no boundary of `levels` unless there are fewer ranks than objects.
fn by_objects(host: &Topology, cores: &[Unit], levels: &[Level], ranks: usize) -> Vec<Vec<usize>> {
    if let [level, finer @ ..] = levels {
        let objects: Vec<_> =
            cores.chunk_by(|a, b| host.owner(*level, a[0]) == host.owner(*level, b[0])).collect();
        if ranks >= objects.len() {
            // Each rank goes where it leaves the most cores for each, as in D'Hondt's method.
            let mut counts = vec![0; objects.len()];
            for _ in 0..ranks {
                let room = |at: &usize| objects[*at].len() * MAX_PROCESSORS / (counts[*at] + 1);
                let roomiest = (0..objects.len()).rev().max_by_key(room).unwrap_or_default();
                counts[roomiest] += 1;
            }
            let parts = objects.into_iter().zip(counts);
            return parts.flat_map(|(object, count)| by_objects(host, object, finer, count)).collect();
        }
    }
    runs(cores, ranks).map(<[_]>::concat).collect()
}

/// For more ranks than cores: as few cores as possible are split.
fn by_threads(cores: &[Unit], ranks: usize) -> Vec<Vec<usize>> {
    let mut ranks_on = vec![0; cores.len()];
    let threads =
        (0..MAX_PROCESSORS).flat_map(|depth| (0..cores.len()).filter(move |&core| depth < cores[core].len()));
    threads.take(ranks).for_each(|core| ranks_on[core] += 1);
    cores.iter().zip(ranks_on).flat_map(|(core, ranks_on)| runs(core, ranks_on).map(<[_]>::to_vec)).collect()
}

/// Runs of units whose lengths follow the ranks' numbers of threads.
fn in_proportion(units: &[Unit], threads: &[usize]) -> Vec<Vec<usize>> {
    let (total, mut sum) = (threads.iter().sum::<usize>(), 0);
    let run = |count: &usize| {
        let start = sum * units.len() / total;
        sum += count;
        units[start..sum * units.len() / total].concat()
    };
    threads.iter().map(run).collect()
}

/// Each thread gets a core if there are enough, and else a hardware thread. There must be enough of those.
pub fn plan(usable: &Topology, threads: &[usize], load: &dyn Fn(usize) -> usize) -> Vec<Share> {
    let total = threads.iter().sum();
    let (unit, pool) = match pools(usable, load).find(|pool| pool.objects(Level::Core).len() >= total) {
        Some(pool) => (Level::Core, pool),
        None => (Level::Thread, usable.clone()),
    };
    let cores = pool.objects(Level::Core);
    let mut shares = match threads.len() {
        ranks if ranks > cores.len() => by_threads(&cores, ranks),
        ranks => by_objects(&pool, &cores, &[Level::Socket, Level::Numa, Level::L3], ranks),
    };
    let units_in =
        |share: &[usize]| share.chunk_by(|&a, &b| pool.owner(unit, a) == pool.owner(unit, b)).count();
    if shares.iter().zip(threads).any(|(share, &threads)| units_in(share) < threads) {
        shares = in_proportion(&pool.objects(unit), threads);
    }
    let share = |(processors, &threads): (Vec<usize>, &usize)| Share {
        busy: first_cores(&pool, &processors, threads),
        processors,
    };
    shares.into_iter().zip(threads).map(share).collect()
}

#[test]
fn a_core_is_split_only_when_there_are_too_few() {
    let host = Topology::from_lscpu("# CPU,Core\n0,0\n1,1\n2,2\n3,3\n4,0\n5,1\n6,2").unwrap();
    let divided = |ranks| {
        plan(&host, &vec![1; ranks], &|_| 0).into_iter().map(|share| share.processors).collect::<Vec<_>>()
    };
    assert_eq!(divided(2), [&[0, 4, 1, 5][..], &[2, 6, 3]]);
    assert_eq!(divided(3), [&[0, 4][..], &[1, 5], &[2, 6, 3]]);
    assert_eq!(divided(4), host.objects(Level::Core));
    assert_eq!(divided(5), [&[0][..], &[4], &[1, 5], &[2, 6], &[3]]);
    assert_eq!(divided(7), [[0], [4], [1], [5], [2], [6], [3]]);
}
