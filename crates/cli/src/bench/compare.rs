//! From rounds to medians, leads and their summary.

use crate::bench::results::{OURS, Outcome, Row, Section, Trouble};

/// The most that one row adds to the mean, so that a few rows cannot carry it.
const CAP: f64 = 4.0;

impl Outcome {
    /// A time that came with wrong data does not count.
    pub fn median(&self) -> Option<f64> {
        let is_wrong = self.problem.as_ref().is_some_and(|problem| problem.kind == Trouble::WrongData);
        let mut sorted = self.rounds.clone();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        (count > 0 && !is_wrong).then(|| (sorted[(count - 1) / 2] + sorted[count / 2]) / 2.0)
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
        let peers = self.results.iter().filter(|(name, _)| *name != OURS);
        let timed = peers.filter_map(|(name, outcome)| Some((name, outcome, outcome.median()?)));
        let (peer, theirs, time) = timed.min_by(|a, b| a.2.total_cmp(&b.2))?;
        let ratios: Vec<_> =
            theirs.rounds.iter().zip(&ours.rounds).map(|(theirs, ours)| theirs / ours).collect();
        Some(Lead {
            peer,
            ratio: time / ours.median()?,
            spread: extremes(&ratios).filter(|_| ratios.len() > 1),
        })
    }
}

pub fn extremes(values: &[f64]) -> Option<(f64, f64)> {
    Some((values.iter().copied().reduce(f64::min)?, values.iter().copied().reduce(f64::max)?))
}

impl Section {
    pub fn raced(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.case.limit_of.is_none())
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
