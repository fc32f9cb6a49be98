//! Runs the cases: each batch of them on every MPI in turn, round after round.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};

use crate::bench::cases::Case;
use crate::bench::job::Jobs;
use crate::bench::launch::{self, Launch, Route};
use crate::bench::mpi::Mpi;
use crate::bench::options::Options;
use crate::bench::results::{OURS, Problem, Results, Row, Trouble, is_measurement};
use crate::bench::site::Site;
use crate::bench::{plain, plan};

/// After this many jobs in a row without a result, an MPI leaves the batch.
const PATIENCE: u32 = 3;

pub struct Turns<'a> {
    options: &'a Options,
    mpis: &'a [Mpi],
    site: &'a Site,
    jobs: &'a Jobs,
    file: &'a Path,
    built: HashMap<String, Result<(), Problem>>,
    bar: ProgressBar,
}

/// One MPI's turn on one provider.
#[derive(Clone, Copy)]
struct Turn<'a> {
    section: usize,
    route: &'a Route,
    entrant: usize,
    crowded: bool,
}

/// Cases that share a job, by their rows. Start-up and memory need a fresh job for each.
fn batches(rows: &[Row]) -> Vec<Vec<usize>> {
    let key =
        |&index: &usize| (&rows[index].case.program, rows[index].case.ranks, rows[index].case.is_huge());
    let mut batches: Vec<Vec<usize>> = Vec::new();
    for index in 0..rows.len() {
        match batches.iter_mut().find(|batch| key(&batch[0]) == key(&index) && key(&index).0 != "job") {
            Some(batch) => batch.push(index),
            None => batches.push(vec![index]),
        }
    }
    batches
}

/// The result that a line gives for this case, if it gives one.
fn answer(line: &str, case: &Case) -> Option<Result<f64, Problem>> {
    let (verb, rest) = line.split_once(' ')?;
    let rest = rest.strip_prefix(&case.argument())?.strip_prefix(' ')?;
    let value = rest.parse().ok().filter(|&value| is_measurement(value));
    match verb {
        "ROW" => Some(value.ok_or_else(|| Trouble::Failed.because(format!("{rest:?} is not a measurement")))),
        "SKIP" => Some(Err(Trouble::Skipped.because(rest))),
        _ => None,
    }
}

impl<'a> Turns<'a> {
    pub fn new(
        options: &'a Options,
        mpis: &'a [Mpi],
        site: &'a Site,
        jobs: &'a Jobs,
        file: &'a Path,
    ) -> Self {
        let style = ProgressStyle::with_template("{elapsed:>4} {bar:30} {percent:>3}% {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Turns { options, mpis, site, jobs, file, built: HashMap::new(), bar }
    }

    fn say(&self, line: String) {
        let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{}", plain(&line)));
    }

    fn tell(&self, turn: Turn, what: &str, Problem { kind, why }: &Problem) {
        let (name, provider) = (&self.mpis[turn.entrant].name, turn.route.provider.as_str());
        self.say(format!("{name} on {provider}{what}: {}: {why}", kind.as_str()));
    }

    fn rounds(&self, case: &Case) -> u32 {
        self.options.rounds.unwrap_or(if case.is_huge() { 1 } else { 3 })
    }

    /// The raw limits are the machine's, so one MPI is enough for them.
    fn takes_part(&self, entrant: usize, case: &Case) -> bool {
        case.limit_of.is_none() || self.mpis[entrant].name == OURS
    }

    fn launch(&self, turn: Turn) -> Result<Launch, Problem> {
        let launch = Launch::new(&self.mpis[turn.entrant], turn.route, self.site, turn.crowded);
        launch.map_err(|why| Trouble::Skipped.because(why))
    }

    fn binary(&mut self, entrant: usize, program: &str) -> Result<String, Problem> {
        let binary = format!("./{program}-{entrant}");
        let built = self.built.entry(binary.clone()).or_insert_with(|| {
            let command = launch::compile(&self.mpis[entrant], self.site.folder(), program, &binary);
            let ended = self.jobs.run(command, launch::COMPILE_LIMIT, |_| false);
            ended
                .map(drop)
                .map_err(|problem| problem.kind.because(format!("mpicc {program}.c: {}", problem.why)))
        });
        built.clone().map(|()| binary)
    }

    /// Runs one job, adds its first cases' results to `found`, and returns its time in microseconds.
    fn job(
        &mut self,
        turn: Turn,
        (program, ranks): (&str, u32),
        cases: &[&Case],
        found: &mut Vec<Result<f64, Problem>>,
    ) -> Result<f64, Problem> {
        let (mut launch, binary) = (self.launch(turn)?, self.binary(turn.entrant, program)?);
        if program == "raw" {
            launch.give("BENCH_DEVICE", &turn.route.device);
            if let Some(host) = self.site.hosts.get(1) {
                launch.give("BENCH_HOST", host.name.rsplit('@').next().unwrap_or(&host.name));
            }
        }
        let command = launch.command(&self.mpis[turn.entrant], self.site, ranks);
        let mut command = command.map_err(|why| Trouble::Failed.because(why))?;
        command.arg(binary).args(cases.iter().map(|case| case.argument()));
        let (greeting, mut has_started) = (format!("RANKS {ranks}"), false);
        // Some virtual machines take most of a minute to fault in gigabytes.
        let limit = self.options.timeout * if cases.iter().any(|case| case.is_huge()) { 4 } else { 1 };
        let took = self.jobs.run(command, limit, |line| {
            if !has_started {
                has_started = line == greeting;
                return has_started;
            }
            let result = cases.get(found.len()).and_then(|case| answer(line, case));
            self.bar.tick();
            result.map(|result| found.push(result)).is_some()
        })?;
        match found.len() == cases.len() {
            _ if !has_started => {
                Err(Trouble::Failed.because(format!("mpiexec did not make one job of {ranks} ranks")))
            }
            false => Err(Trouble::Failed.because("the job ended without a result")),
            true => Ok(took.as_secs_f64() * 1e6),
        }
    }

    /// One round of a batch for one MPI. After a failure it goes on from the next case, in a new job.
    fn take(&mut self, turn: Turn, batch: &[usize], results: &mut Results) {
        let (name, section) = (&self.mpis[turn.entrant].name, &mut results.sections[turn.section]);
        let is_open = |row: &Row| row.results.get(name).is_none_or(|outcome| outcome.problem.is_none());
        let mut left: Vec<_> = batch.to_vec();
        left.retain(|&index| {
            is_open(&section.rows[index]) && self.takes_part(turn.entrant, &section.rows[index].case)
        });
        let mut failures = 0;
        while !left.is_empty() && self.jobs.interruption().is_none() {
            let cases: Vec<_> = left.iter().map(|&index| &section.rows[index].case).collect();
            let (kind, mut found) = ((cases[0].program.as_str(), cases[0].ranks), Vec::new());
            let ended = if failures == PATIENCE {
                let why = format!("{PATIENCE} cases in a row had failed before it");
                found.resize(cases.len(), Err(Trouble::Skipped.because(why)));
                Ok(())
            } else if cases[0].family == "startup" {
                self.job(turn, kind, &[], &mut Vec::new()).map(|took| found.push(Ok(took)))
            } else {
                self.job(turn, kind, &cases, &mut found).map(drop)
            };
            failures = if found.is_empty() { failures + 1 } else { 1 };
            match ended {
                Err(_) if self.jobs.interruption().is_some() => {}
                Err(problem) if found.len() < cases.len() => {
                    self.tell(turn, &format!(", {}", cases[found.len()].name()), &problem);
                    found.push(Err(problem));
                }
                Err(problem) => {
                    let problem = problem.kind.because(format!("after a job's last case: {}", problem.why));
                    self.tell(turn, "", &problem);
                    section.problems.insert(name.clone(), problem);
                }
                Ok(()) => {}
            }
            for (index, result) in left.drain(..found.len()).zip(found) {
                let outcome = section.rows[index].results.entry(name.clone()).or_default();
                outcome.problem = result.map(|value| outcome.rounds.push(value)).err();
            }
        }
    }

    /// Tries an empty job, which also brings the MPI's files into memory, and marks what cannot run.
    fn enter(&mut self, turn: Turn, results: &mut Results) {
        let (name, section) = (&self.mpis[turn.entrant].name, &mut results.sections[turn.section]);
        self.bar.set_message(plain(&format!("{}: starting {name}", section.provider)));
        section.launches.extend(self.launch(turn).map(|launch| (name.clone(), launch.describe())));
        let refusal = self.job(turn, ("job", section.ranks), &[], &mut Vec::new()).err();
        let refusal = refusal.filter(|_| self.jobs.interruption().is_none());
        refusal.iter().for_each(|problem| self.tell(turn, "", problem));
        for row in section.rows.iter_mut().filter(|row| self.takes_part(turn.entrant, &row.case)) {
            let lack = || self.site.lack(&results.hosts, row.case.ranks, row.case.needs);
            if let Some(problem) = refusal.clone().or_else(|| lack().map(|why| Trouble::Skipped.because(why)))
            {
                row.results.entry(name.clone()).or_default().problem = Some(problem);
            }
        }
    }

    /// Fills in the results, and saves them after every turn. It returns early if it is interrupted.
    pub fn run(&mut self, routes: &[Route], results: &mut Results) -> Result<(), String> {
        let processors: Vec<_> = results.hosts.iter().map(|machine| machine.processors).collect();
        let (count, options) = (self.mpis.len(), self.options);
        self.bar.set_length(results.rows().map(|row| u64::from(self.rounds(&row.case)) * count as u64).sum());
        for route in routes {
            let provider = route.provider.as_str();
            let Some(section) = results.sections.iter().position(|section| section.provider == provider)
            else {
                continue;
            };
            let turn = |entrant, ranks| Turn {
                section,
                route,
                entrant,
                crowded: plan::is_crowded(options, &processors, ranks),
            };
            for entrant in (0..count).take_while(|_| self.jobs.interruption().is_none()) {
                self.enter(turn(entrant, results.sections[section].ranks), results);
            }
            for batch in batches(&results.sections[section].rows) {
                let first = results.sections[section].rows[batch[0]].case.clone();
                let more =
                    if batch.len() > 1 { format!(" and {} more", batch.len() - 1) } else { String::new() };
                let (title, rounds) = (format!("{provider}: {}{more}", first.name()), self.rounds(&first));
                if self.bar.is_hidden() && self.jobs.interruption().is_none() {
                    let percent = 100 * self.bar.position() / self.bar.length().unwrap_or(1);
                    self.say(format!("{percent:3}% {title}"));
                }
                // Each round starts with the next MPI, so that none always follows the same one.
                for (round, place) in
                    (0..rounds as usize).flat_map(|round| (0..count).map(move |at| (round, at)))
                {
                    if self.jobs.interruption().is_some() {
                        return Ok(());
                    }
                    let entrant = (round + place) % count;
                    let name = &self.mpis[entrant].name;
                    self.bar.set_message(plain(&format!("{title}, round {} of {rounds}, {name}", round + 1)));
                    self.take(turn(entrant, first.ranks), &batch, results);
                    self.bar.inc(batch.len() as u64);
                    results.save(self.file)?;
                }
            }
        }
        results.complete = self.jobs.interruption().is_none();
        Ok(())
    }
}

impl Drop for Turns<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
