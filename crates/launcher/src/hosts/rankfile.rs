//! Open MPI's rank files.

use tramline_topology::Level;

use super::Host;
use super::text::{parse_lines, tight};
use crate::binding::Processors;

/// `rank 3=host slot=1:0-2`.
fn line(text: &str, unit: Level) -> Result<(usize, Host), String> {
    let text = tight(text, "=");
    let rest = text.get(..4).filter(|word| word.eq_ignore_ascii_case("rank")).map(|_| text[4..].trim_start());
    let (rank, rest) = rest.and_then(|rest| rest.split_once('=')).ok_or("it names no rank")?;
    let rank = rank.parse().map_err(|_| format!("{rank:?} is not a rank"))?;
    let (name, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, "slot=*"));
    let is_slot = |key: &str| ["slot", "slots"].contains(&key.trim().to_ascii_lowercase().as_str());
    let slots = rest.split_once('=').filter(|(key, _)| is_slot(key));
    let (_, slots) = slots.ok_or_else(|| format!("{:?} is not expected", rest.trim()))?;
    Ok((rank, Host { processors: Some(Processors::logical(slots, unit)?), ..Host::new(name, 1)? }))
}

/// An entry for each rank, in order. A slot list counts `unit`s.
pub fn parse_rank_file(text: &str, unit: Level) -> Result<Vec<Host>, String> {
    let mut ranks = parse_lines(text, "`rank 0=host slot=0-3`", |text| line(text, unit))?;
    ranks.sort_by_key(|(rank, _)| *rank);
    match ranks.iter().enumerate().find(|(place, (rank, _))| place != rank) {
        Some((place, (rank, _))) if *rank < place => Err(format!("rank {rank} has two lines; remove one")),
        Some((place, _)) => Err(format!("rank {place} has no line; give each rank from 0 one")),
        None if ranks.is_empty() => Err("it names no rank; write `rank 0=host slot=0-3`".into()),
        None => Ok(ranks.into_iter().map(|(_, host)| host).collect()),
    }
}
