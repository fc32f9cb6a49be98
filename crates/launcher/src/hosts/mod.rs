//! Lists of hosts: on the command line, in a hostfile or a rank file, and from a scheduler.
//!
//! A list keeps its order, and may name a host more than once.

mod allocation;
mod entry;
mod local;
mod rankfile;
mod slurm;
pub mod text;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::binding::{Binding, Processors};
pub use allocation::Scheduler;
pub(crate) use local::ThisHost;
pub use rankfile::parse_rank_file;
pub use slurm::{parse_ranges, parse_slurm};

/// An entry in a list of hosts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// With `user@` in front, if a user was named.
    pub name: String,
    /// How many ranks it takes before the next entry's turn.
    pub slots: u32,
    /// The most ranks that the host takes in all.
    pub max_slots: Option<u32>,
    /// The port of its ssh server.
    pub port: Option<u16>,
    /// Its name or address on the network that the ranks should use.
    pub interface: Option<String>,
    /// Takes the place of the job's.
    pub binding: Option<Box<Binding>>,
    /// Where the ranks of this entry run, as a rank file says.
    pub processors: Option<Processors>,
}

/// Checks a word that becomes an argument of ssh, where a dash would start an option.
fn checked<'a>(word: &'a str, what: &str) -> Result<&'a str, String> {
    let is_valid = |c: char| c.is_ascii_alphanumeric() || "-_.:@%".contains(c);
    if word.split('@').any(|part| part.is_empty() || part.starts_with('-')) || !word.chars().all(is_valid) {
        return Err(format!("{word:?} is not {what}"));
    }
    Ok(word)
}

/// The host's own name in `user@host`.
pub fn without_user(name: &str) -> &str {
    name.rsplit('@').next().unwrap_or(name)
}

impl Host {
    pub fn new(name: &str, slots: u32) -> Result<Host, String> {
        let is_relative = Host { name: name.into(), ..Host::default() }.relative().is_some();
        let name = if is_relative { name } else { checked(name, "a host's name")? };
        Ok(Host { name: name.into(), slots, ..Host::default() })
    }

    /// The N of Open MPI's name `+nN`, which stands for one of the job's hosts.
    pub fn relative(&self) -> Option<usize> {
        let digits = self.name.strip_prefix("+n").or(self.name.strip_prefix("+N"))?;
        digits.parse().ok().filter(|_| !digits.starts_with('+'))
    }

    /// The same for all entries of one host.
    pub fn key(&self) -> (String, Option<u16>) {
        (without_user(&self.name).to_ascii_lowercase(), self.port)
    }
}

fn count(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("{text:?} is not a number of slots"))
}

/// Leaves out entries with no slot.
fn with_slots(mut hosts: Vec<Host>) -> Result<Vec<Host>, String> {
    hosts.retain(|host| host.slots > 0);
    if hosts.is_empty() {
        Err("it names no host with a slot; write `host` or `host:4`".into())
    } else {
        Ok(hosts)
    }
}

/// One entry for each host, with the sum of its slots.
pub fn merged(all: &[Host]) -> Vec<Host> {
    let (mut hosts, mut places) = (Vec::new(), HashMap::new());
    for host in all {
        let place = *places.entry(host.key()).or_insert_with(|| {
            hosts.push(Host { slots: 0, ..host.clone() });
            hosts.len() - 1
        });
        hosts[place].slots = hosts[place].slots.saturating_add(host.slots);
    }
    hosts
}

/// `a,b:4,a`.
pub fn parse_entries(text: &str) -> Result<Vec<Host>, String> {
    let entries = text.split(',').filter(|text| !text.trim().is_empty());
    with_slots(entries.map(entry::parse).collect::<Result<_, _>>()?)
}

/// The same, [`merged`].
pub fn parse_list(text: &str) -> Result<Vec<Host>, String> {
    parse_entries(text).map(|entries| merged(&entries))
}

/// A hostfile in the dialect of Open MPI, Hydra or Intel MPI.
pub fn parse_file(text: &str) -> Result<Vec<Host>, String> {
    with_slots(text::parse_lines(text, "`host`, `host:4` or `host slots=4`", entry::parse)?)
}
