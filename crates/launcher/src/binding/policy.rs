//! Binding as it is asked for: ranks are mapped to objects of one level, and bound to objects of another.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tramline_topology::{Level, Topology};

use super::{Share, pools};

/// So many neighbouring objects of a level, taken as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub level: Level,
    pub count: usize,
}

/// How many units, which are cores or hardware threads, a rank takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Width {
    /// One for each of its threads, as far as there is room.
    Threads,
    /// One for each of its threads, which ranks share if there are too few.
    AllThreads,
    /// So many, which ranks share if there are too few.
    Wanted(usize),
    /// So many of its own, or the job is refused.
    Required(usize),
    /// An equal part of all.
    Equal,
}

/// The order in which units are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Numbering {
    Logical,
    /// By the kernel's numbers.
    Kernel,
    /// As far apart as possible.
    Scattered,
}

/// A rule for mapping and binding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// Ranks are dealt to these in turn.
    pub map: Group,
    /// So many consecutive ranks go to each, in place of one at a time.
    pub ranks_each: Option<usize>,
    /// How many there must be, since the number of ranks was worked out from that.
    pub expected: Option<usize>,
    /// A rank may run anywhere in those of these that hold its units.
    pub bind: Group,
    pub unit: Level,
    pub width: Width,
    pub numbering: Numbering,
}

impl From<Level> for Group {
    fn from(level: Level) -> Group {
        Group { level, count: 1 }
    }
}

impl Group {
    /// The processors of each group.
    fn all(self, host: &Topology) -> Vec<Vec<usize>> {
        host.objects(self.level).chunks(self.count).map(<[_]>::concat).collect()
    }
}

/// The index of each processor's group.
fn indices(groups: &[Vec<usize>]) -> HashMap<usize, usize> {
    groups.iter().enumerate().flat_map(|(index, group)| group.iter().map(move |&cpu| (cpu, index))).collect()
}

impl Policy {
    /// Ranks go round the objects of `map`, and each is bound to one of `bind`.
    pub fn new(map: Level, bind: Level) -> Policy {
        Policy {
            map: map.into(),
            ranks_each: None,
            expected: None,
            bind: bind.into(),
            unit: bind.max(Level::Core),
            width: Width::Threads,
            numbering: Numbering::Logical,
        }
    }

    fn units(&self, pool: &Topology) -> Vec<Vec<usize>> {
        let mut units = pool.objects(self.unit);
        match self.numbering {
            Numbering::Logical => {}
            Numbering::Kernel => units.sort(),
            Numbering::Scattered => {
                for level in [Level::Core, Level::L3, Level::Numa, Level::Socket] {
                    let mut seen = HashMap::new();
                    units.sort_by_cached_key(|unit| {
                        let count = seen.entry(pool.owner(level, unit[0])).or_insert(0);
                        *count += 1;
                        *count
                    });
                }
            }
        }
        units
    }

    /// Gives each rank so many of the pool's units. When those run out it starts over if it `may_share` them.
    fn assign(
        &self,
        usable: &Topology,
        pool: &Topology,
        widths: &[usize],
        may_share: bool,
    ) -> Option<Vec<Share>> {
        let (domains, targets) = (self.map.all(usable), self.bind.all(usable));
        let (domain_of, target_of, units) = (indices(&domains), indices(&targets), self.units(pool));
        let mut all = vec![Vec::new(); domains.len()];
        units.iter().for_each(|unit| all[domain_of[&unit[0]]].push(unit));
        let (mut free, mut ranks_in, mut next) = (all.clone(), vec![0; targets.len()], 0);
        let mut shares = Vec::new();
        for (rank, &width) in widths.iter().enumerate() {
            let (first, tries) = self.ranks_each.map_or((next, domains.len()), |each| (rank / each, 1));
            let mut candidates = (first..first + tries).map(|at| at % domains.len());
            let domain = match candidates.clone().find(|&at| free[at].len() >= width) {
                Some(domain) => domain,
                None if may_share => {
                    candidates.clone().for_each(|at| free[at] = all[at].clone());
                    candidates.find(|&at| !free[at].is_empty())?
                }
                None => return None,
            };
            next = domain + 1;
            let free = &mut free[domain];
            let width = width.min(free.len());
            // Where a domain holds several caches or the like, its ranks take turns among them.
            let starts = if self.bind.level < Level::Core { free.len() - width } else { 0 };
            let start = (0..=starts).min_by_key(|&at| ranks_in[target_of[&free[at][0]]])?;
            let busy: Vec<usize> = free.drain(start..start + width).flatten().copied().collect();
            let own: BTreeSet<_> = busy.iter().map(|cpu| target_of[cpu]).collect();
            own.iter().for_each(|&target| ranks_in[target] += 1);
            shares
                .push(Share { processors: own.iter().flat_map(|&at| &targets[at]).copied().collect(), busy });
        }
        Some(shares)
    }

    fn check(&self, usable: &Topology) -> Result<(), String> {
        if let Some(level) = [self.map.level, self.bind.level].into_iter().find(|&level| !usable.has(level)) {
            return Err(format!("shows no {level}; map and bind by numa or core"));
        }
        match (self.expected, self.map.all(usable).len()) {
            (Some(expected), found) if expected != found => Err(format!(
                "has {found} of the level \"{}\" where the launcher's host has {expected}; give the ranks for \
                 each host with -ppn",
                self.map.level
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn plan(
        &self,
        usable: &Topology,
        threads: &[usize],
        load: &dyn Fn(usize) -> usize,
    ) -> Result<Vec<Share>, String> {
        self.check(usable)?;
        let (ranks, units) = (threads.len(), usable.objects(self.unit).len());
        let fits = |policy: &Policy, widths: &[usize]| policy.assign(usable, usable, widths, false).is_some();
        let widths = match self.width {
            Width::Threads => {
                let at_most = |most: usize| threads.iter().map(|&count| count.min(most)).collect::<Vec<_>>();
                let widest = threads.iter().copied().max().unwrap_or(1).min(units);
                (2..=widest).rev().map(at_most).find(|widths| fits(self, widths)).unwrap_or(at_most(1))
            }
            Width::Wanted(width) | Width::Required(width) => vec![width; ranks],
            Width::AllThreads => threads.into(),
            Width::Equal => vec![(units / ranks).max(1); ranks],
        };
        // Wide ranks that do not fit into the objects may cross them.
        let crosses =
            widths.iter().any(|&width| width > 1) && self.ranks_each.is_none() && !fits(self, &widths);
        let policy = Policy { map: if crosses { Level::Host.into() } else { self.map }, ..self.clone() };
        if fits(&policy, &widths) {
            let shares = pools(usable, load).find_map(|pool| policy.assign(usable, &pool, &widths, false));
            return Ok(shares.expect("the last pool is all that is usable"));
        }
        if let Width::Required(width) = self.width {
            let (level, unit) = (self.map.level, self.unit);
            let spread = self.ranks_each.map(|each| format!(", {each} to a {level}")).unwrap_or_default();
            return Err(format!(
                "has {units} {unit}s, too few for {ranks} ranks with PE={width}{spread}; use fewer ranks, a smaller \
                 PE, or --oversubscribe"
            ));
        }
        let shares = policy.assign(usable, usable, &widths, true);
        shares
            .ok_or_else(|| format!("has a {} with no {} of its own; map by core", self.map.level, self.unit))
    }
}
