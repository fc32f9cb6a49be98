//! What the ranks tell each other first, and what they must agree on.

use crate::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tramline_bootstrap::{Job, decode, encode};
use tramline_settings::{Profile, ProviderName, Settings};
use tramline_shm::SegmentExchange;

use crate::startup::failure;
use crate::startup::processors::Processors;
use crate::startup::ring;

/// The version comes first in every release's card, so that any two can name their difference.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The part of a rank's profile that others depend on.
#[derive(Default, Serialize, Deserialize)]
pub struct Proposal {
    pub eager_limits: [Option<usize>; ProviderName::ALL.len()],
    pub networks: Vec<u8>,
    /// Why the rank's profile is of no use.
    pub ignored: Option<String>,
}

impl Proposal {
    pub fn of(loaded: &std::result::Result<Option<Profile>, String>) -> Proposal {
        match loaded {
            Ok(Some(profile)) => Proposal {
                eager_limits: profile.eager_limits,
                networks: profile.networks.iter().map(|&name| name as u8).collect(),
                ignored: None,
            },
            _ => Proposal { ignored: loaded.clone().err(), ..Proposal::default() },
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Card {
    version: String,
    provider: String,
    eager_limit: Option<usize>,
    pub proposal: Proposal,
    pub host: String,
    /// Rank 0's is the job's key.
    pub random: u64,
    pub processors: Processors,
    /// Empty if the rank does without shared memory.
    pub shm: Vec<u8>,
    /// Only under another launcher than Tramline's.
    pub ring: Option<ring::Address>,
}

impl Card {
    pub fn new(settings: &Settings, proposal: Proposal, exchange: Option<&SegmentExchange>) -> Result<Card> {
        let mut random = [0; 8];
        rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty()).map_err(failure)?;
        Ok(Card {
            version: VERSION.into(),
            provider: settings.provider.to_string(),
            eager_limit: settings.eager_limit,
            proposal,
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            random: u64::from_ne_bytes(random),
            processors: Processors::of_this_thread(),
            shm: exchange.map(SegmentExchange::card).unwrap_or_default(),
            ring: None,
        })
    }

    fn agreed(&self) -> [(&'static str, String); 2] {
        let limit = self.eager_limit.map_or("unset".into(), |limit| limit.to_string());
        [("TRAMLINE_PROVIDER", self.provider.clone()), ("TRAMLINE_EAGER_LIMIT", limit)]
    }
}

fn exchange_bytes<T: Serialize>(job: &Job, value: &T) -> Result<Vec<Vec<u8>>> {
    job.exchange(&encode(value).map_err(failure)?).map_err(failure)
}

/// The value that each rank's bytes start with.
fn read<T: DeserializeOwned>(all: &[Vec<u8>]) -> Result<Vec<T>> {
    let read = |(rank, bytes): (usize, &Vec<u8>)| {
        decode(bytes).map_err(|_| {
            failure(format!(
                "rank {rank} does not run Tramline {VERSION}, as this rank does; use one version"
            ))
        })
    };
    all.iter().enumerate().map(read).collect()
}

/// Every rank's value.
pub fn gather<T: Serialize + DeserializeOwned>(job: &Job, value: &T) -> Result<Vec<T>> {
    read(&exchange_bytes(job, value)?)
}

/// Every rank's card, if they all fit together.
pub fn exchange(job: &Job, mine: &Card) -> Result<Vec<Card>> {
    let all = exchange_bytes(job, mine)?;
    let versions: Vec<String> = read(&all)?;
    if let Some(rank) = versions.iter().position(|version| *version != versions[0]) {
        let (first, other) = (&versions[0], &versions[rank]);
        return Err(failure(format!(
            "Tramline's version is {first} on rank 0 but {other} on rank {rank}; use one version"
        )));
    }
    let cards: Vec<Card> = read(&all)?;
    let first = cards[0].agreed();
    for (rank, card) in cards.iter().enumerate() {
        if let Some(((what, ours), (_, theirs))) =
            first.iter().zip(card.agreed()).find(|(ours, theirs)| ours.1 != theirs.1)
        {
            let (here, there) = (&cards[0].host, &card.host);
            return Err(failure(format!(
                "{what} is {ours} on rank 0 ({here}) but {theirs} on rank {rank} ({there}); make them the same"
            )));
        }
    }
    Ok(cards)
}
