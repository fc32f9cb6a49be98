//! One provider's eager limit and, for shared memory, the size from which one copy beats two.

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
const DIRECT: usize = 1;
const PIPELINED: usize = 2;

/// The way that the engine takes at each size.
fn setting(eager_limit: usize, single_copy_from: usize) -> impl Fn(usize) -> usize {
    move |size| match size {
        _ if size <= eager_limit => EAGER,
        _ if size >= single_copy_from => DIRECT,
        _ => PIPELINED,
    }
}

/// Each value of a threshold, with its gain over the default.
type Gains = Vec<(usize, Gain)>;

fn eager_gains(samples: &Samples, limits: RangeInclusive<usize>, default: usize, from: usize) -> Gains {
    let gain = |limit| (limit, samples.gain(setting(default, from), setting(limit, from)));
    samples.sizes().into_iter().filter(|size| limits.contains(size)).map(gain).collect()
}

fn single_copy_gains(samples: &Samples, eager_limit: usize) -> Gains {
    let gain = |from| (from, samples.gain(setting(eager_limit, 0), setting(eager_limit, from)));
    samples.sizes().into_iter().chain([Profile::NEVER]).map(gain).collect()
}

/// The best value that is clearly better than the default.
fn choose(gains: &Gains) -> Option<usize> {
    best(gains.iter().copied().filter(|(_, gain)| gain.is_clear())).map(|best| best.0)
}

/// The limit is never lowered: a program that counts on its sends being buffered would start to hang.
fn raised_limit(samples: &Samples, default: usize, from: Option<usize>) -> Option<usize> {
    choose(&eager_gains(samples, default..=MAX_EAGER, default, from.unwrap_or(0)))
}

fn report(session: &Session, key: &str, default: &str, gains: &Gains) {
    let best = best(gains.iter().copied()).map(|(value, gain)| (Profile::show(Some(value)), gain));
    session.say(distance(key, default, best));
}

pub fn tune(session: &mut Session, provider: ProviderName) -> Result<()> {
    let is_shm = provider == ProviderName::Shm;
    let is_loopback = !is_shm && session.defaults(Choice::Auto)?.provider == "shm";
    let defaults = session.defaults(Choice::Only(vec![provider]))?;
    let limit = defaults.eager_limit;
    let way = |name, eager_limit, single_copy_from, least, most| Way {
        name,
        provider,
        config: Config { eager_limit: Some(eager_limit), single_copy_from, ..Config::default() },
        sizes: (12..24).map(|power| 1 << power).filter(|size| (least..=most).contains(size)).collect(),
    };
    let mut ways = vec![way("eager", MAX_EAGER, 0, 0, MAX_EAGER)];
    if is_shm && defaults.is_direct {
        ways.push(way("single copy", 0, 0, 0, usize::MAX));
        ways.push(way("pipelined", 0, Profile::NEVER, limit + 1, usize::MAX));
    } else {
        ways.push(way("rendezvous", 0, 0, 0, MAX_EAGER));
    }
    let samples = session.race(&ways)?;
    session.tabulate(&ways, &samples, setting(limit, 0));

    let (key, default) = (format!("{provider}.eager_limit"), Profile::show(Some(limit)));
    let against_defaults = eager_gains(&samples, 0..=MAX_EAGER, limit, 0);
    report(session, &key, &default, &against_defaults);
    if let Some(lower) = choose(&against_defaults).filter(|&value| value < limit) {
        let lower = Profile::show(Some(lower));
        session.say(format!("    a lower limit is never stored; TRAMLINE_EAGER_LIMIT={lower} sets it"));
    }
    let mut from = None;
    if ways.len() > PIPELINED {
        let gains = single_copy_gains(&samples, limit);
        report(session, "shm.single_copy_from", "0", &gains);
        from = choose(&gains);
    } else if is_shm {
        session.say("  shm.single_copy_from: not measured, since single copies are denied or turned off");
    }
    let raised = raised_limit(&samples, limit, from);

    if is_loopback {
        session.say("  nothing stored: loopback says little about a network; use -hosts A,B");
    } else if defaults.is_crowded {
        session.say("  nothing stored: the two ranks did not have a processor each");
    } else {
        session.store(|profile| {
            profile.eager_limits[provider as usize] = raised;
            if is_shm {
                profile.single_copy_from = from;
            }
        })?;
        session.say(format!("  stored: {key} = {}", Profile::show(raised)));
        if is_shm {
            session.say(format!("  stored: shm.single_copy_from = {}", Profile::show(from)));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const K: usize = 1 << 10;

    /// The single-copy threshold and the eager limit, where each way has a fixed cost and one for each byte.
    fn chosen(costs: [(f64, f64); 3]) -> (Option<usize>, Option<usize>) {
        let mut samples = Samples::default();
        for (way, (fixed, each)) in costs.into_iter().enumerate().cycle().take(3 * 9) {
            let timed = |&size: &usize| [size <= MAX_EAGER, true, size > 64 * K][way];
            for size in (12..24).map(|power| 1 << power).filter(timed) {
                samples.add(way, size, fixed + each * (size / K) as f64);
            }
        }
        let from = choose(&single_copy_gains(&samples, 64 * K));
        (from, raised_limit(&samples, 64 * K, from))
    }

    #[test]
    fn thresholds_are_put_where_the_ways_cross() {
        assert_eq!(chosen([(0.0, 2.0), (100.0, 1.0), (100.0, 2.0)]), (None, None));
        assert_eq!(chosen([(0.0, 2.0), (400.0, 1.0), (400.0, 2.0)]), (None, Some(256 * K)));
        assert_eq!(chosen([(0.0, 2.0), (3000.0, 1.0), (100.0, 2.0)]), (Some(4096 * K), Some(1024 * K)));
        assert_eq!(chosen([(0.0, 1.0), (0.0, 2.0), (0.0, 1.0)]), (Some(Profile::NEVER), None));
    }

    #[test]
    fn the_eager_limit_is_never_lowered() {
        assert_eq!(chosen([(0.0, 2.0), (0.0, 1.0), (0.0, 2.0)]), (None, None));
    }
}
