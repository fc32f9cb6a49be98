//! The checks that every [`Provider`] must pass.
//!
//! All ranks live in the calling process. Each check opens a job of its own.
//!
//! ```text
//! Suite::new(|size, job_key| (0..size).map(|rank| open(config(rank, size, job_key))).collect()).run();
//! ```

/// Ends a check with a message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

mod frames;
mod job;
mod memory;
mod node;
#[cfg(test)]
mod tests;
mod transfers;

use std::io::Write;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::{Error, Provider};
use job::Job;

type Outcome<T = ()> = Result<T, String>;
type Opener<'a> = dyn Fn(u32, u64) -> Result<Vec<Box<dyn Provider>>, Error> + 'a;
type Check = fn(&Suite) -> Outcome;

const CHECKS: &[(&str, Check)] = &[
    ("description", frames::description),
    ("sizes", frames::sizes),
    ("stream", frames::stream),
    ("all-to-all", frames::all_to_all),
    ("early-sender", frames::early_sender),
    ("full", frames::full),
    ("lone-frame", frames::lone_frame),
    ("wake", frames::wake),
    ("rest", frames::rest),
    ("threads", frames::threads),
    ("settled", frames::settled),
    ("remote-shapes", transfers::shapes),
    ("remote-large", transfers::large),
    ("remote-many", transfers::many),
    ("remote-read-only", transfers::read_only),
    ("remote-overlap", transfers::overlap),
    ("lost-peer", transfers::lost_peer),
];

/// The checks, and how to open the provider under test.
pub struct Suite<'a> {
    open: Box<Opener<'a>>,
    shrink: usize,
    patience: Duration,
    ranks: u32,
    detects_loss: bool,
    may_refuse_read_only: bool,
    has_remote: Option<bool>,
}

impl<'a> Suite<'a> {
    /// `open(size, job_key)` opens every rank of a new job, in rank order. The suite inserts addresses.
    pub fn new<P: Provider + 'static>(open: impl Fn(u32, u64) -> Result<Vec<P>, Error> + 'a) -> Self {
        let boxed = |provider| Box::new(provider) as Box<dyn Provider>;
        Suite {
            open: Box::new(move |size, key| Ok(open(size, key)?.into_iter().map(boxed).collect())),
            shrink: 1,
            patience: Duration::from_secs(30),
            ranks: 5,
            detects_loss: false,
            may_refuse_read_only: false,
            has_remote: None,
        }
    }

    /// Divides the traffic by `divisor`, for slow machines. Undivided, it is about 200 MB.
    pub fn shrink(self, divisor: usize) -> Self {
        Suite { shrink: divisor.max(1), ..self }
    }

    /// How long one check may take. The default is 30 seconds.
    pub fn patience(self, patience: Duration) -> Self {
        Suite { patience, ..self }
    }

    /// The size of the largest job, at least 3. The default is 5.
    pub fn ranks(self, ranks: u32) -> Self {
        Suite { ranks: ranks.max(3), ..self }
    }

    /// Demands that a peer whose provider was dropped is reported as failed to a rank that sends to it.
    pub fn detects_loss(self) -> Self {
        Suite { detects_loss: true, ..self }
    }

    /// Allows an error from registering memory that is mapped read-only, which some devices cannot do.
    pub fn may_refuse_read_only(self) -> Self {
        Suite { may_refuse_read_only: true, ..self }
    }

    /// Demands that the provider offers, or does not offer, remote memory.
    pub fn has_remote(self, offered: bool) -> Self {
        Suite { has_remote: Some(offered), ..self }
    }

    /// Runs every check, or those whose name holds the text in the variable `CONFORMANCE_ONLY`.
    ///
    /// # Panics
    /// With the name and the finding of each check that failed.
    pub fn run(&self) {
        let only = std::env::var("CONFORMANCE_ONLY").unwrap_or_default();
        let applies = |name: &&str| self.detects_loss || *name != "lost-peer";
        let names: Vec<_> =
            CHECKS.iter().map(|check| check.0).filter(applies).filter(|name| name.contains(&only)).collect();
        assert!(!names.is_empty(), "no check matches CONFORMANCE_ONLY={only}");
        let mut findings = Vec::new();
        for name in names {
            let began = Instant::now();
            let outcome = self.check(name);
            eprintln!(
                "{name}: {} in {:.2?}",
                outcome.as_ref().map_or_else(|e| &e[..], |()| "ok"),
                began.elapsed()
            );
            findings.extend(outcome.err().map(|finding| format!("{name}: {finding}")));
        }
        assert!(findings.is_empty(), "the provider does not conform:\n{}", findings.join("\n"));
    }

    /// Runs one check. If a call into the provider never returns, this aborts the process.
    pub fn check(&self, name: &str) -> Result<(), String> {
        let &(name, check) = CHECKS.iter().find(|check| check.0 == name).ok_or("no such check")?;
        let (_running, ended) = mpsc::channel::<()>();
        let limit = self.patience * 3 + Duration::from_secs(30);
        std::thread::spawn(move || {
            if ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                // Not `eprintln!`, whose text the test harness would hold back.
                let _ = writeln!(std::io::stderr(), "conformance check {name}: a provider call blocks");
                std::process::abort();
            }
        });
        check(self)
    }

    /// Opens a job whose ranks do not know each other yet.
    fn strangers(&self, size: u32) -> Outcome<Job> {
        let providers = (self.open)(size, fastrand::u64(..)).map_err(|e| format!("cannot open: {e}"))?;
        ensure!(providers.len() == size as usize, "asked for {size} ranks, got {}", providers.len());
        Ok(Job::new(providers, Instant::now() + self.patience))
    }

    fn job(&self, size: u32) -> Outcome<Job> {
        let mut job = self.strangers(size)?;
        (0..size).try_for_each(|rank| job.insert_addresses(rank))?;
        Ok(job)
    }

    fn scaled(&self, amount: usize) -> usize {
        amount.div_ceil(self.shrink)
    }
}
