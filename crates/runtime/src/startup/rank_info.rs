//! What each rank publishes about itself first.

use serde::{Deserialize, Serialize};
use tramline_bootstrap::{Bootstrap, decode};
use tramline_settings::Settings;
use tramline_shm::SegmentExchange;

use crate::Result;
use crate::startup::exchange::Exchange;
use crate::startup::processors::Machine;
use crate::startup::tuning::Proposal;
use crate::startup::{failure, ring};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A rank's settings, its place, and its addresses but for those of the networks.
#[derive(Clone, Serialize, Deserialize)]
pub struct RankInfo {
    /// This comes first in every release, so that any two can name their difference.
    version: String,
    provider: String,
    eager_limit: Option<usize>,
    pub proposal: Proposal,
    pub host: String,
    /// Rank 0's is the job's key.
    pub random: u64,
    pub machine: Machine,
    /// The size of its receive buffers, should it use verbs.
    pub verbs_buffer: usize,
    /// Empty if the rank does without shared memory.
    pub shm: Vec<u8>,
    /// Only under another launcher than Tramline's.
    pub ring: Option<ring::Address>,
}

impl RankInfo {
    pub fn new(
        settings: &Settings,
        proposal: Proposal,
        shm: Option<&SegmentExchange>,
        ring: Option<ring::Address>,
    ) -> Result<RankInfo> {
        let mut random = [0; 8];
        rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty()).map_err(failure)?;
        Ok(RankInfo {
            version: VERSION.into(),
            provider: settings.provider.to_string(),
            eager_limit: settings.eager_limit,
            proposal,
            host: super::host_name(),
            random: u64::from_ne_bytes(random),
            machine: Machine::of_this_thread(),
            verbs_buffer: tramline_verbs::buffer_size(),
            shm: shm.map(SegmentExchange::address).unwrap_or_default(),
            ring,
        })
    }

    /// The settings that all ranks must have in common.
    fn agreed(&self) -> [(&'static str, String); 2] {
        let limit = self.eager_limit.map_or("unset".into(), |limit| limit.to_string());
        [("TRAMLINE_PROVIDER", self.provider.clone()), ("TRAMLINE_EAGER_LIMIT", limit)]
    }

    /// Why this rank, whose number is `rank`, cannot be in a job with rank 0, if that is so.
    pub fn conflict(&self, rank: u32, first: &RankInfo) -> Option<String> {
        let mut pairs = first.agreed().into_iter().zip(self.agreed());
        let ((what, ours), (_, theirs)) = pairs.find(|(ours, theirs)| ours != theirs)?;
        let (here, there) = (&first.host, &self.host);
        Some(format!(
            "{what} is {ours} on rank 0 ({here}) but {theirs} on rank {rank} ({there}); make them the same"
        ))
    }
}

/// Every rank's [`RankInfo`], each looked up when it is first needed.
pub struct RankInfos<'a> {
    pub job: &'a dyn Bootstrap,
    exchange: Exchange<RankInfo>,
}

impl<'a> RankInfos<'a> {
    /// Publishes this rank's. All ranks must call this.
    pub fn new(job: &'a dyn Bootstrap, own: RankInfo) -> Result<RankInfos<'a>> {
        let mut infos = RankInfos { job, exchange: Exchange::new(job, Some(own))? };
        // From here on, this rank's version is known to be rank 0's.
        infos.get(0)?;
        Ok(infos)
    }

    /// Fails if that rank runs another version.
    pub fn get(&mut self, rank: u32) -> Result<RankInfo> {
        let job = self.job;
        let read = |bytes: &[u8]| {
            let mismatch = match decode::<String>(bytes) {
                Ok(theirs) if theirs != VERSION => {
                    let (first, other, rank) = if rank == 0 {
                        (&*theirs, VERSION, job.name().rank)
                    } else {
                        (VERSION, &*theirs, rank)
                    };
                    format!(
                        "Tramline's version is {first} on rank 0 but {other} on rank {rank}; use one version"
                    )
                }
                _ => match decode(bytes) {
                    Ok(info) => return Ok(info),
                    Err(_) => format!(
                        "rank {rank} does not run Tramline {VERSION}, as this rank does; use one version"
                    ),
                },
            };
            // Ranks of two versions have no other way to tell each other that they give up.
            job.fail_start(&mismatch);
            Err(failure(mismatch))
        };
        self.exchange.get_with(job, rank, read).cloned()
    }
}
