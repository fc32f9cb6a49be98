//! Short-lived runtimes, so that one job can try settings in turns.

use std::sync::Arc;

use crate::{Config, Counter, Launcher, Result, Runtime, Setup, Waiting};
use tramline_bootstrap::Job;
use tramline_settings::Settings;
use tramline_transport::Provider;

use crate::startup::failure;

/// A runtime of a job of two ranks. Finalizing it leaves the job open for the next.
pub struct Trial {
    pub runtime: Runtime,
    /// The provider that reaches the other rank.
    pub provider: &'static str,
    /// That provider's own eager limit.
    pub eager_limit: usize,
    /// Whether this rank lacks a processor of its own.
    pub crowded: bool,
}

impl Trial {
    /// `config` takes the place of whatever the settings and the profile give the engine.
    pub fn start(job: &Arc<Job>, settings: &Settings, config: Config) -> Result<Trial> {
        let setup = crate::startup::prepare(job, settings, None)?.setup;
        let network = setup.fabric.router.as_ref().map_or(0, |router| router(job.rank() ^ 1));
        let near = setup.fabric.local.as_ref().map(|shm| shm as &dyn Provider);
        let provider = near.or(setup
            .fabric
            .networks
            .get(usize::from(network))
            .map(|network| &**network as &dyn Provider));
        let provider = provider.ok_or_else(|| failure("a trial needs two ranks"))?;
        Ok(Trial {
            provider: provider.name(),
            eager_limit: provider.limits().eager_limit,
            crowded: setup.waiting != Waiting::Spin,
            runtime: Runtime::new(Setup { config, launcher: Some(Box::new(Visit(job.clone()))), ..setup })?,
        })
    }
}

/// The launcher of a trial's runtime, whose end is not the end of the job.
struct Visit(Arc<Job>);

impl Launcher for Visit {
    fn barrier(&self) -> Result<()> {
        self.0.barrier().map_err(failure)
    }

    fn finalize(&self, _: &[Counter]) -> Result<()> {
        Ok(())
    }

    fn abort(&self, code: i32, message: &str, alone: bool) -> ! {
        self.0.abort(code, message, alone)
    }

    fn appnum(&self) -> u32 {
        self.0.appnum()
    }
}
