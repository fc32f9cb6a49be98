//! One provider's eager limit.

use std::ops::RangeInclusive;

use tramline_runtime::Config;
use tramline_settings::{Choice, Profile, ProviderName};

use super::samples::{Gain, Samples, best, distance};
use super::session::Result;
use super::session::{Session, Way};

/// A peer may keep twice the eager limit waiting in memory, so this is as far as it is raised.
const MAX_EAGER: usize = 1 << 20;

// Indices of the ways.
const EAGER: usize = 0;
const RENDEZVOUS: usize = 1;

/// The way that the engine takes at each size.
fn setting(eager_limit: usize) -> impl Fn(usize) -> usize {
    move |size| if size <= eager_limit { EAGER } else { RENDEZVOUS }
}

/// Each value of the limit, with its gain over the default.
type Gains = Vec<(usize, Gain)>;

fn eager_gains(samples: &Samples, limits: RangeInclusive<usize>, default: usize) -> Gains {
    let gain = |limit| (limit, samples.gain(setting(default), setting(limit)));
    samples.sizes().into_iter().filter(|size| limits.contains(size)).map(gain).collect()
}

/// The best value that is clearly better than the default.
fn choose(gains: &Gains) -> Option<usize> {
    best(gains.iter().copied().filter(|(_, gain)| gain.is_clear())).map(|best| best.0)
}

/// The limit is never lowered: a program that counts on its sends being buffered would start to hang.
fn raised_limit(samples: &Samples, default: usize) -> Option<usize> {
    choose(&eager_gains(samples, default..=MAX_EAGER, default))
}

pub fn tune(session: &mut Session, provider: ProviderName) -> Result<()> {
    let is_loopback = provider != ProviderName::Shm && session.defaults(Choice::Auto)?.provider == "shm";
    let defaults = session.defaults(Choice::Only(vec![provider]))?;
    let limit = defaults.eager_limit;
    let way = |name, eager_limit| Way {
        name,
        provider,
        config: Config { eager_limit: Some(eager_limit), ..Config::default() },
        sizes: (12..=MAX_EAGER.ilog2()).map(|power| 1 << power).collect(),
    };
    let ways = [way("eager", MAX_EAGER), way("rendezvous", 0)];
    let samples = session.race(&ways)?;
    session.tabulate(&ways, &samples, setting(limit));

    let (key, against_default) =
        (format!("{provider}.eager_limit"), eager_gains(&samples, 0..=MAX_EAGER, limit));
    let best = best(against_default.iter().copied()).map(|(value, gain)| (Profile::show(Some(value)), gain));
    session.say(distance(&key, &Profile::show(Some(limit)), best));
    if let Some(lower) = choose(&against_default).filter(|&value| value < limit) {
        let lower = Profile::show(Some(lower));
        session.say(format!("    a lower limit is never stored; TRAMLINE_EAGER_LIMIT={lower} sets it"));
    }
    let raised = raised_limit(&samples, limit);

    if is_loopback {
        session.say("  nothing stored: loopback says little about a network; use -hosts A,B");
    } else if defaults.is_crowded {
        session.say("  nothing stored: the two ranks did not have a processor each");
    } else {
        session.store(|profile| profile.eager_limits[provider as usize] = raised)?;
        session.say(format!("  stored: {key} = {}", Profile::show(raised)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const K: usize = 1 << 10;

    /// The eager limit, where each way has a fixed cost and one for each byte.
    fn chosen(costs: [(f64, f64); 2]) -> Option<usize> {
        let mut samples = Samples::default();
        for (way, (fixed, each)) in costs.into_iter().enumerate().cycle().take(2 * 9) {
            for size in (12..=20).map(|power| 1 << power) {
                samples.add(way, size, fixed + each * (size / K) as f64);
            }
        }
        raised_limit(&samples, 64 * K)
    }

    #[test]
    fn the_limit_is_put_where_the_ways_cross() {
        assert_eq!(chosen([(0.0, 2.0), (100.0, 1.0)]), None);
        assert_eq!(chosen([(0.0, 2.0), (400.0, 1.0)]), Some(256 * K));
        assert_eq!(chosen([(0.0, 2.0), (3000.0, 1.0)]), Some(1024 * K));
    }

    #[test]
    fn the_eager_limit_is_never_lowered() {
        assert_eq!(chosen([(0.0, 2.0), (0.0, 1.0)]), None);
    }
}
