//! Finding a deadlock without Tramline's launcher, by tokens that go round the [ring](super::ring) to rank 0.
//!
//! While rank 0 is stalled it sends a probe each second, which only stalled ranks pass on. If one comes back, the two
//! waves of the launcher's detector follow (Mattern, 1987). A job of one rank passes the tokens to itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tramline_bootstrap::{Blocked, Deadlock, Job};

use crate::Runtime;
use crate::startup::watchdog::Watchdog;

/// What a rank passes to the next.
#[derive(Serialize, Deserialize)]
pub enum Token {
    /// All ranks so far are stalled.
    Probe,
    /// Every rank must confirm its stall.
    Confirm(Wave),
    /// A rank's answer to that. It has no account if it could not confirm.
    Answer(u32, Option<Blocked>),
}

/// After the first wave nothing is in flight, and the second shows that nothing arrived during the first.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wave {
    First,
    Second,
}

/// One rank's part in the waves.
#[derive(Default)]
pub struct RingDetector {
    /// The stall that this rank confirmed in the last first wave.
    confirmed: Option<u64>,
    /// On rank 0, the wave that is under way, and its answers so far.
    wave: Option<(Wave, BTreeMap<u32, Option<Blocked>>)>,
    has_found: bool,
}

/// What follows from a token.
pub enum Step {
    None,
    Pass(Token),
    /// Pass on the question, and then [answer](RingDetector::answer) it. So all ranks answer at once.
    PassAndAnswer(Wave),
    Answer(Wave),
    /// This comes at most once in a job.
    Report(Deadlock),
}

impl RingDetector {
    /// Whether this rank should send a probe now.
    pub fn may_begin(&self, job: &Job, watchdog: &Watchdog) -> bool {
        let is_idle = self.wave.is_none() && !self.has_found;
        job.rank() == 0 && !job.has_own_launcher() && is_idle && watchdog.long_stall().is_some()
    }

    /// Takes a token from the rank before this one.
    pub fn take(&mut self, token: Token, job: &Job, watchdog: &Watchdog) -> Step {
        match (token, job.rank()) {
            (Token::Probe, 0) if self.may_begin(job, watchdog) => self.begin(Wave::First),
            (Token::Probe, 1..) if watchdog.long_stall().is_some() => Step::Pass(Token::Probe),
            (Token::Probe, _) => Step::None,
            (Token::Confirm(wave), 0) => Step::Answer(wave),
            (Token::Confirm(wave), _) => Step::PassAndAnswer(wave),
            (Token::Answer(rank, blocked), 0) => self.collect(rank, blocked, job.size()),
            (answer, _) => Step::Pass(answer),
        }
    }

    /// This rank's answer, for [`RingDetector::take`].
    pub fn answer(&mut self, wave: Wave, job: &Job, runtime: &Runtime, watchdog: &mut Watchdog) -> Token {
        if wave == Wave::First {
            self.confirmed = watchdog.long_stall();
        }
        let is_same = self.confirmed == watchdog.long_stall();
        Token::Answer(job.rank(), is_same.then(|| watchdog.confirm(job, runtime)).flatten())
    }

    fn begin(&mut self, wave: Wave) -> Step {
        self.wave = Some((wave, BTreeMap::new()));
        Step::Pass(Token::Confirm(wave))
    }

    fn collect(&mut self, rank: u32, blocked: Option<Blocked>, size: u32) -> Step {
        let Some((_, answers)) = &mut self.wave else { return Step::None };
        answers.insert(rank, blocked);
        let Some((wave, answers)) = self.wave.take_if(|(_, answers)| answers.len() == size as usize) else {
            return Step::None;
        };
        let accounts: Option<BTreeMap<_, _>> =
            answers.into_iter().map(|(rank, blocked)| Some((rank, blocked?))).collect();
        // If all ranks are finalizing, they only wait for the launcher.
        match (accounts.filter(|accounts| !accounts.values().all(|rank| rank.is_leaving)), wave) {
            (None, _) => Step::None,
            (Some(_), Wave::First) => self.begin(Wave::Second),
            (Some(accounts), Wave::Second) => {
                self.has_found = true;
                Step::Report(Deadlock(accounts))
            }
        }
    }
}
