//! The results in words and cells, for the terminal and for the page alike.

use crate::bench::cases::Unit;
use crate::bench::plain;
use crate::bench::results::{OURS, Outcome, Problem, Results, Row, Section};

/// Lines of cells, of which the first is the heading.
pub type Grid = Vec<Vec<String>>;

/// To three digits at least.
pub fn figure(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 9.0) as usize;
    format!("{value:.decimals$}")
}

fn cell(outcome: Option<&Outcome>, unit: Unit) -> String {
    let problem = outcome.and_then(|outcome| outcome.problem.as_ref());
    let Some(median) = outcome.and_then(Outcome::median) else {
        return problem.map_or("-", |problem| problem.kind.as_str()).into();
    };
    let mark = if problem.is_some() { "!" } else { "" };
    match unit {
        Unit::Microseconds => format!("{mark}{}", figure(median)),
        Unit::Bytes => format!("{mark}{} MiB", figure(median / f64::from(1 << 20))),
    }
}

pub fn preamble(results: &Results) -> Vec<String> {
    let mut lines = vec![results.command.clone()];
    lines.extend(results.hosts.iter().map(|host| {
        let free = figure(host.free_bytes as f64 / f64::from(1 << 30));
        format!("host {}: {} processors ({}), {free} GiB free", host.name, host.processors, host.processor)
    }));
    lines.extend(results.mpis.iter().map(|mpi| format!("{}: {} ({})", mpi.name, mpi.version, mpi.mpiexec)));
    lines
        .extend((!results.complete).then(|| "This run did not finish: these are the results so far.".into()));
    lines
}

pub fn title(section: &Section) -> String {
    let crowded = if section.crowded { ", crowded" } else { "" };
    format!("{}, with {} ranks in collectives{crowded}", section.provider, section.ranks)
}

fn ratios(results: &Results, section: &Section) -> Grid {
    let names = || results.mpis.iter().map(|mpi| mpi.name.clone());
    let last = if results.mpis.len() > 1 { 3 } else { 0 };
    let heading = ["microseconds".into()].into_iter().chain(names());
    let mut grid =
        vec![heading.chain(["lead", "spread", "over"].map(String::from).into_iter().take(last)).collect()];
    for row in section.raced() {
        let mut line = vec![row.case.name()];
        line.extend(names().map(|name| cell(row.results.get(&name), row.case.unit)));
        if let Some(lead) = row.lead() {
            let spread = lead.spread.map_or("-".into(), |(least, most)| format!("{least:.2}-{most:.2}"));
            line.extend([format!("{:.2}x", lead.ratio), spread, lead.peer.into()]);
        }
        grid.push(line);
    }
    grid
}

fn limits(section: &Section) -> Grid {
    let mut grid = vec![["raw limit", "microseconds", "bounds", OURS, "reached"].map(String::from).to_vec()];
    let median = |row: &Row| row.results.get(OURS)?.median();
    for (row, name) in section.rows.iter().filter_map(|row| Some((row, row.case.limit_of.as_ref()?))) {
        let mut line = vec![row.case.name(), cell(row.results.get(OURS), row.case.unit), name.clone()];
        let ours = section.raced().find(|other| other.case.name() == *name).and_then(median);
        if let (Some(limit), Some(ours)) = (median(row), ours) {
            line.extend([figure(ours), format!("{:.0}%", 100.0 * limit / ours)]);
        }
        grid.push(line);
    }
    grid
}

/// The section's tables that have any row.
pub fn grids(results: &Results, section: &Section) -> Vec<Grid> {
    [ratios(results, section), limits(section)].into_iter().filter(|grid| grid.len() > 1).collect()
}

/// Each problem once for each MPI, with the cases that it struck.
pub fn notes(results: &Results, section: &Section) -> Vec<String> {
    let mut lines = Vec::new();
    for name in results.mpis.iter().map(|mpi| &mpi.name) {
        let mut struck: Vec<(&Problem, Vec<String>)> = Vec::new();
        for row in &section.rows {
            let Some(problem) = row.results.get(name).and_then(|outcome| outcome.problem.as_ref()) else {
                continue;
            };
            match struck.iter_mut().find(|known| known.0 == problem) {
                Some(known) => known.1.push(row.case.name()),
                None => struck.push((problem, vec![row.case.name()])),
            }
        }
        for (Problem { kind, why }, cases) in struck {
            let cases = if cases.len() > 4 { format!("{} cases", cases.len()) } else { cases.join(", ") };
            lines.push(format!("{name}, {cases}: {}: {why}", kind.as_str()));
        }
        lines.extend(
            section.problems.get(name).map(|other| format!("{name}: {}: {}", other.kind.as_str(), other.why)),
        );
    }
    lines
}

fn aligned(grid: &Grid) -> Vec<String> {
    let width = |column| {
        grid.iter().filter_map(|line| line.get(column)).map(|cell: &String| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let pad = |(column, cell): (usize, &String)| {
        let gap = " ".repeat(widths[column] - cell.chars().count());
        if column == 0 { format!("{cell}{gap}") } else { format!("  {gap}{cell}") }
    };
    grid.iter().map(|line| line.iter().enumerate().map(pad).collect()).collect()
}

pub fn text(results: &Results) -> String {
    let mut lines = preamble(results);
    for section in &results.sections {
        lines.extend([String::new(), format!("== {}", title(section))]);
        for grid in grids(results, section) {
            lines.extend(aligned(&grid).into_iter().chain([String::new()]));
        }
        lines.extend(notes(results, section).into_iter().chain(section.noise()).chain(section.summary()));
    }
    lines.iter().map(|line| plain(line) + "\n").collect()
}
