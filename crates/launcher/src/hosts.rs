//! Lists of hosts: on the command line, in a hostfile, and from Slurm.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// A host, and how many ranks it takes before the next one's turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub slots: u32,
}

const MAX_HOSTS: usize = 1 << 20;

fn count(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("{text:?} is not a number of slots"))
}

fn host(name: &str, slots: u32) -> Result<Host, String> {
    // A name is an argument of ssh, where a dash would start an option.
    let is_valid = |c: char| c.is_ascii_alphanumeric() || "-_.:@%".contains(c);
    if name.is_empty() || name.starts_with('-') || !name.chars().all(is_valid) {
        return Err(format!("{name:?} is not a host's name"));
    }
    Ok(Host { name: name.into(), slots })
}

/// `name`, `name:4`, `name 4` or `name slots=4`. An IPv6 address takes brackets before a colon.
fn entry(text: &str) -> Result<Host, String> {
    let tight = |text: &str, mark| text.split(mark).map(str::trim).collect::<Vec<_>>().join(mark);
    let text = if text.contains("::") { tight(text, "=") } else { tight(&tight(text, "="), ":") };
    let mut words = text.split_whitespace();
    let first = words.next().unwrap_or_default();
    let (name, mut slots) = match first.rsplit_once(':') {
        Some((name, slots)) if name.ends_with(']') || !name.contains(':') => (name, Some(count(slots)?)),
        _ => (first, None),
    };
    let mut max_slots = None;
    for word in words {
        match word.to_ascii_lowercase().split_once('=').unwrap_or(("slots", word)) {
            ("slots" | "cpu" | "count", number) if slots.is_none() => slots = Some(count(number)?),
            ("max_slots" | "max-slots", number) => max_slots = Some(count(number)?),
            _ => return Err(format!("{word:?} is not expected")),
        }
    }
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    host(name, slots.or(max_slots).unwrap_or(1))
}

/// Adds up the slots of a host that is named again, and leaves out hosts with none.
fn merged(all: Vec<Host>) -> Result<Vec<Host>, String> {
    let (mut hosts, mut places) = (Vec::new(), std::collections::HashMap::new());
    for host in all.into_iter().filter(|host| host.slots > 0) {
        let place = *places.entry(host.name.to_ascii_lowercase()).or_insert_with(|| {
            hosts.push(Host { name: host.name, slots: 0 });
            hosts.len() - 1
        });
        hosts[place].slots = hosts[place].slots.saturating_add(host.slots);
    }
    if hosts.is_empty() { Err("it names no host with a slot".into()) } else { Ok(hosts) }
}

/// `a,b:4`.
pub fn parse_list(text: &str) -> Result<Vec<Host>, String> {
    let entries = text.split(',').filter(|text| !text.trim().is_empty());
    merged(entries.map(entry).collect::<Result<_, _>>()?)
}

/// A hostfile in MPICH's dialect or Open MPI's.
pub fn parse_file(text: &str) -> Result<Vec<Host>, String> {
    let text = text.replace('\u{feff}', "").replace("\r\n", "\n");
    let lines = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or_default());
    let read = |(line, number)| {
        entry(line).map_err(|why| format!("line {number}: {why}; write `host`, `host:4` or `host slots=4`"))
    };
    merged(lines.zip(1..).filter(|(line, _)| !line.trim().is_empty()).map(read).collect::<Result<_, _>>()?)
}

/// A range, and how many digits its numbers are padded to.
type Numbers = (RangeInclusive<u64>, usize);

/// A name with ranges in it, such as `n[01-03,7]x[1-2]`.
struct Pattern<'a> {
    start: &'a str,
    /// For each pair of brackets: its ranges, and the text after it.
    parts: Vec<(Vec<Numbers>, &'a str)>,
}

impl Pattern<'_> {
    fn read(text: &str) -> Option<Pattern<'_>> {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let numbers = first.parse().ok()?..=last.parse().ok()?;
            (first.len() <= 20 && !numbers.is_empty()).then_some((numbers, first.len()))
        };
        let mut parts = text.split('[');
        let start = parts.next()?;
        let parts = parts.map(|part| {
            let (ranges, suffix) = part.split_once(']')?;
            Some((ranges.split(',').map(range).collect::<Option<_>>()?, suffix))
        });
        Some(Pattern { start, parts: parts.collect::<Option<_>>()? })
    }

    /// How many names it stands for.
    fn count(&self) -> u128 {
        let size = |(numbers, _): &Numbers| u128::from(numbers.end() - numbers.start()) + 1;
        self.parts.iter().map(|(ranges, _)| ranges.iter().map(size).sum()).fold(1, u128::saturating_mul)
    }

    fn names(&self) -> Vec<String> {
        self.parts.iter().fold(vec![self.start.into()], |names, (ranges, suffix)| {
            let mut longer = Vec::new();
            for name in &names {
                for (numbers, width) in ranges {
                    longer.extend(numbers.clone().map(|number| format!("{name}{number:0width$}{suffix}")));
                }
            }
            longer
        })
    }
}

/// An allocation: `nodes` is like `a[1-3],b`, and `tasks` like `2(x3),1`.
pub fn parse_slurm(nodes: &str, tasks: &str) -> Result<Vec<Host>, String> {
    let mut is_inside = false;
    let patterns = nodes.split(|c| {
        is_inside = c == '[' || (is_inside && c != ']');
        c == ',' && !is_inside
    });
    let patterns = patterns.map(Pattern::read).collect::<Option<Vec<_>>>();
    // The names are counted before they are made, since a few letters can stand for very many.
    let total = patterns.iter().flatten().map(Pattern::count).fold(0, u128::saturating_add);
    let patterns = patterns.filter(|_| total <= MAX_HOSTS as u128);
    let patterns =
        patterns.ok_or_else(|| format!("{nodes:?} is not a list of nodes, or names over {MAX_HOSTS}"))?;
    let (mut slots, total) = (Vec::new(), total as usize);
    for part in tasks.split(',') {
        let (each, times) =
            part.strip_suffix(')').and_then(|part| part.split_once("(x")).unwrap_or((part, "1"));
        let room = (total + 1).saturating_sub(slots.len());
        slots.extend(std::iter::repeat_n(count(each)?, room.min(count(times)? as usize)));
    }
    if slots.len() != total {
        return Err(format!("{tasks:?} does not give the tasks of the {total} nodes in {nodes:?}"));
    }
    let names: Vec<_> = patterns.iter().flat_map(Pattern::names).collect();
    merged(names.iter().zip(slots).map(|(name, slots)| host(name, slots)).collect::<Result<_, _>>()?)
}
