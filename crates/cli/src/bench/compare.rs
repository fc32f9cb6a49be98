//! From rounds to medians, leads and their summary.

use crate::bench::results::{OURS, Outcome, Row, Section, TWIN, Trouble};

/// The most that one row adds to the mean, so that a few rows cannot carry it.
const CAP: f64 = 4.0;

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len().checked_sub(1)? / 2)? + values[values.len() / 2]) / 2.0)
}

fn ratios(theirs: &[f64], ours: &[f64]) -> Vec<f64> {
    theirs.iter().zip(ours).map(|(theirs, ours)| theirs / ours).collect()
}

impl Outcome {
    /// A time that came with wrong data does not count.
    pub fn median(&self) -> Option<f64> {
        let is_wrong = self.problem.as_ref().is_some_and(|problem| problem.kind == Trouble::WrongData);
        median(self.rounds.clone()).filter(|_| !is_wrong)
    }

    /// This time divided by `ours`: the median over the turns that both took, or else that of the medians.
    fn over(&self, ours: &Outcome) -> Option<f64> {
        let of_medians = self.median()? / ours.median()?;
        let is_paired = self.turns.len() == ours.turns.len();
        Some(median(ratios(&self.turns, &ours.turns)).filter(|_| is_paired).unwrap_or(of_medians))
    }
}

/// The fastest peer's time divided by ours: above 1, we lead.
pub struct Lead<'a> {
    pub peer: &'a str,
    pub ratio: f64,
    /// The least and the greatest ratio within one round, if there were several.
    pub spread: Option<(f64, f64)>,
}

impl Row {
    /// A peer's rounds count even if it failed later. Ours do not.
    pub fn lead(&self) -> Option<Lead<'_>> {
        let ours = self.results.get(OURS).filter(|ours| ours.problem.is_none())?;
        let peers = self.results.iter().filter(|(name, _)| ![OURS, TWIN].contains(&name.as_str()));
        let timed = peers.filter_map(|(name, outcome)| Some((name, outcome, outcome.over(ours)?)));
        let (peer, theirs, ratio) = timed.min_by(|a, b| a.2.total_cmp(&b.2))?;
        let ratios = ratios(&theirs.rounds, &ours.rounds);
        Some(Lead { peer, ratio, spread: extremes(&ratios).filter(|_| ratios.len() > 1) })
    }
}

pub fn extremes(values: &[f64]) -> Option<(f64, f64)> {
    Some((values.iter().copied().reduce(f64::min)?, values.iter().copied().reduce(f64::max)?))
}

impl Section {
    pub fn raced(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.case.limit_of.is_none())
    }

    /// How far Tramline's second run is from its first. A lead within that much of 1x decides nothing.
    pub fn noise(&self) -> Option<String> {
        let gap = |row: &Row| Some(row.results.get(TWIN)?.over(row.results.get(OURS)?)?.ln().abs());
        let gaps: Vec<_> = self.raced().filter_map(|row| Some((100.0 * gap(row)?.exp_m1(), row))).collect();
        let (worst, row) = gaps.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(format!(
            "noise, as Tramline against itself: within {:.0}% in half of {} rows, and {worst:.0}% at worst ({})",
            median(gaps.iter().map(|gap| gap.0).collect())?,
            gaps.len(),
            row.case.name()
        ))
    }

    pub fn summary(&self) -> Option<String> {
        let leads: Vec<_> = self.raced().filter_map(|row| Some((row.lead()?.ratio, row))).collect();
        let (worst, row) = leads.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        let mean = (leads.iter().map(|lead| lead.0.min(CAP).ln()).sum::<f64>() / leads.len() as f64).exp();
        Some(format!(
            "lead over each row's fastest peer, counted up to {CAP}x: geometric mean {mean:.2}x, \
             worst {worst:.2}x ({}), {} of {} rows",
            row.case.name(),
            leads.len(),
            self.raced().count()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drift_that_both_meet_cancels_out() {
        let outcome = |turns: &[f64]| Outcome {
            rounds: median(turns.to_vec()).into_iter().collect(),
            turns: turns.to_vec(),
            problem: None,
        };
        // The machine becomes three times as slow in the middle of the third turn.
        let (ours, theirs) = (outcome(&[1.0, 1.0, 1.0, 3.0, 3.0]), outcome(&[2.0, 2.0, 6.0, 6.0, 6.0]));
        assert_eq!(theirs.over(&ours), Some(2.0));
        assert_eq!(Outcome { turns: Vec::new(), ..theirs }.over(&ours), Some(6.0));
    }
}
