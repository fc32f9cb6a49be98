//! Where a job's ranks would run, without starting them.

use tramline_bootstrap::HostMap;
use tramline_topology::Topology;

use crate::binding::report;
use crate::failure::{Cause, Failure};
use crate::placement::JobHost;
use crate::spec::{Spec, program_of_rank};

/// A line for each rank of the host with this index, if the host were idle and had this topology. `host` and `map`
/// come from [`place`](crate::place).
pub fn preview(
    spec: &Spec,
    map: &HostMap,
    (index, host): (usize, &JobHost),
    topology: &Topology,
) -> Result<Vec<(u32, String)>, Failure> {
    let (ranks, program_of): (Vec<_>, _) =
        (map.ranks_on(index as u32).collect(), program_of_rank(&spec.programs));
    let threads: Vec<_> = ranks.iter().map(|&rank| spec.programs[program_of(rank)].threads(&[])).collect();
    let shares = host.binding.as_deref().unwrap_or(&spec.binding).plan(topology, &threads, &|_| 0);
    let shares = shares.map_err(|message| Failure {
        rank: None,
        host: Some(host.name.clone()),
        cause: Cause::Launcher { status: 2, message },
    })?;
    Ok(ranks.iter().copied().zip(report(topology, &host.name, &ranks, &shares)).collect())
}
