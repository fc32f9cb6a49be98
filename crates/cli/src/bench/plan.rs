//! Decides what a run will hold: its hosts, providers and rows.

use std::collections::BTreeMap;

use tramline_settings::{ProviderName, Settings};

use crate::bench::cases::{self, Shape};
use crate::bench::job::Jobs;
use crate::bench::launch::{self, Launch, Route};
use crate::bench::mpi::Mpi;
use crate::bench::options::Options;
use crate::bench::results::{Machine, Row, Section};
use crate::bench::site::{Site, placement};

/// The providers that were named, or each that is usable. Other hosts may have what this one lacks.
pub fn routes(options: &Options) -> Result<Vec<Route>, String> {
    let settings = Settings::from_env().map_err(|error| error.to_string())?;
    let mut routes = Vec::new();
    for (provider, found) in tramline_runtime::startup::survey(&settings) {
        let is_named = options.providers.contains(&provider);
        let fits = found.is_ok() && (provider != ProviderName::Shm || options.hosts.len() < 2);
        match found {
            Err(why) if is_named && options.hosts.is_empty() => {
                return Err(format!("--provider {} is unusable: {why}", provider.as_str()));
            }
            found if is_named || (options.providers.is_empty() && fits) => {
                // A line starts with `mlx5_0:1 ` or `tcp;ofi_rxm `.
                let line = found.unwrap_or_default().into_iter().next().unwrap_or_default();
                routes.push(Route { provider, device: line.split([' ', ':']).next().unwrap_or("").into() });
            }
            _ => {}
        }
    }
    Ok(routes)
}

fn machine(line: &str) -> Option<(usize, Machine)> {
    let mut words = line.strip_prefix("HOST ")?.splitn(5, ' ');
    let (rank, name) = (words.next()?.parse().ok()?, words.next()?.into());
    let (processors, free_bytes) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    Some((rank, Machine { name, processors, free_bytes, processor: words.next()?.into() }))
}

/// Asks each host about itself, by a job of Tramline's.
pub fn survey(ours: &Mpi, site: &Site, jobs: &Jobs) -> Result<Vec<Machine>, String> {
    let built =
        jobs.run(launch::compile(ours, site.folder(), "host", "host"), launch::COMPILE_LIMIT, |_| false);
    built.map_err(|problem| format!("cannot compile with {:?}: {}", ours.mpicc, problem.why))?;
    let (count, mut machines) = (site.hosts.len().max(1), BTreeMap::new());
    let mut command = Launch::plain(ours, site)?.command(ours, site, count as u32)?;
    command.arg("./host");
    let ended = jobs.run(command, launch::COMPILE_LIMIT, |line| {
        machine(line).map(|(rank, machine)| machines.insert(rank, machine)).is_some()
    });
    match ended {
        Ok(_) if machines.len() == count => Ok(machines.into_values().collect()),
        Ok(_) => Err(format!("{} of {count} hosts described themselves", machines.len())),
        Err(problem) if site.hosts.is_empty() => Err(format!("cannot start a job: {}", problem.why)),
        Err(problem) => Err(format!(
            "cannot start a job on the hosts, which must all see Tramline's prefix and the output folder: {}",
            problem.why
        )),
    }
}

/// The selected rows on each route, with no results yet. `processors` has each host's count.
pub fn sections(options: &Options, routes: &[Route], processors: &[u32]) -> Result<Vec<Section>, String> {
    let slots = options.hosts.iter().map(|host| host.slots).reduce(u32::saturating_add);
    let ranks =
        options.ranks.unwrap_or(slots.unwrap_or(processors[0]).clamp(2, tramline_launcher::MAX_RANKS));
    let crowded = is_crowded(options, processors, ranks);
    let section = |route: &Route| {
        let cases = cases::all(Shape { provider: route.provider, ranks, crowded }).into_iter();
        let rows = cases.map(|case| Row { case, results: BTreeMap::new() }).collect();
        let (launches, problems) = Default::default();
        Section { provider: route.provider.as_str().into(), ranks, crowded, launches, problems, rows }
    };
    let mut sections = routes.iter().map(section).collect();
    select(&mut sections, &options.words)?;
    Ok(sections)
}

pub fn is_crowded(options: &Options, processors: &[u32], ranks: u32) -> bool {
    placement(&options.hosts, ranks).iter().zip(processors).any(|(count, processors)| count > processors)
}

/// Keeps the rows that the words select, and the sections that have any.
pub fn select(sections: &mut Vec<Section>, words: &[String]) -> Result<(), String> {
    cases::check_words(words, sections.iter().flat_map(|section| &section.rows).map(|row| &row.case))?;
    sections.iter_mut().for_each(|section| section.rows.retain(|row| row.case.is_among(words)));
    sections.retain(|section| !section.rows.is_empty());
    Ok(())
}
