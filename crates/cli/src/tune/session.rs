//! What both kinds of measuring share: trials in turns, the report and the profile.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tramline_bootstrap::{Bootstrap, Job, ProcessName};
use tramline_runtime::Config;
use tramline_runtime::startup::Trial;
use tramline_settings::{Choice, Profile, ProviderName, Settings, Source};

use super::samples::Samples;
use super::store;
use super::traffic::{Traffic, warm_up};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One way to move messages, and the sizes at which to try it.
pub struct Way {
    pub name: &'static str,
    pub provider: ProviderName,
    pub config: Config,
    pub sizes: Vec<usize>,
}

/// What a job gets with no settings.
pub struct Defaults {
    pub provider: &'static str,
    pub eager_limit: usize,
    pub is_crowded: bool,
}

/// One rank's state during `tramline tune`.
pub struct Session {
    job: Arc<Job>,
    settings: Settings,
    path: PathBuf,
    budget: Duration,
    traffic: Traffic,
}

impl Session {
    pub fn open(job: Arc<Job>, settings: Settings, budget: Duration) -> Result<Session> {
        if job.size() != 2 {
            return Err("measuring takes two ranks".into());
        }
        let path =
            settings.profile.path().ok_or("there is no home folder: set TRAMLINE_PROFILE to a path")?;
        let settings = Settings { profile: Source::None, eager_limit: None, ..settings };
        let session = Session { job, settings, path, budget, traffic: Traffic::default() };
        // If the profile cannot be written, say so before measuring.
        session.store(|_| ())?;
        Ok(session)
    }

    fn start(&self, provider: Choice, config: Config) -> Result<Trial> {
        let trial = Trial::start(&self.job, &Settings { provider, ..self.settings.clone() }, config)?;
        warm_up(&trial.runtime.world())?;
        Ok(trial)
    }

    /// Whether that is so on either rank.
    fn either(&self, so: bool) -> Result<bool> {
        let round = self.job.publish(Some(&[so.into()]))?;
        let other = ProcessName { rank: 1 - self.job.rank(), ..self.job.name().clone() };
        Ok(so || self.job.look_up(round, &other)? == [1])
    }

    pub fn defaults(&mut self, choice: Choice) -> Result<Defaults> {
        let Trial { runtime, provider, eager_limit, crowded } = self.start(choice, Config::default())?;
        runtime.finalize()?;
        Ok(Defaults { provider, eager_limit, is_crowded: self.either(crowded)? })
    }

    /// Times the ways in turns, for as many rounds as fit in the budget, and at least one.
    pub fn race(&mut self, ways: &[Way]) -> Result<Samples> {
        let (began, mut samples) = (Instant::now(), Samples::default());
        for round in 0.. {
            for turn in 0..ways.len() {
                let index = (turn + round) % ways.len();
                let Way { provider, config, sizes, .. } = &ways[index];
                let runtime = self.start(Choice::Only(vec![*provider]), config.clone())?.runtime;
                for &size in sizes {
                    samples.add(index, size, self.traffic.time(&runtime.world(), size)?);
                }
                runtime.finalize()?;
            }
            let spent = began.elapsed();
            if self.either(spent + spent / (round as u32 + 1) > self.budget)? {
                break;
            }
        }
        Ok(samples)
    }

    pub fn say(&self, line: impl Display) {
        if self.job.rank() == 0 {
            println!("{line}");
        }
    }

    /// Prints each way's median at each size.
    pub fn tabulate(&self, ways: &[Way], samples: &Samples, default: impl Fn(usize) -> usize) {
        let names: String = ways.iter().map(|way| format!("{:>13}", way.name)).collect();
        self.say(format!(
            "  microseconds a message: the median of {} round(s); * is the default",
            samples.rounds()
        ));
        self.say(format!("  {:>6}{names}", "bytes"));
        for size in samples.sizes() {
            let cell = |way| match samples.median(way, size) {
                Some(time) => format!("{:12.2}{}", time * 1e6, if default(size) == way { '*' } else { ' ' }),
                None => " ".repeat(13),
            };
            let cells: String = (0..ways.len()).map(cell).collect();
            self.say(format!("  {:>6} {}", Profile::show(Some(size)), cells.trim_end()));
        }
    }

    /// Changes the profile of each rank's host. They take turns, since it may be one file.
    pub fn store(&self, change: impl Fn(&mut Profile)) -> Result<()> {
        for rank in 0..2 {
            if rank == self.job.rank() {
                store::update(&self.path, &change)
                    .map_err(|error| format!("cannot write the profile {}: {error}", self.path.display()))?;
            }
            self.job.barrier()?;
        }
        Ok(())
    }
}
