//! One cache's view of the watcher: which memory is watched, and what has changed since it looked.

use std::time::Duration;

use crate::regcache::Span;
use crate::regcache::maps::private_mappings;
use crate::regcache::spans::Spans;
use crate::regcache::uffd::Change;
use crate::regcache::watcher::{self, Watcher};

const EVERYTHING: Change = Change { span: 0..usize::MAX, unmapped: true };

/// How often memory that could not be watched is refused again without a look.
const REFUSALS: u8 = 63;
/// How long to wait for the log to be complete.
const PATIENCE: Duration = Duration::from_millis(250);

/// Whether this release of Linux keeps one flag for all the changes under way, where later ones count them. The
/// first of two changes to end then hides the other.
fn overlooks_changes(release: &str) -> bool {
    let mut numbers = release.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
    (numbers.next(), numbers.next()) < (Some(5), Some(15))
}

/// Whether the process's watcher runs, and how far this cache has read its log.
enum State {
    NotStarted,
    Running { watcher: &'static Watcher, next: u64 },
    Off,
}

/// The memory that one cache has asked the watcher to watch.
pub struct Watch {
    state: State,
    forks: u64,
    generation: u64,
    watched: Spans<()>,
    /// Addresses around the last refusal, and how many more they get.
    refused: (Span, u8),
    /// Whether the last wait for the log ran out. There is no further wait until the log is found complete.
    is_behind: bool,
    /// See [`overlooks_changes`].
    pub overlooks: bool,
    /// Addresses that have just come to be watched, where [`doubts`](Watch::doubts) no longer shows a new mapping.
    pub newly_watched: Option<Span>,
}

impl Watch {
    pub fn new() -> Watch {
        watcher::count_forks();
        Watch {
            state: State::NotStarted,
            forks: watcher::forks(),
            generation: watcher::generation(),
            watched: Spans::default(),
            refused: (0..0, 0),
            is_behind: false,
            overlooks: overlooks_changes(&rustix::system::uname().release().to_string_lossy()),
            newly_watched: None,
        }
    }

    /// Makes sure that changes to `span` are reported from now on, if that can be done.
    pub fn add(&mut self, span: &Span) -> bool {
        if let State::NotStarted = self.state {
            self.state = match Watcher::get() {
                Ok(watcher) => State::Running { watcher, next: watcher.head() },
                Err(_) => State::Off,
            };
        }
        let State::Running { watcher, .. } = self.state else { return false };
        if self.watched.covering(span).is_some() {
            return true;
        }
        // Reading the list of mappings is slow. The chunks of a message touch, so they share a refusal.
        let (near, left) = &mut self.refused;
        if *left > 0 && span.start <= near.end && near.start <= span.end {
            self.refused = (near.start.min(span.start)..near.end.max(span.end), *left - 1);
            return false;
        }
        // The second look leaves out whatever another thread put in place of the rest before the watch began.
        let whole = private_mappings(span).filter(|whole| watcher.register(whole).is_ok());
        let shared = |first: Span, second: Span| first.start.max(second.start)..first.end.min(second.end);
        let Some(whole) = whole.and_then(|whole| Some(shared(whole, private_mappings(span)?))) else {
            self.refused = (span.clone(), REFUSALS);
            return false;
        };
        while self.watched.take_within(&whole).is_some() {}
        self.newly_watched = self.overlooks.then(|| whole.clone());
        self.watched.insert(whole, ());
        true
    }

    /// Whether this process is a fork of the one that called before. Says so once.
    pub fn take_forked(&mut self) -> bool {
        let forked = self.generation != watcher::generation();
        if forked {
            *self = Watch::new();
        }
        forked
    }

    /// Makes [`next_change`](Watch::next_change) complete up to this moment, if that can be done soon.
    pub fn catch_up(&mut self) -> bool {
        let State::Running { watcher, .. } = self.state else { return true };
        let patience = if self.is_behind { Duration::ZERO } else { PATIENCE };
        self.is_behind = !watcher.catch_up(patience);
        !self.is_behind
    }

    /// Whether `span`, which was watched, may have been mapped anew although [`catch_up`](Watch::catch_up) has
    /// found no such change.
    pub fn doubts(&self, span: &Span) -> bool {
        matches!(self.state, State::Running { watcher, .. } if !watcher.has(span))
    }

    /// Addresses whose registrations are stale.
    pub fn next_change(&mut self) -> Option<Span> {
        let State::Running { watcher, next } = &mut self.state else { return None };
        let forks = watcher::forks();
        if std::mem::replace(&mut self.forks, forks) != forks {
            // Unless the kernel copies pinned pages at a fork, the next write leaves them to the child.
            return Some(EVERYTHING.span);
        }
        if *next == watcher.head() {
            return None;
        }
        let change = watcher.change(*next);
        *next = if change.is_some() { *next + 1 } else { watcher.head() };
        let change = change.unwrap_or(EVERYTHING);
        while change.unmapped && self.watched.take_overlapping(&change.span).is_some() {}
        Some(change.span)
    }
}

#[test]
fn linux_counts_changes_from_5_15_on() {
    assert!(["5.11.0", "5.14.0-427.el9.x86_64", "4.18.0", "unknown"].into_iter().all(overlooks_changes));
    assert!(!["5.15.0-91-generic", "6.1.0", "10.0-rc1"].into_iter().any(overlooks_changes));
}
