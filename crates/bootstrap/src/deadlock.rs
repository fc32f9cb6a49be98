//! Describing a deadlock, for whoever has found it: Tramline's launcher, or else rank 0.

use std::collections::{BTreeMap, BTreeSet};

use crate::Blocked;

/// The most ranks that a report describes.
const MAX_DESCRIBED: usize = 32;

/// Every living rank's account, by its number.
pub struct Deadlock(pub BTreeMap<u32, Blocked>);

impl Deadlock {
    /// Why the job must go on, if it must.
    pub fn objection(&self) -> Option<&str> {
        self.0.values().find_map(|rank| rank.objection.as_deref())
    }

    /// Ranks of which each waits for the next, and the last for the first. It is empty if none are known to.
    fn cycle(&self) -> Vec<u32> {
        let awaited =
            |rank| self.0.get(&rank).into_iter().flat_map(|blocked| blocked.awaited.iter().copied());
        let (mut visited, mut on_path) = (BTreeSet::new(), BTreeSet::new());
        for (&start, _) in self.0.iter().filter(|(_, blocked)| !blocked.is_leaving) {
            // A search in depth. Each step of the path has the ranks that are still to be tried from it.
            let mut path = Vec::new();
            let mut next = Some(start);
            loop {
                match next {
                    // A rank that finalizes waits for all others, so also for the one before it.
                    Some(rank) if self.0.get(&rank).is_some_and(|blocked| blocked.is_leaving) => {
                        return path.last().map(|(before, _)| *before).into_iter().chain([rank]).collect();
                    }
                    Some(rank) if on_path.contains(&rank) => {
                        return path.iter().map(|(step, _)| *step).skip_while(|&step| step != rank).collect();
                    }
                    Some(rank) if visited.insert(rank) => {
                        on_path.insert(rank);
                        path.push((rank, awaited(rank)));
                    }
                    Some(_) => {}
                    None => _ = path.pop().map(|(step, _)| on_path.remove(&step)),
                }
                let Some((_, untried)) = path.last_mut() else { break };
                next = untried.next();
            }
        }
        Vec::new()
    }

    /// The report's lines, each with the rank that it is about: the cycle, its ranks, and then the others.
    pub fn report(&self) -> Vec<(u32, String)> {
        let cycle = self.cycle();
        let in_cycle: BTreeSet<_> = cycle.iter().collect();
        let others = self.0.keys().filter(|rank| !in_cycle.contains(rank));
        let described: Vec<u32> = cycle.iter().chain(others).take(MAX_DESCRIBED).copied().collect();
        let first = described[0];
        let mut lines = vec![(first, format!("deadlock: {}", summary(&cycle)))];
        for &rank in &described {
            lines.extend(self.0[&rank].lines.iter().map(|line| (rank, format!("rank {rank} {line}"))));
        }
        let more = self.0.len() - described.len();
        lines.extend((more > 0).then(|| (first, format!("{more} more ranks are blocked"))));
        lines.extend(self.objection().map(|why| (first, format!("the job keeps waiting, since {why}"))));
        lines
    }
}

fn summary(cycle: &[u32]) -> String {
    let Some((first, rest)) = cycle.split_first() else {
        return "every rank is blocked, and nothing is in flight".into();
    };
    let steps: Vec<_> = rest.iter().chain([first]).map(|rank| format!("waits for rank {rank}")).collect();
    match steps.len() {
        1 => format!("rank {first} waits for itself"),
        ..=MAX_DESCRIBED => format!("rank {first} {}", steps.join(", which ")),
        len => format!("rank {first} {}, and so on, in a cycle of {len} ranks", steps[..3].join(", which ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rank `i` waits for `awaited[i]`, and the ranks after those are finalizing.
    fn deadlock(awaited: Vec<Vec<u32>>, leaving: usize) -> Deadlock {
        let waiting = awaited.into_iter().map(|awaited| Blocked { awaited, ..Blocked::default() });
        let leaving = std::iter::repeat_n(Blocked { is_leaving: true, ..Blocked::default() }, leaving);
        Deadlock((0..).zip(waiting.chain(leaving)).collect())
    }

    #[test]
    fn the_cycle_leaves_out_the_ranks_that_only_lead_to_it() {
        assert_eq!(deadlock(vec![vec![1, 2], vec![], vec![3], vec![1, 2]], 0).cycle(), [2, 3]);
        assert_eq!(deadlock(vec![vec![1], vec![1]], 0).cycle(), [1]);
        assert_eq!(deadlock(vec![vec![1], vec![2]], 1).cycle(), [1, 2]);
        assert_eq!(deadlock(vec![vec![1, 2], vec![2], vec![9]], 1).cycle(), []);
    }

    #[test]
    fn a_long_cycle_gets_a_short_report() {
        let report = deadlock((1..=100_000).map(|next| vec![next % 100_000]).collect(), 0).report();
        assert!(report[0].1.ends_with("waits for rank 3, and so on, in a cycle of 100000 ranks"));
        assert_eq!(report[1..], [(0, "99968 more ranks are blocked".to_owned())]);
    }
}
