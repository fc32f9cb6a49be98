//! One cache's view of the watcher: which memory is watched, and what has changed since it looked.

use crate::regcache::Span;
use crate::regcache::maps::private_mappings;
use crate::regcache::spans::Spans;
use crate::regcache::uffd::Change;
use crate::regcache::watcher::{self, Watcher};

const EVERYTHING: Change = Change { span: 0..usize::MAX, unmapped: true };

/// How often memory that could not be watched is refused again without a look.
const REFUSALS: u8 = 63;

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
        // Watching part of a mapping would split it, and `mremap` refuses to span the parts. The second
        // look leaves out whatever another thread put in place of the rest before the watch began.
        let whole = private_mappings(span).filter(|whole| watcher.register(whole).is_ok());
        let Some(whole) = whole.and_then(|_| private_mappings(span)) else {
            self.refused = (span.clone(), REFUSALS);
            return false;
        };
        while self.watched.take_within(&whole).is_some() {}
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

    /// Makes [`next_change`](Watch::next_change) complete up to this moment. False if it never will be.
    pub fn catch_up(&mut self) -> bool {
        if matches!(self.state, State::Running { watcher, .. } if watcher.catch_up().is_err()) {
            self.state = State::Off;
        }
        !matches!(self.state, State::Off)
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
