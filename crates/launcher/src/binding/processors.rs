//! Processors that a user names.

use serde::{Deserialize, Serialize};
use tramline_topology::{Level, MAX_PROCESSORS, Ranges, Topology};

/// Objects of a level by their logical numbers within the step before, or all of them.
type Step = (Level, Option<Ranges>);

/// A set of processors, as a user names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Processors {
    /// By the kernel's numbers, as Hydra and Intel MPI do.
    Numbered(Ranges),
    /// By paths such as "cores 0 to 2 of socket 1", as Open MPI does.
    Logical(Vec<Vec<Step>>),
}

impl Processors {
    /// Reads a list such as `0-3,8` of the kernel's numbers.
    pub fn numbered(text: &str) -> Result<Processors, String> {
        Ranges::parse(text, MAX_PROCESSORS).map(Processors::Numbered)
    }

    /// Reads Open MPI's slot list: `0-3,8` of `unit`s, `SOCKET:CORES` or `SOCKET:CORE:THREADS`, with `*` for all.
    /// Semicolons join several.
    pub fn logical(text: &str, unit: Level) -> Result<Processors, String> {
        let path = |text: &str| {
            let parts: Vec<_> = text.split(':').map(str::trim).collect();
            let levels = match parts.len() {
                1 if text.trim().starts_with(['S', 's']) => &[Level::Socket][..],
                1 => &[unit],
                2 => &[Level::Socket, unit],
                3 => &[Level::Socket, Level::Core, Level::Thread],
                _ => {
                    return Err(format!(
                        "{text:?} is not a list of cores such as 0-3, or 1:0-3 for a socket's"
                    ));
                }
            };
            let step = |(part, &level): (&str, &Level)| match part.trim_start_matches(['S', 's', 'C', 'c']) {
                "*" => Ok((level, None)),
                list => Ok((level, Some(Ranges::parse(list, MAX_PROCESSORS)?))),
            };
            parts.into_iter().zip(levels).map(step).collect()
        };
        text.split(';').map(path).collect::<Result<_, _>>().map(Processors::Logical)
    }

    /// A set for each processor or unit that this names, in the order in which it names them.
    pub fn one_by_one(&self) -> Vec<Processors> {
        let alone = |number| Ranges::from(number..=number);
        let split = |path: &Vec<Step>| match path.split_last() {
            Some(((level, Some(numbers)), outer)) => {
                let with = |number| vec![[outer, &[(*level, Some(alone(number)))]].concat()];
                numbers.iter().take(MAX_PROCESSORS).map(with).collect()
            }
            _ => vec![vec![path.clone()]],
        };
        match self {
            Processors::Numbered(list) => {
                list.iter().take(MAX_PROCESSORS).map(alone).map(Processors::Numbered).collect()
            }
            Processors::Logical(paths) => {
                paths.iter().flat_map(split).take(MAX_PROCESSORS).map(Processors::Logical).collect()
            }
        }
    }

    /// The processors, in logical order. An error follows the host's name.
    pub(super) fn resolve(&self, host: &Topology) -> Result<Vec<usize>, String> {
        let mut chosen = vec![false; MAX_PROCESSORS];
        match self {
            Processors::Numbered(list) => {
                if let Some(cpu) = list.iter().find(|cpu| !host.processors().contains(cpu)) {
                    let allowed: Ranges = host.processors().iter().copied().collect();
                    return Err(format!("has no processor {cpu} for this job; choose among {allowed}"));
                }
                list.iter().for_each(|cpu| chosen[cpu] = true);
            }
            Processors::Logical(paths) => {
                paths.iter().try_for_each(|path| follow(host, path, &mut chosen))?
            }
        }
        Ok(host.processors().iter().copied().filter(|&cpu| chosen[cpu]).collect())
    }
}

/// Marks the processors of `part` that a path leads to.
fn follow(part: &Topology, path: &[Step], chosen: &mut [bool]) -> Result<(), String> {
    let [(level, numbers), rest @ ..] = path else { return Ok(()) };
    let objects = part.objects(*level);
    let is_named = |number| numbers.as_ref().is_none_or(|numbers| numbers.contains(number));
    if let Some(number) = numbers.iter().flat_map(Ranges::iter).find(|&number| number >= objects.len()) {
        return Err(format!("has no {level} {number} for this job; choose from 0 to {}", objects.len() - 1));
    }
    for (_, object) in objects.iter().enumerate().filter(|(number, _)| is_named(*number)) {
        match rest {
            [] => object.iter().for_each(|&cpu| chosen[cpu] = true),
            _ => follow(&part.filtered(|cpu| object.contains(&cpu)), rest, chosen)?,
        }
    }
    Ok(())
}
