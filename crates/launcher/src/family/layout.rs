//! The description of a spawned job: its hosts, and what it takes over from the first job.

use std::os::unix::ffi::OsStrExt;

use tramline_bootstrap::Command;

use super::Asker;
use crate::binding::{Binding, Method};
use crate::distribution::Distribution;
use crate::hosts::{Host, ThisHost, merged, parse_entries, parse_file, text};
use crate::spec::{Program, Spec};

/// A list of hosts that begins after its first `taken` slots, counted round and round.
fn after(hosts: &[Host], taken: u32) -> Vec<Host> {
    let total = hosts.iter().map(|host| host.slots).fold(0, u32::saturating_add);
    let (mut skipped, mut free, mut used) = (taken.checked_rem(total).unwrap_or(0), Vec::new(), Vec::new());
    for host in hosts {
        let slots = host.slots.min(skipped);
        skipped -= slots;
        free.push(Host { slots: host.slots - slots, ..host.clone() });
        used.push(Host { slots, ..host.clone() });
    }
    free.into_iter().chain(used).filter(|host| host.slots > 0).collect()
}

/// The hosts that a command names. One that the first job's list has too is reached as that says.
fn named_hosts(command: &Command, known: &[Host], asker: &Asker) -> Result<Vec<Host>, String> {
    let mut hosts = Vec::new();
    if let Some(list) = &command.hosts {
        hosts = parse_entries(list).map_err(|why| format!("host={list}: {why}"))?;
    } else if let Some(path) = &command.hostfile {
        let read = text::read(path).and_then(|text| parse_file(&text));
        hosts = read.map_err(|why| format!("hostfile={}: {why}", path.display()))?;
    }
    for host in &mut hosts {
        if ThisHost::is_loopback(&host.name) && host.port.is_none() {
            host.name = asker.host.clone();
        }
        let is_same = |other: &&Host| other.key().0 == host.name.to_ascii_lowercase() && host.port.is_none();
        if let Some(known) = known.iter().find(is_same) {
            *host = Host { slots: host.slots, ..known.clone() };
        }
    }
    Ok(hosts)
}

/// The job that runs `commands`, in a family whose living jobs have `taken` ranks.
pub fn specify(first: &Spec, taken: u32, asker: &Asker, commands: Vec<Command>) -> Result<Spec, String> {
    let plain = |host| Host { binding: None, processors: None, ..host };
    let known: Vec<_> = merged(&first.hosts).into_iter().map(plain).collect();
    let program = |command: Command| {
        let mut program = Program { hosts: named_hosts(&command, &known, asker)?, ..asker.program.clone() };
        // Such a variable tells a Rust program which function to run.
        program.variables.retain(|(name, _)| !name.as_bytes().starts_with(b"_TRAMLINE_"));
        program.variables.extend(command.variables);
        program.prepended.splice(..0, command.path.into_iter().map(|folder| ("PATH".into(), folder)));
        Ok(Program {
            command: command.program,
            arguments: command.arguments,
            ranks: command.ranks,
            directory: Some(command.directory),
            appnum: command.appnum,
            processors: Vec::new(),
            ..program
        })
    };
    let programs: Vec<_> = commands.into_iter().map(program).collect::<Result<_, String>>()?;
    if programs.is_empty() {
        return Err("there is no program to start".into());
    }
    let all = programs.iter().map(|program| program.ranks).fold(taken, u32::saturating_add);
    Ok(Spec {
        programs,
        hosts: after(&known, taken),
        distribution: Distribution {
            avoids_this_host: first.distribution.avoids_this_host,
            ..Distribution::default()
        },
        // The jobs of a family come and go, so the kernel is better at sharing out the processors.
        binding: Binding { method: Method::Unbound, ..first.binding.clone() },
        universe: Some(first.universe().max(all)),
        stdin: Default::default(),
        prompts: false,
        timeout: None,
        ..first.clone()
    })
}

#[test]
fn a_spawned_job_begins_at_the_first_free_slot() {
    let hosts = parse_entries("a:2,b:3").unwrap();
    let listed = |taken| {
        let entries = after(&hosts, taken).into_iter().map(|host| format!("{}:{}", host.name, host.slots));
        entries.collect::<Vec<_>>().join(",")
    };
    assert_eq!(
        [1, 2, 3, 5, 6].map(listed),
        ["a:1,b:3,a:1", "b:3,a:2", "b:2,a:2,b:1", "a:2,b:3", "a:1,b:3,a:1"]
    );
    assert_eq!(after(&[], 7), []);
}
