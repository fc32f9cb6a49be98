//! What a job takes from its ranks' profiles, which may differ or be missing.
//!
//! Both ends reckon credit from the eager limit, and must try the networks in one order. So such a value
//! is used only if every rank that it concerns has the same one; otherwise all of them keep the default.

use serde::{Deserialize, Serialize};
use tramline_settings::{Profile, ProviderName, Settings, info, warn};

use crate::Config;

/// The most useless profiles that a job names.
const MAX_IGNORED: usize = 16;

/// The part of a profile that other ranks depend on, or what several ranks' profiles have in common.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Proposal {
    eager_limits: [Option<usize>; ProviderName::ALL.len()],
    networks: Vec<u8>,
    /// Why a profile is of no use, and the first host where that is so.
    ignored: Vec<(String, String)>,
}

impl Proposal {
    pub fn of(loaded: &Result<Option<Profile>, String>) -> Proposal {
        match loaded {
            Ok(Some(profile)) => Proposal {
                eager_limits: profile.eager_limits,
                networks: profile.networks.iter().map(|&name| name as u8).collect(),
                ignored: Vec::new(),
            },
            Ok(None) => Proposal::default(),
            Err(why) => Proposal { ignored: vec![(why.clone(), super::host_name())], ..Proposal::default() },
        }
    }

    /// Keeps only the values that `other` has too.
    pub fn merge(&mut self, other: &Proposal) {
        for (ours, theirs) in self.eager_limits.iter_mut().zip(other.eager_limits) {
            ours.take_if(|ours| Some(*ours) != theirs);
        }
        if self.networks != other.networks {
            self.networks.clear();
        }
        for theirs in &other.ignored {
            if self.ignored.len() < MAX_IGNORED && self.ignored.iter().all(|ours| ours.0 != theirs.0) {
                self.ignored.push(theirs.clone());
            }
        }
    }

    /// Names each useless profile once, however many ranks have read it.
    pub fn warn_of_ignored(&self) {
        for (why, host) in &self.ignored {
            warn!("on {host}, {why}; it is ignored (run `tramline tune` there)");
        }
    }
}

/// What is left of this rank's profile, given what its node and the whole job have in common.
pub fn agree(own: Option<Profile>, of_node: &Proposal, of_job: &Proposal, crowded: bool) -> Profile {
    let Some(mut profile) = own else { return Profile::default() };
    for name in ProviderName::ALL {
        let common = if name == ProviderName::Shm { of_node } else { of_job }.eager_limits[name as usize];
        if profile.eager_limits[name as usize].take_if(|_| common.is_none()).is_some() {
            info!("the profile's {name}.eager_limit is not used: the ranks differ");
        }
    }
    if of_job.networks.len() != profile.networks.len() {
        info!("the profile's order of networks is not used: the ranks differ");
        profile.networks.clear();
    }
    // All the ranks of a node agree on this too.
    if crowded {
        info!("the profile's values for shm are not used: they are for ranks with a processor each");
        (profile.eager_limits[ProviderName::Shm as usize], profile.single_copy_from) = (None, None);
    }
    info!("from the profile: {}", profile.lines().join("; "));
    profile
}

pub fn config(settings: &Settings, profile: &Profile) -> Config {
    let tuned = |name: ProviderName| Some((name.as_str(), profile.eager_limits[name as usize]?));
    Config {
        eager_limit: settings.eager_limit,
        eager_limits: ProviderName::ALL.into_iter().filter_map(tuned).collect(),
        single_copy_from: profile.single_copy_from,
    }
}
