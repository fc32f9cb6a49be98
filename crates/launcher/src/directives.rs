//! The values of `--map-by`, `--rank-by`, `--bind-to` and their kin, in the dialects of Open MPI and Hydra.

use tramline_topology::{Level, MAX_PROCESSORS, Ranges};

use crate::binding::{Binding, Group, MemoryPolicy, Method, Numbering, Order, Policy, Processors, Width};
use crate::distribution::{Distribution, Ranking};

const LEVELS: &str = "hwthread, core, l1cache, l2cache, l3cache, numa, socket";

/// What ranks are bound to.
#[derive(Clone, Debug)]
pub enum Target {
    Objects(Group),
    /// The list of `--cpu-set`: all of it, or one entry for each rank.
    CpuSet {
        is_ordered: bool,
    },
    /// This says it all, whatever the mapping.
    Method(Method),
}

/// A kind of file with a line for each rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Hostfile,
    RankFile,
}

/// All that a job's options say about where its ranks go.
#[derive(Clone, Debug, Default)]
pub struct Directives {
    pub distribution: Distribution,
    /// The objects within a host that ranks are mapped to.
    pub map: Option<Group>,
    /// The N of `ppr:N:LEVEL`.
    pub ranks_each: Option<usize>,
    /// The N of `PE=N`.
    pub width: Option<usize>,
    pub target: Option<Target>,
    pub order: Order,
    /// Whether ranks go round the objects of all hosts, as if those were one.
    pub ranks_span: bool,
    /// Whether `PE` and lists count hardware threads, and not cores.
    pub counts_threads: bool,
    /// Whether ranks may share cores in spite of `PE`.
    pub overloads: bool,
    pub reports_binding: bool,
    cpu_set: Option<String>,
    pub listing: Option<Listing>,
    /// The file of [`Directives::listing`].
    pub file: Option<String>,
}

/// A number of objects, or of ranks for one.
pub(crate) fn count(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=4096).contains(count));
    count.ok_or_else(|| format!("{text:?} is not a number from 1 to 4096"))
}

/// The one of `words` that `text` is, or else starts, in any case. Open MPI lets words be cut short.
pub fn keyword<'a>(text: &str, words: &[&'a str]) -> Option<&'a str> {
    let text = text.trim().to_ascii_lowercase();
    let started: Vec<_> =
        words.iter().copied().filter(|word| !text.is_empty() && word.starts_with(&text)).collect();
    started
        .iter()
        .copied()
        .find(|word| *word == text)
        .or(started.first().copied().filter(|_| started.len() == 1))
}

fn level(text: &str) -> Option<Level> {
    let cut_short = || Level::named(keyword(text, &["hwthread", "core", "numa", "package", "socket"])?);
    Level::named(text.trim()).or_else(cut_short)
}

impl Directives {
    /// What `PE` and lists count.
    pub fn unit(&self) -> Level {
        let is_thread = |group: &Group| group.level == Level::Thread;
        let binds_thread = matches!(&self.target, Some(Target::Objects(group)) if is_thread(group));
        let counts_threads = self.counts_threads || binds_thread || self.map.as_ref().is_some_and(is_thread);
        if counts_threads { Level::Thread } else { Level::Core }
    }

    /// Whether anything was said of binding.
    pub fn binds(&self) -> bool {
        self.binding() != Binding::default() || self.target.is_some()
    }

    pub fn use_rank_file(&mut self, path: &str) {
        (self.listing, self.file) = (Some(Listing::RankFile), Some(path.into()));
    }

    pub fn cpu_set(&mut self, text: &str) -> Result<(), String> {
        Processors::logical(text, Level::Core).map(|_| self.cpu_set = Some(text.into()))
    }

    pub fn map_by(&mut self, text: &str) -> Result<(), String> {
        let mut parts = text.split(':');
        let first = parts.next().unwrap_or_default();
        let (name, list) = first.split_once('=').unwrap_or((first, ""));
        match (keyword(name, &["slot", "node", "seq", "ppr", "rankfile", "pe-list"]), level(name)) {
            _ if first.is_empty() && !text.is_empty() => {}
            (Some("pe-list"), _) => self.cpu_set(list)?,
            _ if first.contains('=') => self.qualify_map(first)?,
            (Some("slot"), _) => self.map = Some(Level::Host.into()),
            (Some("node"), _) => (self.map, self.distribution.is_cyclic) = (Some(Level::Host.into()), true),
            (Some("seq"), _) => self.listing = Some(Listing::Hostfile),
            (Some("rankfile"), _) => self.listing = Some(Listing::RankFile),
            (Some(_), _) => {
                let (each, object) = (parts.next().unwrap_or_default(), parts.next().and_then(level));
                let object =
                    object.ok_or(format!("write ppr:N:LEVEL, where the level is {LEVELS} or node"))?;
                (self.ranks_each, self.map) = (Some(count(each)?), Some(object.into()));
            }
            (None, Some(level)) => self.map = Some(level.into()),
            (None, None) => return Err(format!("use slot, node, {LEVELS}, ppr:N:LEVEL, seq or rankfile")),
        }
        for part in parts {
            // Open MPI 4 has commas between qualifiers, but a list or a path may hold commas too.
            let is_whole = ["pe-list=", "file="].iter().any(|key| part.to_ascii_lowercase().starts_with(key));
            part.split(|c| c == ',' && !is_whole).try_for_each(|qualifier| self.qualify_map(qualifier))?;
        }
        Ok(())
    }

    fn qualify_map(&mut self, text: &str) -> Result<(), String> {
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        let known = "pe pe-list span oversubscribe nooversubscribe nolocal hwtcpus corecpus inherit noinherit file \
                     ordered";
        match (keyword(name, &known.split(' ').collect::<Vec<_>>()), &mut self.map) {
            (Some("pe"), _) => self.width = Some(count(value)?),
            (Some("pe-list"), _) => self.cpu_set(value)?,
            (Some("span"), _) => {
                self.distribution.is_cyclic = true;
                self.distribution.ranking.get_or_insert(Ranking::Block);
            }
            (Some("oversubscribe"), _) => self.overloads = true,
            (Some("nooversubscribe"), _) => self.distribution.keeps_to_slots = true,
            (Some("nolocal"), _) => self.distribution.avoids_this_host = true,
            (Some(kind @ ("hwtcpus" | "corecpus")), _) => self.counts_threads = kind == "hwtcpus",
            (Some("file"), _) => self.file = Some(value.into()),
            (Some("ordered"), _) => self.target = Some(Target::CpuSet { is_ordered: true }),
            // These are about spawned jobs.
            (Some(_), _) => {}
            (None, Some(group)) if text.starts_with(|c: char| c.is_ascii_digit()) => {
                group.count = count(text)?
            }
            (None, _) => {
                return Err(format!(
                    "{text:?} is not known; use PE=N, span, hwtcpus, nolocal or oversubscribe"
                ));
            }
        }
        Ok(())
    }

    pub fn rank_by(&mut self, text: &str) -> Result<(), String> {
        self.distribution.ranking = Some(Ranking::Block);
        for (index, part) in text.split(':').enumerate() {
            match (keyword(part, &["slot", "node", "fill", "span"]), level(part)) {
                (Some("slot"), _) => self.order = Order::Mapped,
                (Some("node"), _) => self.distribution.ranking = Some(Ranking::Cyclic(1)),
                (Some("fill"), _) | (None, Some(Level::Core | Level::Thread)) => self.order = Order::Filled,
                (Some(_), _) => self.ranks_span = true,
                (None, Some(level)) if index == 0 => self.order = Order::Cyclic(level),
                (None, _) => return Err(format!("use slot, node, fill, span, or one of {LEVELS}")),
            }
        }
        Ok(())
    }

    pub fn bind_to(&mut self, text: &str) -> Result<(), String> {
        let lower = text.trim().to_ascii_lowercase();
        let lower = lower.strip_prefix("cpu:").unwrap_or(&lower);
        let (name, rest) = lower.split_once(':').unwrap_or((lower, ""));
        let mut target = match (name, level(name)) {
            ("none", _) => Target::Method(Method::Unbound),
            ("cpu-list" | "cpulist", _) => Target::CpuSet { is_ordered: false },
            ("rr", _) => Target::Method(Method::Policy(Policy {
                numbering: Numbering::Kernel,
                width: Width::Wanted(1),
                ..Policy::new(Level::Host, Level::Thread)
            })),
            ("user", _) => {
                let lists = rest.split(',').map(|list| Processors::numbered(&list.replace('+', ",")));
                self.target = Some(Target::Method(Method::Listed(lists.collect::<Result<_, _>>()?)));
                return Ok(());
            }
            (_, Some(level)) => Target::Objects(level.into()),
            _ => return Err(format!("use none, {LEVELS}, or user:0,1 for a list")),
        };
        for part in rest.split_terminator([':', ',']) {
            let known = ["overload-allowed", "no-overload", "if-supported", "ordered", "report"];
            match (keyword(part, &known), &mut target) {
                (Some("overload-allowed"), _) => self.overloads = true,
                (Some("report"), _) => self.reports_binding = true,
                (Some("ordered"), Target::CpuSet { is_ordered }) => *is_ordered = true,
                (Some(_), _) => {}
                (None, Target::Objects(group)) if part.starts_with(|c: char| c.is_ascii_digit()) => {
                    group.count = count(part)?
                }
                (None, _) => return Err(format!("{part:?} is not known; use a number or overload-allowed")),
            }
        }
        // `pe-list=0,1:ordered` already says which core or thread each rank gets.
        if !matches!((&self.target, &target), (Some(Target::CpuSet { is_ordered: true }), Target::Objects(_)))
        {
            self.target = Some(target);
        }
        Ok(())
    }

    fn policy(&self, mut bind: Group) -> Policy {
        let mut policy = Policy::new(Level::Host, bind.level);
        policy.unit = self.map.map_or(policy.unit, |map| map.level.max(policy.unit));
        // Hydra's `core:4` is a rank's width.
        if bind.level >= Level::Core && bind.count > 1 {
            policy.width = Width::Wanted(std::mem::replace(&mut bind.count, 1));
        }
        if let Some(width) = self.width {
            policy.unit = self.unit();
            policy.width = if self.overloads { Width::Wanted(width) } else { Width::Required(width) };
        }
        // To go round the units one by one is to fill the host.
        let map = self.map.filter(|map| map.level != Level::Host).unwrap_or(bind);
        let ranks_each = self.ranks_each.filter(|_| self.map == Some(map));
        if map.level.min(bind.level) < policy.unit || map.count > 1 || ranks_each > Some(1) {
            (policy.map, policy.ranks_each) = (map, ranks_each);
        }
        Policy { bind, ..policy }
    }

    pub fn binding(&self) -> Binding {
        let list = self.cpu_set.as_ref().and_then(|text| Processors::logical(text, self.unit()).ok());
        let method = match (&self.target, &list, self.map.filter(|map| map.level != Level::Host)) {
            (Some(Target::Method(method)), ..) => method.clone(),
            (Some(Target::Objects(group)), ..) => Method::Policy(self.policy(*group)),
            (Some(Target::CpuSet { is_ordered: true }), Some(list), _) => Method::Listed(list.one_by_one()),
            (Some(Target::CpuSet { .. }), Some(_), _) => Method::Unbound,
            _ if self.width.is_some() => Method::Policy(self.policy(self.unit().into())),
            (_, _, Some(map)) => Method::Policy(self.policy(map)),
            (_, _, None) => Method::Shared,
        };
        let order = match (self.order, self.map) {
            (Order::Mapped, Some(map)) if self.ranks_span => Order::Cyclic(map.level),
            (order, _) => order,
        };
        Binding { method, order, within: list, excluded: Ranges::default() }
    }
}

/// A value of Hydra's `-membind`. The kernel's own policy is `None`.
pub fn memory_policy(text: &str) -> Result<Option<MemoryPolicy>, String> {
    let lower = text.to_ascii_lowercase();
    match lower.split_once(':').unwrap_or((&lower, "")) {
        ("none" | "firsttouch", "") => Ok(None),
        ("bind", nodes) => Ok(Some(MemoryPolicy::Bind(Ranges::parse(nodes, MAX_PROCESSORS)?))),
        ("interleave", nodes) => Ok(Some(MemoryPolicy::Interleave(Ranges::parse(nodes, MAX_PROCESSORS)?))),
        _ => Err("use firsttouch, bind:NODES or interleave:NODES".into()),
    }
}
