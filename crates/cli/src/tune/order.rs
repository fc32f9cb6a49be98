//! Which of several networks is fastest.

use tramline_runtime::Config;
use tramline_settings::{Choice, ProviderName};

use super::samples::{Samples, best, distance};
use super::session::Result;
use super::session::{Session, Way};

const SIZES: [usize; 4] = [8, 4 << 10, 64 << 10, 1 << 20];

/// The ways that clearly beat the default, best first.
fn ahead(samples: &Samples, ways: usize, default: usize) -> Vec<usize> {
    let gain = |way| samples.gain(|_| default, |_| way);
    let mut ahead: Vec<_> = (0..ways).filter(|&way| gain(way).is_clear()).collect();
    ahead.sort_by(|&a, &b| gain(b).total.total_cmp(&gain(a).total));
    ahead
}

pub fn tune(session: &mut Session, providers: &[ProviderName]) -> Result<()> {
    let defaults = session.defaults(Choice::Auto)?;
    let Some(default) = providers.iter().position(|name| name.as_str() == defaults.provider) else {
        session.say(format!("  not measured: by default these hosts use {}", defaults.provider));
        return Ok(());
    };
    let way = |&provider: &ProviderName| Way {
        name: provider.as_str(),
        provider,
        config: Config::default(),
        sizes: SIZES.into(),
    };
    let ways: Vec<_> = providers.iter().map(way).collect();
    let samples = session.race(&ways)?;
    session.tabulate(&ways, &samples, |_| default);
    let gains = (0..ways.len()).map(|way| (ways[way].name.to_owned(), samples.gain(|_| default, |_| way)));
    session.say(distance("networks", defaults.provider, best(gains)));
    if defaults.is_crowded {
        session.say("  nothing stored: the two ranks did not have a processor each");
        return Ok(());
    }
    let order: Vec<_> = ahead(&samples, ways.len(), default).into_iter().map(|way| providers[way]).collect();
    session.store(|profile| profile.networks.clone_from(&order))?;
    let shown = if order.is_empty() { Choice::Auto } else { Choice::Only(order) };
    session.say(format!("  stored: networks = {shown}"));
    Ok(())
}

#[test]
fn networks_that_beat_the_default_go_ahead_of_it() {
    let mut samples = Samples::default();
    for (way, seconds) in [2.0, 3.0, 1.0].into_iter().enumerate().cycle().take(3 * 9) {
        samples.add(way, 8, seconds);
    }
    assert_eq!([0, 1, 2].map(|default| ahead(&samples, 3, default)), [vec![2], vec![2, 0], vec![]]);
}
