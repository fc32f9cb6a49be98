//! Slurm's lists of nodes.

use std::ops::RangeInclusive;

use super::{Host, count, with_slots};

const MAX_HOSTS: usize = 1 << 20;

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

/// Reads a list such as `a[1-3],b`, and says how many names it stands for.
fn patterns(nodes: &str) -> Result<(Vec<Pattern<'_>>, usize), String> {
    let mut is_inside = false;
    let patterns = nodes.split(|c| {
        is_inside = c == '[' || (is_inside && c != ']');
        c == ',' && !is_inside
    });
    let patterns = patterns.map(Pattern::read).collect::<Option<Vec<_>>>();
    // The names are counted before they are made, since a few letters can stand for very many.
    let total = patterns.iter().flatten().map(Pattern::count).fold(0, u128::saturating_add);
    let patterns = patterns.filter(|_| total <= MAX_HOSTS as u128).map(|patterns| (patterns, total as usize));
    patterns.ok_or_else(|| format!("{nodes:?} is not a list of nodes, or names over {MAX_HOSTS}"))
}

/// The hosts of a list such as `a[1-3],b`, with a slot each.
pub fn parse_ranges(nodes: &str) -> Result<Vec<Host>, String> {
    patterns(nodes)?.0.iter().flat_map(Pattern::names).map(|name| Host::new(&name, 1)).collect()
}

/// An allocation: `nodes` is like `a[1-3],b`, and `tasks` like `2(x3),1`.
pub fn parse_slurm(nodes: &str, tasks: &str) -> Result<Vec<Host>, String> {
    let ((patterns, total), mut slots) = (patterns(nodes)?, Vec::new());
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
    let hosts = names.iter().zip(slots).map(|(name, slots)| Host::new(name, slots));
    with_slots(hosts.collect::<Result<_, _>>()?)
}
