//! Times by way, size and round, and what may be concluded from them.

use std::collections::BTreeMap;
use std::fmt;

use tramline_settings::Profile;

/// A smaller gain is not worth a departure from the default, however steady it is.
const MIN_GAIN: f64 = 1.05;

/// For each size and way, the seconds in each round.
#[derive(Default)]
pub struct Samples(BTreeMap<(usize, usize), Vec<f64>>);

/// How much faster a setting is than another. Only times of the same round are compared.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gain {
    /// The sum of the logarithms of each size's ratio, by which settings are ranked.
    pub total: f64,
    /// The ratio over the sizes at which the two differ.
    mean: f64,
    /// The greatest ratio at one size, and that size.
    peak: (f64, usize),
    wins: usize,
    rounds: usize,
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

impl Samples {
    pub fn add(&mut self, way: usize, size: usize, seconds: f64) {
        self.0.entry((size, way)).or_default().push(seconds);
    }

    pub fn rounds(&self) -> usize {
        self.0.values().next().map_or(0, Vec::len)
    }

    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes: Vec<_> = self.0.keys().map(|key| key.0).collect();
        sizes.dedup();
        sizes
    }

    pub fn median(&self, way: usize, size: usize) -> Option<f64> {
        self.0.get(&(size, way)).cloned().map(median)
    }

    /// A setting is the way that it takes at each size, which must have been timed there.
    pub fn gain(&self, old: impl Fn(usize) -> usize, new: impl Fn(usize) -> usize) -> Gain {
        let (mut gain, mut differing) = (Gain { rounds: self.rounds(), ..Gain::default() }, 0);
        let mut sums = vec![0.0; gain.rounds];
        for size in self.sizes().into_iter().filter(|&size| old(size) != new(size)) {
            let pairs = self.0[&(size, old(size))].iter().zip(&self.0[&(size, new(size))]);
            let logarithms: Vec<_> = pairs.map(|(old, new)| (old / new).ln()).collect();
            sums.iter_mut().zip(&logarithms).for_each(|(sum, logarithm)| *sum += logarithm);
            let typical = median(logarithms);
            if typical.exp() > gain.peak.0 {
                gain.peak = (typical.exp(), size);
            }
            gain.total += typical;
            differing += 1;
        }
        gain.wins = sums.iter().filter(|&&sum| sum > 0.0).count();
        gain.mean = (gain.total / f64::from(differing.max(1))).exp();
        gain
    }
}

impl Gain {
    /// Whether it is worth having, and won three rounds in four, and more than a coin would by 2.5 standard
    /// deviations. That takes at least seven rounds.
    pub fn is_clear(&self) -> bool {
        let (wins, rounds) = (self.wins as f64, self.rounds as f64);
        self.mean >= MIN_GAIN && wins >= (0.75 * rounds).max(rounds / 2.0 + 1.25 * rounds.sqrt())
    }
}

impl fmt::Display for Gain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Gain { mean, peak: (most, size), wins, rounds, .. } = *self;
        let ([mean, most], size) =
            ([mean, most].map(|ratio| 100.0 * (ratio - 1.0)), Profile::show(Some(size)));
        write!(
            f,
            "{mean:.0}% slower where they differ, {most:.0}% at {size}, and lost {wins} of {rounds} rounds"
        )
    }
}

/// The setting that gains most, if any gains.
pub fn best<T>(gains: impl IntoIterator<Item = (T, Gain)>) -> Option<(T, Gain)> {
    gains.into_iter().filter(|(_, gain)| gain.total > 0.0).max_by(|a, b| a.1.total.total_cmp(&b.1.total))
}

/// Says how far the default is from the best setting.
pub fn distance(key: &str, default: &str, best: Option<(String, Gain)>) -> String {
    match best {
        Some((best, gain)) => {
            let doubt = if gain.is_clear() { "" } else { " (no clear gain)" };
            format!("  {key}: default {default}, best {best}{doubt}\n    the default is {gain}")
        }
        None => format!("  {key}: default {default}, best {default}\n    the default is 0% slower"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Way 1 against way 0, on a machine whose speed doubles and halves from round to round.
    fn gain(ratios: &[f64]) -> Gain {
        let mut samples = Samples::default();
        for (ratio, speed) in ratios.iter().zip([1.0, 2.0].into_iter().cycle()) {
            samples.add(0, 1024, ratio * speed);
            samples.add(1, 1024, speed);
        }
        samples.gain(|_| 0, |_| 1)
    }

    #[test]
    fn only_a_gain_beyond_the_noise_is_clear() {
        assert!(gain(&[1.2; 7]).is_clear());
        assert!(gain(&[1.2, 1.2, 1.2, 1.2, 0.1].repeat(6)).is_clear());
        assert!(!gain(&[1.2; 6]).is_clear());
        assert!(!gain(&[1.04; 100]).is_clear());
        assert!(!gain(&[2.0, 2.0, 0.9].repeat(100)).is_clear());
        assert!(!gain(&[0.5; 100]).is_clear());
    }

    #[test]
    fn a_gain_is_told_by_its_median() {
        let text = "20% slower where they differ, 20% at 1K, and lost 2 of 3 rounds";
        assert_eq!(gain(&[9.0, 1.2, 0.5]).to_string(), text);
    }
}
