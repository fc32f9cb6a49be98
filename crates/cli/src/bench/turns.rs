//! Runs the cases: each batch of them on every MPI, round after round.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};

use crate::bench::cases::Case;
use crate::bench::job::Jobs;
use crate::bench::launch::{self, Launch, Route};
use crate::bench::mpi::Mpi;
use crate::bench::options::Options;
use crate::bench::results::{OURS, Problem, Results, Row, TWIN, Trouble, is_measurement};
use crate::bench::scheduler::Scheduler;
use crate::bench::site::Site;
use crate::bench::{plain, plan};

/// After this many jobs in a row without a result, an MPI leaves the batch.
const PATIENCE: u32 = 3;

/// One run of the selected cases.
pub struct Turns<'a> {
    options: &'a Options,
    /// On one host, the last is Tramline again.
    mpis: Vec<Mpi>,
    site: &'a Site,
    jobs: &'a Jobs,
    file: &'a Path,
    built: Mutex<HashMap<String, Result<(), Problem>>>,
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

/// A case's figure, followed by the sample of each turn.
type Figures = Result<Vec<f64>, Problem>;

/// Returns when a job may take its next turn. It is given how many cases the job has finished.
type Pause<'p> = &'p mut dyn FnMut(usize);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
fn answer(line: &str, case: &Case) -> Option<Figures> {
    let (verb, rest) = line.split_once(' ')?;
    let rest = rest.strip_prefix(&case.argument())?.strip_prefix(' ')?;
    let value: Option<_> =
        rest.split(' ').map(|word| word.parse().ok().filter(|&value| is_measurement(value))).collect();
    match verb {
        "ROW" => Some(value.ok_or_else(|| Trouble::Failed.because(format!("{rest:?} is not a measurement")))),
        "SKIP" => Some(Err(Trouble::Skipped.because(rest))),
        _ => None,
    }
}

impl<'a> Turns<'a> {
    pub fn new(options: &'a Options, mpis: &[Mpi], site: &'a Site, jobs: &'a Jobs, file: &'a Path) -> Self {
        let style = ProgressStyle::with_template("{elapsed:>4} {bar:30} {percent:>3}% {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let twin =
            (site.hosts.is_empty() && mpis.len() > 1).then(|| Mpi { name: TWIN.into(), ..mpis[0].clone() });
        let mpis = mpis.iter().cloned().chain(twin).collect();
        Turns { options, mpis, site, jobs, file, built: Mutex::default(), bar }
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

    /// The raw limits are the machine's, so one MPI is enough for them. The race's cases are enough to show the noise.
    fn takes_part(&self, entrant: usize, case: &Case) -> bool {
        match self.mpis[entrant].name.as_str() {
            OURS => true,
            TWIN => case.race,
            _ => case.limit_of.is_none(),
        }
    }

    fn launch(&self, turn: Turn) -> Result<Launch, Problem> {
        let launch = Launch::new(&self.mpis[turn.entrant], turn.route, self.site, turn.crowded);
        launch.map_err(|why| Trouble::Skipped.because(why))
    }

    fn binary(&self, entrant: usize, program: &str) -> Result<String, Problem> {
        let binary = format!("./{program}-{entrant}");
        let mut built = lock(&self.built);
        let built = built.entry(binary.clone()).or_insert_with(|| {
            let command = launch::compile(&self.mpis[entrant], self.site.folder(), program, &binary);
            let ended = self.jobs.run(command, launch::COMPILE_LIMIT, |_| false);
            ended
                .map(drop)
                .map_err(|problem| problem.kind.because(format!("mpicc {program}.c: {}", problem.why)))
        });
        built.clone().map(|()| binary)
    }

    /// Runs one job, adds its first cases' results to `found`, and returns its time in microseconds. With `pause`,
    /// it sleeps before each sample.
    fn job(
        &self,
        turn: Turn,
        (program, ranks): (&str, u32),
        cases: &[&Case],
        found: &mut Vec<Figures>,
        mut pause: Option<Pause<'_>>,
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
        command.arg(binary);
        let name = format!("turns-{}", turn.entrant);
        let mut fifo = pause
            .is_some()
            .then(|| self.site.fifo(&name))
            .transpose()
            .map_err(|why| Trouble::Failed.because(why))?;
        command
            .args(fifo.iter().map(|_| format!("--turns={name}")))
            .args(cases.iter().map(|case| case.argument()));
        let (greeting, mut has_started) = (format!("RANKS {ranks}"), false);
        // Some virtual machines take most of a minute to fault in gigabytes.
        let limit = self.options.timeout * if cases.iter().any(|case| case.is_huge()) { 4 } else { 1 };
        let took = self.jobs.run(command, limit, |line| {
            if !has_started {
                has_started = line == greeting;
                return has_started;
            }
            if let ("WAIT", Some(pause), Some(fifo)) = (line, &mut pause, &mut fifo) {
                pause(found.len());
                return fifo.write_all(&vec![0; ranks as usize]).is_ok();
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
    fn take(&self, turn: Turn, batch: &[usize], results: &Mutex<&mut Results>, scheduler: &Scheduler) {
        let name = &self.mpis[turn.entrant].name;
        let is_open = |row: &Row| row.results.get(name).is_none_or(|outcome| outcome.problem.is_none());
        let (mut left, is_paired): (Vec<_>, _) = {
            let results = lock(results);
            let rows = batch.iter().map(|&index| (index, &results.sections[turn.section].rows[index]));
            let is_paired = rows.clone().all(|(_, row)| self.can_pair(&results, &row.case));
            let rows = rows.filter(|(_, row)| is_open(row) && self.takes_part(turn.entrant, &row.case));
            (rows.map(|(index, row)| (index, row.case.clone())).collect(), is_paired)
        };
        let mut failures = 0;
        while let Some(&(first, _)) = left.first() {
            scheduler.wait(turn.entrant, (first, 0));
            if self.jobs.interruption().is_some() {
                break;
            }
            let cases: Vec<_> = left.iter().map(|(_, case)| case).collect();
            let (kind, mut found) = ((cases[0].program.as_str(), cases[0].ranks), Vec::new());
            let mut position = (first, 0);
            let mut pause = |finished: usize| {
                let row = left.get(finished).map_or(usize::MAX, |next| next.0);
                position = (row, if row == position.0 { position.1 + 1 } else { 1 });
                scheduler.wait(turn.entrant, position);
            };
            let ended = if failures == PATIENCE {
                let why = format!("{PATIENCE} cases in a row had failed before it");
                found.resize(cases.len(), Err(Trouble::Skipped.because(why)));
                Ok(())
            } else if cases[0].family == "startup" {
                self.job(turn, kind, &[], &mut Vec::new(), None).map(|took| found.push(Ok(vec![took])))
            } else {
                self.job(turn, kind, &cases, &mut found, is_paired.then_some(&mut pause)).map(drop)
            };
            let section = &mut lock(results).sections[turn.section];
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
            for ((index, _), result) in left.drain(..found.len()).zip(found) {
                let outcome = section.rows[index].results.entry(name.clone()).or_default();
                let keep = |mut figures: Vec<f64>| {
                    outcome.turns.extend(figures.drain(1..));
                    outcome.rounds.extend(figures);
                };
                outcome.problem = result.map(keep).err();
            }
        }
        scheduler.leave(turn.entrant);
    }

    /// Whether all the MPIs can be in a case at once: on this host, and within its memory. A job's own costs are
    /// measured with no other job alive.
    fn can_pair(&self, results: &Results, case: &Case) -> bool {
        let count = self.mpis.len() as u64;
        let needs = (case.needs.0 * count, case.needs.1 * count);
        self.site.hosts.is_empty()
            && case.program != "job"
            && !case.is_huge()
            && self.site.lack(&results.hosts, case.ranks, needs).is_none()
    }

    /// Tries an empty job, which also brings the MPI's files into memory, and marks what cannot run.
    fn enter(&self, turn: Turn, results: &mut Results) {
        let (name, section) = (&self.mpis[turn.entrant].name, &mut results.sections[turn.section]);
        self.bar.set_message(plain(&format!("{}: starting {name}", section.provider)));
        section.launches.extend(
            self.launch(turn).ok().filter(|_| name != TWIN).map(|launch| (name.clone(), launch.describe())),
        );
        let refusal = self.job(turn, ("job", section.ranks), &[], &mut Vec::new(), None).err();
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

    /// Fills in the results, and saves them after every round. It returns early if it is interrupted.
    pub fn run(&self, routes: &[Route], results: &mut Results) -> Result<(), String> {
        let processors: Vec<_> = results.hosts.iter().map(|machine| machine.processors).collect();
        let (count, options) = (self.mpis.len(), self.options);
        self.bar.set_length(results.rows().map(|row| u64::from(self.rounds(&row.case))).sum());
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
                for round in (0..rounds as usize).take_while(|_| self.jobs.interruption().is_none()) {
                    self.bar.set_message(plain(&format!("{title}, round {} of {rounds}", round + 1)));
                    let (scheduler, shared) = (Scheduler::new(count, round), Mutex::new(&mut *results));
                    std::thread::scope(|scope| {
                        for turn in (0..count).map(|entrant| turn(entrant, first.ranks)) {
                            let (batch, shared, scheduler) = (&batch, &shared, &scheduler);
                            scope.spawn(move || self.take(turn, batch, shared, scheduler));
                        }
                    });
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
