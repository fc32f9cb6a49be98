//! What collectives send between hosts, for several placements, beside the least that any algorithm could.
//!
//! `benches/scale` runs this at any size.

use tramline_bootstrap::HostMap;
use tramline_datatype::Element;
use tramline_runtime::Runtime;
use tramline_runtime::coll::{Blocks, Operands};
use tramline_sim::ideal;

use crate::buf;
use crate::collectives::perform;
use crate::large::{meet, ordered_sum, setting, start, sum_of, term};

/// The words of a long vector.
const LONG: usize = 8 << 10;
/// The collective, and its words a rank. `perform` sums integers.
const CASES: [(&str, usize); 13] = [
    ("barrier", 0),
    ("float allreduce", 1),
    ("float allreduce", LONG),
    ("allreduce", 1),
    ("allreduce", LONG),
    ("reduce", 1),
    ("scan", 1),
    ("bcast", 1),
    ("bcast", LONG),
    ("gather", 1),
    ("scatter", 1),
    ("allgather", 1),
    ("alltoall", 1),
];

fn sum_floats(runtime: &Runtime, words: usize, sum: f64) {
    let mut vector = vec![term(runtime.rank() as usize); words];
    let operands = Operands { send: None, recv: buf(&mut vector), op: sum_of(Element::F64) };
    unsafe { runtime.world().allreduce(operands) }.unwrap();
    assert!(vector.iter().all(|&value| value == sum));
}

/// The fewest bytes that can cross the busiest link one way, if values may combine in any order (Chan, Heimlich,
/// Purkayastha and van de Geijn, 2007).
fn least_bytes(name: &str, block: u64, counts: &[u64]) -> u64 {
    let (hosts, ranks) = (counts.len() as u64, counts.iter().sum::<u64>());
    match name {
        "allreduce" | "float allreduce" => 2 * block * (hosts - 1) / hosts,
        "gather" | "scatter" => block * (ranks - counts[0]),
        "allgather" => block * (ranks - counts.iter().min().unwrap()),
        "alltoall" => block * counts.iter().map(|count| count * (ranks - count)).max().unwrap(),
        _ => block,
    }
}

fn measure(title: &'static str, host_of: Vec<u32>) {
    let (map, sum) = (HostMap::from_hosts(&host_of).unwrap(), ordered_sum(0, host_of.len()));
    let counts: Vec<_> = (0..map.host_count()).map(|host| map.ranks_on(host).count() as u64).collect();
    let least_rounds = u64::from(map.host_count().next_power_of_two().ilog2());
    println!("\n{} ranks on {} hosts, {title}", map.size(), map.host_count());
    println!("{:16} bytes  rounds  between hosts  least  busiest link's bytes       least", "");
    ideal::run(&host_of, move |rank, provider| {
        let runtime = start(rank, provider, &map);
        for (name, words) in CASES {
            match name {
                "float allreduce" => sum_floats(&runtime, words, sum),
                _ => perform(&runtime, name, words, 0),
            }
            let ideal::Cost { network_rounds, local_rounds, link_bytes } = meet(&runtime);
            if rank == 0 {
                let (bytes, rounds) = (8 * words as u64, network_rounds + local_rounds);
                let least = least_bytes(name, bytes, &counts);
                println!(
                    "{name:16} {bytes:5} {rounds:7} {network_rounds:14} {least_rounds:6} {link_bytes:21} {least:11}"
                );
                assert!(link_bytes >= least.max(1), "the bytes were not counted");
                if words < LONG && ["barrier", "float allreduce", "allreduce", "bcast"].contains(&name) {
                    assert!(network_rounds <= least_rounds + u64::from(!counts.len().is_power_of_two()));
                }
            }
        }
        runtime.finalize().unwrap();
    });
}

/// Blocks that are bare, in records or apart, from trees that start anywhere.
#[test]
fn gathers_and_scatters_among_many_are_right_for_any_root_placement_and_size() {
    let placements: [fn(u32) -> u32; 3] = [|rank| rank / 7, |rank| rank % 9, |rank| rank];
    for host_of in placements.map(|place| (0..150).map(place).collect::<Vec<_>>()) {
        let map = HostMap::from_hosts(&host_of).unwrap();
        ideal::run(&host_of, move |rank, provider| {
            let runtime = start(rank, provider, &map);
            for (words, root) in [(1, 3), (40, 0), (128, 149), (129, 80)] {
                ["gather", "scatter"].into_iter().for_each(|name| perform(&runtime, name, words, root));
            }
            let words =
                |rank: u32| vec![u64::from(rank); if rank == 100 { 200 } else { 50 + rank as usize % 2 }];
            let mut all: Vec<_> =
                (0..if rank == 5 { 150 } else { 0 }).map(|rank| vec![0; words(rank).len()]).collect();
            let blocks = Blocks::listed(all.iter_mut().map(|block| buf(block)));
            unsafe { runtime.world().gather(Some(buf(&mut words(rank))), blocks, 5) }.unwrap();
            assert!((0..).zip(all).all(|(rank, block)| block == words(rank)));
            meet(&runtime);
        });
    }
}

#[test]
fn collectives_cross_the_network_as_seldom_as_they_can() {
    let (hosts, each) = (setting("SCALE_HOSTS", 8), setting("SCALE_PER_HOST", 12));
    assert!(hosts > 1 && each > 2, "there must be 2 hosts or more, of 3 ranks or more");
    measure("in blocks", (0..hosts * each).map(|rank| rank / each).collect());
    let uneven = |host| std::iter::repeat_n(host, (each - 1 + host % 3) as usize);
    measure("in blocks of uneven sizes", (0..hosts).flat_map(uneven).collect());
    measure("dealt round-robin", (0..hosts * each).map(|rank| rank % hosts).collect());
}
