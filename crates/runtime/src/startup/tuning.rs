//! What a job takes from its ranks' profiles, which may differ or be missing.
//!
//! Both ends reckon credit from the eager limit, and must try the networks in one order. So such a value
//! is used only if every rank that it concerns has the same one; otherwise all of them keep the default.

use std::collections::HashSet;

use crate::Config;
use tramline_settings::{Profile, ProviderName, Settings, info, warn};

use crate::startup::cards::Card;

/// Names each useless profile once, however many ranks have read it.
pub fn warn_of_ignored(cards: &[Card]) {
    let mut told = HashSet::new();
    for card in cards {
        if let Some(why) = card.proposal.ignored.as_ref().filter(|&why| told.insert(why)) {
            warn!("on {}, {why}; it is ignored (run `tramline tune` there)", card.host);
        }
    }
}

/// What is left of this rank's profile, given every rank's card.
pub fn agree(own: Option<Profile>, cards: &[Card], is_near: impl Fn(u32) -> bool, crowded: bool) -> Profile {
    let Some(mut profile) = own else { return Profile::default() };
    for name in ProviderName::ALL {
        let limit = &mut profile.eager_limits[name as usize];
        let mut concerned = (0..).zip(cards).filter(|(rank, _)| name != ProviderName::Shm || is_near(*rank));
        if let Some((rank, _)) =
            concerned.find(|(_, card)| card.proposal.eager_limits[name as usize] != *limit)
        {
            info!("the profile's {name}.eager_limit is not used: rank {rank} differs");
            *limit = None;
        }
    }
    if cards.iter().any(|card| card.proposal.networks != cards[0].proposal.networks) {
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
        single_copy_from: profile.single_copy_from.unwrap_or(0),
    }
}
