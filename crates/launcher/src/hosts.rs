//! Lists of hosts: on the command line, in a hostfile, and from Slurm.

use serde::{Deserialize, Serialize};

/// A host, and how many ranks it takes before the next one's turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub slots: u32,
}

const MOST_HOSTS: usize = 1 << 20;

fn count(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("{text:?} is not a number of slots"))
}

fn host(name: &str, slots: u32) -> Result<Host, String> {
    // A name is an argument of ssh, where a dash would start an option.
    let is_fit = |c: char| c.is_ascii_alphanumeric() || "-_.:@%".contains(c);
    if name.is_empty() || name.starts_with('-') || !name.chars().all(is_fit) {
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
    let mut most = None;
    for word in words {
        match word.to_ascii_lowercase().split_once('=').unwrap_or(("slots", word)) {
            ("slots" | "cpu" | "count", number) if slots.is_none() => slots = Some(count(number)?),
            ("max_slots" | "max-slots", number) => most = Some(count(number)?),
            _ => return Err(format!("{word:?} is not expected")),
        }
    }
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    host(name, slots.or(most).unwrap_or(1))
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

/// The names in `n[01-03,7]x[1-2]`.
fn expand(pattern: &str) -> Option<Vec<String>> {
    let mut parts = pattern.split('[');
    let mut names = vec![parts.next()?.to_owned()];
    for part in parts {
        let (ranges, suffix) = part.split_once(']')?;
        let mut longer = Vec::new();
        for name in &names {
            for range in ranges.split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let (width, first, last) =
                    (first.len(), first.parse::<u64>().ok()?, last.parse::<u64>().ok()?);
                if width > 20 || last.checked_sub(first)? >= (MOST_HOSTS - longer.len()) as u64 {
                    return None;
                }
                longer.extend((first..=last).map(|number| format!("{name}{number:0width$}{suffix}")));
            }
        }
        names = longer;
    }
    Some(names)
}

/// An allocation: `nodes` is like `a[1-3],b`, and `tasks` like `2(x3),1`.
pub fn parse_slurm(nodes: &str, tasks: &str) -> Result<Vec<Host>, String> {
    let mut is_inside = false;
    let patterns = nodes.split(|c| {
        is_inside = c == '[' || (is_inside && c != ']');
        c == ',' && !is_inside
    });
    let names = patterns.map(expand).collect::<Option<Vec<_>>>();
    let names = names.ok_or_else(|| format!("{nodes:?} is not a list of nodes"))?.concat();
    let mut slots = Vec::new();
    for part in tasks.split(',') {
        let (each, times) =
            part.strip_suffix(')').and_then(|part| part.split_once("(x")).unwrap_or((part, "1"));
        let room = (names.len() + 1).saturating_sub(slots.len());
        slots.extend(std::iter::repeat_n(count(each)?, room.min(count(times)? as usize)));
    }
    if slots.len() != names.len() {
        return Err(format!("{tasks:?} does not give the tasks of the {} nodes in {nodes:?}", names.len()));
    }
    merged(names.iter().zip(slots).map(|(name, slots)| host(name, slots)).collect::<Result<_, _>>()?)
}
