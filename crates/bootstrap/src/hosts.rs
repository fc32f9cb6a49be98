//! Which ranks the launcher has put on which host.

use std::fmt;

use serde::{Deserialize, Serialize};

/// `hosts` hosts from `first_host` on, each with the next `each` ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Block {
    first_rank: u64,
    first_host: u64,
    hosts: u64,
    each: u64,
}

/// The host of each rank, in the compact form of MPICH's `PMI_process_mapping`: a list of blocks, which repeats
/// until every rank has a host. Hosts are numbered in the order of their first ranks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostMap {
    size: u32,
    blocks: Vec<Block>,
    /// How many ranks one pass over the blocks places.
    period: u64,
}

impl HostMap {
    /// The map of `size` ranks that are all on one host.
    pub fn single(size: u32) -> HostMap {
        HostMap::from_blocks(size, [[0, 1, size.max(1)]]).expect("the block is valid")
    }

    /// The map of `size` ranks that each have a host of their own.
    pub fn separate(size: u32) -> HostMap {
        HostMap::from_blocks(size, [[0, size.max(1), 1]]).expect("the block is valid")
    }

    /// The map for the host of each rank, if the hosts are numbered in the order of their first ranks.
    pub fn from_hosts(hosts: &[u32]) -> Option<HostMap> {
        let repeats = |&at: &usize| hosts[at - 1] != hosts[0] && hosts.starts_with(&hosts[at..]);
        let period = (1..hosts.len()).find(repeats).unwrap_or(hosts.len());
        let mut blocks: Vec<[u32; 3]> = Vec::new();
        for run in hosts[..period].chunk_by(|a, b| a == b) {
            match blocks.last_mut() {
                Some([first, count, each]) if *first + *count == run[0] && *each as usize == run.len() => {
                    *count += 1
                }
                _ => blocks.push([run[0], 1, run.len() as u32]),
            }
        }
        HostMap::from_blocks(hosts.len() as u32, blocks)
    }

    /// Reads a value of `PMI_process_mapping`, such as `(vector,(0,2,4))` for two hosts of four ranks.
    pub fn parse(text: &str, size: u32) -> Option<HostMap> {
        let block = |text: &str| {
            let numbers: Vec<u32> =
                text.split(',').map(|number| number.parse().ok()).collect::<Option<_>>()?;
            numbers.try_into().ok()
        };
        let blocks = text.strip_prefix("(vector,(")?.strip_suffix("))")?.split("),(").map(block);
        HostMap::from_blocks(size, blocks.collect::<Option<Vec<_>>>()?)
    }

    fn from_blocks(size: u32, triples: impl IntoIterator<Item = [u32; 3]>) -> Option<HostMap> {
        let (mut map, mut hosts_seen) = (HostMap { size, blocks: Vec::new(), period: 0 }, 0);
        for [first_host, hosts, each] in triples.into_iter().map(|triple| triple.map(u64::from)) {
            if first_host > hosts_seen || hosts * each == 0 {
                return None;
            }
            map.blocks.push(Block { first_rank: map.period, first_host, hosts, each });
            hosts_seen = hosts_seen.max(first_host + hosts);
            map.period += hosts * each;
            if map.period >= size.into() {
                break;
            }
        }
        (map.period > 0).then_some(map)
    }

    /// How many ranks there are.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Each block's first host, its count of hosts, and how many ranks each of them gets.
    pub fn blocks(&self) -> impl Iterator<Item = [usize; 3]> {
        self.blocks
            .iter()
            .map(|block| [block.first_host, block.hosts, block.each].map(|number| number as usize))
    }

    /// How many hosts have ranks.
    pub fn host_count(&self) -> u32 {
        let end = |block: &Block| {
            let filled = (u64::from(self.size) - block.first_rank).div_ceil(block.each);
            block.first_host + filled.min(block.hosts)
        };
        self.blocks.iter().map(end).max().unwrap_or(0) as u32
    }

    /// The host of a rank.
    pub fn host_of(&self, rank: u32) -> u32 {
        let place = u64::from(rank) % self.period;
        let block = self.blocks[self.blocks.partition_point(|block| block.first_rank <= place) - 1];
        (block.first_host + (place - block.first_rank) / block.each) as u32
    }

    /// The ranks of a host, ascending.
    pub fn ranks_on(&self, host: u32) -> impl Iterator<Item = u32> {
        let size = u64::from(self.size);
        let pass = move |start: u64| {
            self.blocks.iter().filter_map(move |block| {
                let index =
                    u64::from(host).checked_sub(block.first_host).filter(|&index| index < block.hosts)?;
                let first = start + block.first_rank + index * block.each;
                Some(first..size.min(first + block.each))
            })
        };
        (0..size).step_by(self.period as usize).flat_map(pass).flatten().map(|rank| rank as u32)
    }
}

/// As a value of `PMI_process_mapping`.
impl fmt::Display for HostMap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("(vector")?;
        for Block { first_host, hosts, each, .. } in &self.blocks {
            write!(f, ",({first_host},{hosts},{each})")?;
        }
        f.write_str(")")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_places(text: &str, hosts: &[u32]) {
        let map = HostMap::parse(text, hosts.len() as u32).unwrap();
        let ranks = || 0..hosts.len() as u32;
        assert_eq!(ranks().map(|rank| map.host_of(rank)).collect::<Vec<_>>(), hosts);
        assert_eq!(map.host_count(), hosts.iter().max().unwrap() + 1);
        for host in 0..map.host_count() {
            assert!(map.ranks_on(host).eq(ranks().filter(|&rank| hosts[rank as usize] == host)));
        }
    }

    #[test]
    fn a_placement_is_written_briefly_and_read_back() {
        for (text, hosts) in [
            ("(vector,(0,1,3))", &[0, 0, 0][..]),
            ("(vector,(0,2,2),(2,1,1))", &[0, 0, 1, 1, 2, 0]),
            ("(vector,(0,3,1))", &[0, 1, 2, 0, 1, 2, 0, 1]),
            ("(vector,(0,2,1),(0,1,2),(2,1,1))", &[0, 1, 0, 0, 2]),
        ] {
            assert_eq!(HostMap::from_hosts(hosts).unwrap().to_string(), text);
            assert_places(text, hosts);
        }
    }

    #[test]
    fn a_mapping_may_have_room_for_more_ranks_than_there_are() {
        assert_places("(vector,(0,9,2),(9,1,1))", &[0, 0, 1]);
        assert_places("(vector,(0,4294967295,4294967295))", &[0, 0]);
    }

    #[test]
    fn a_mapping_that_makes_no_sense_is_refused() {
        for text in
            ["", "(vector)", "(vector,(0,0,1))", "(vector,(1,1,1))", "(vector,(0,1))", "(vector,(0,-1,1))"]
        {
            assert_eq!(HostMap::parse(text, 4), None, "{text}");
        }
    }
}
