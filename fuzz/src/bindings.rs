//! Requests for mapping and binding. The input's first byte gives a number of ranks and of threads, and each line
//! of the rest is an option's letter and its value. The whole is also read as a rank file and as a topology.
//!
//! A request is refused, or gives every rank a place on the machine. Ranks with `PE=N` share no processor.

use std::collections::BTreeSet;

use tramline_launcher::binding::{Method, Width, intel};
use tramline_launcher::directives::{Directives, memory_policy};
use tramline_launcher::hosts::parse_rank_file;
use tramline_launcher::{Program, Spec, place, preview};
use tramline_topology::{Level, Ranges, Topology};

/// Two sockets, one of which has lost a core and a hardware thread.
const MACHINE: &str = "# CPU,Core,Socket,Node,L2,L3\n0,0,0,0,0,0\n1,1,1,2,2,1\n2,2,0,0,0,0\n3,3,1,2,2,1\n\
    4,4,0,1,1,0\n5,5,1,3,3,2\n6,6,0,1,1,0\n8,0,0,0,0,0\n9,1,1,2,2,1\n10,2,0,0,0,0\n11,3,1,2,2,1\n12,4,0,1,1,0\n\
    14,6,0,1,1,0";

/// Checks the plan for a job, and says whether it binds a rank.
fn check(spec: &Spec, machine: &Topology) -> bool {
    let Ok((hosts, map)) = place(spec) else { return false };
    let Ok(lines) = preview(spec, &map, (0, &hosts[0]), machine) else { return false };
    assert_eq!(lines.len(), hosts[0].ranks);
    let is_exclusive = matches!(&spec.binding.method, Method::Policy(policy)
        if matches!(policy.width, Width::Required(_)) && policy.bind.level == policy.unit);
    let mut taken = BTreeSet::new();
    for list in lines.iter().filter_map(|(_, line)| line.split_once("to processors ")?.1.split(' ').next()) {
        for cpu in Ranges::parse(list, usize::MAX).unwrap().iter() {
            assert!(machine.processors().contains(&cpu) && (taken.insert(cpu) || !is_exclusive));
        }
    }
    !taken.is_empty()
}

pub fn run(bytes: &[u8]) -> bool {
    let Some((&sizes, bytes)) = bytes.split_first() else { return false };
    let (text, threads) = (String::from_utf8_lossy(bytes), usize::from(sizes >> 4) + 1);
    let variables = vec![("OMP_NUM_THREADS".into(), threads.to_string().into())];
    let program = Program { ranks: u32::from(sizes & 15) + 1, variables, ..Program::default() };
    let (mut spec, mut directives, mut pinning) =
        (Spec::new(vec![program]), Directives::default(), Vec::new());
    for (letter, value) in text.lines().filter_map(|line| line.split_at_checked(1)) {
        let _ = match letter {
            "m" => directives.map_by(value),
            "r" => directives.rank_by(value),
            "b" => directives.bind_to(value),
            "c" => directives.cpu_set(value),
            "i" => intel::variables(value).map(|more| pinning.extend(more)),
            "p" => intel::cpu_bind(value).map(drop),
            _ => memory_policy(value).map(drop),
        };
    }
    let lookup = |name: &str| pinning.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1.clone());
    let machine = Topology::from_lscpu(&text).or_else(|_| Topology::from_lscpu(MACHINE)).unwrap();
    let mut binds = false;
    for binding in [directives.binding()].into_iter().chain(intel::from_variables(lookup, true)) {
        (spec.binding, spec.distribution) = (binding, directives.distribution);
        binds |= check(&spec, &machine);
    }
    if let Ok(mut hosts) = parse_rank_file(&text, Level::Core) {
        // Other names might be looked up.
        hosts.iter_mut().for_each(|host| host.name = "localhost".into());
        (spec.hosts, spec.binding) = (hosts, Default::default());
        binds |= check(&spec, &machine);
    }
    binds
}
