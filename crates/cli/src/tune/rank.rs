//! The two ranks of a job that `tramline tune` starts. They try each way of moving a message in turns,
//! print what they found, and store what clearly beats the default.

use std::sync::Arc;
use std::time::Duration;

use tramline_bootstrap::Job;
use tramline_settings::{ProviderName, Settings};

use super::session::{Result, Session};
use super::{order, thresholds};

/// Measures the thresholds of one provider, or the order of several. A failure ends the job.
pub fn take_part(providers: &[ProviderName], settings: Settings, budget: Duration) -> Result<()> {
    let job = Arc::new(Job::join()?);
    let measured = Session::open(job.clone(), settings, budget).and_then(|mut session| match providers {
        [provider] => thresholds::tune(&mut session, *provider),
        _ => order::tune(&mut session, providers),
    });
    match measured {
        Ok(()) => Ok(job.finalize()?),
        Err(error) => job.abort(1, &error.to_string(), false),
    }
}
