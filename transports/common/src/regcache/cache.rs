//! The registrations, and which of them to keep.

use std::collections::BTreeMap;

use crate::{Access, RegionId};
use slab::Slab;

use crate::regcache::Span;
use crate::regcache::spans::Spans;
use crate::regcache::watch::Watch;

/// The most registrations kept, however small: a device has only so many.
const MAX_KEPT: usize = 4096;

/// What a cache has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Requests that a kept registration served.
    pub hits: u64,
    /// Requests that needed a new registration.
    pub misses: u64,
    /// Misses on memory that could not be watched, and so was not kept.
    pub unwatched: u64,
    /// Registrations dropped because their memory changed.
    pub invalidations: u64,
    /// Registrations dropped to make room.
    pub evictions: u64,
    /// Bytes registered now, in whole pages.
    pub pinned: u64,
    /// The most that `pinned` has been.
    pub peak_pinned: u64,
}

impl Stats {
    /// The counts by name, for a provider's `counters`.
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("cache_hits", self.hits),
            ("cache_misses", self.misses),
            ("cache_unwatched", self.unwatched),
            ("cache_invalidations", self.invalidations),
            ("cache_evictions", self.evictions),
            ("pinned_bytes", self.pinned),
            ("peak_pinned_bytes", self.peak_pinned),
        ]
    }
}

/// One registration, and its users.
struct Entry<R> {
    /// `None` in a forked child, where it is the parent's.
    registration: Option<R>,
    span: Span,
    access: Access,
    users: usize,
    /// Whether it is in the index. If not, it ends with its last user.
    kept: bool,
    /// Its key in `idle`, while it has no user.
    released: u64,
}

/// Registrations of type `R`, which deregisters when dropped.
///
/// In a forked child, the registrations that it inherited are neither used again nor dropped.
pub struct Cache<R> {
    entries: Slab<Entry<R>>,
    /// The kept entries, for each [`Access`].
    index: [Spans<usize>; 2],
    /// The entries with no user, least recently used first.
    idle: BTreeMap<u64, usize>,
    releases: u64,
    budget: usize,
    watch: Watch,
    blind: bool,
    stats: Stats,
}

impl<R> Cache<R> {
    /// A cache that drops unused registrations while more than `budget` bytes are registered; see
    /// [`default_budget`](crate::regcache::default_budget). It starts no thread before its first miss, and with a
    /// budget of zero it watches no memory.
    pub fn new(budget: usize) -> Cache<R> {
        Cache {
            entries: Slab::new(),
            index: Default::default(),
            idle: BTreeMap::new(),
            releases: 0,
            budget,
            watch: Watch::new(),
            blind: false,
            stats: Stats::default(),
        }
    }

    /// Keeps stale registrations from now on, so that a test can show that it would notice them.
    #[doc(hidden)]
    pub fn switch_off_invalidation(&mut self) {
        self.blind = true;
    }

    /// Acts as on a kernel that can overlook a change, and hides every change so far.
    #[cfg(test)]
    pub(super) fn overlook_changes(&mut self) {
        self.watch.overlooks = true;
        self.watch.catch_up();
        while self.watch.next_change().is_some() {}
    }

    /// Finds or makes a registration that covers `len` bytes at `start`, and holds it until
    /// [`release`](Cache::release). Several holders may get the same id; each releases it.
    ///
    /// `register` is given the start and length of the whole pages. If it fails while unused
    /// registrations are kept, they are dropped and it is called once more.
    pub fn acquire<E>(
        &mut self,
        start: *mut u8,
        len: usize,
        access: Access,
        mut register: impl FnMut(*mut u8, usize) -> Result<R, E>,
    ) -> Result<RegionId, E> {
        let page = rustix::param::page_size();
        let span = start.addr() / page * page..(start.addr() + len).next_multiple_of(page);
        if !self.blind {
            self.disown_after_fork();
            if !self.watch.catch_up() {
                self.invalidate(&(0..usize::MAX));
            }
            self.sweep();
            if self.watch.overlooks && self.find(&span, access).is_some() && self.watch.doubts(&span) {
                self.invalidate(&span);
            }
        }
        if let Some(id) = self.find(&span, access) {
            let entry = &mut self.entries[id];
            if entry.users == 0 {
                self.idle.remove(&entry.released);
            }
            entry.users += 1;
            self.stats.hits += 1;
            return Ok(RegionId(id as u64));
        }

        self.stats.misses += 1;
        // The watch comes first, so that no change falls between pinning and watching.
        let kept = self.budget > 0 && self.watch.add(&span);
        self.stats.unwatched += u64::from(!kept);
        if let Some(newly_watched) = self.watch.newly_watched.take() {
            self.invalidate(&newly_watched);
        }
        for weaker in 0..=access as usize {
            while kept && let Some(id) = self.index[weaker].take_within(&span) {
                self.retire(id);
            }
        }
        self.shrink(self.budget.saturating_sub(span.len()));
        let mut attempt = || register(start.with_addr(span.start), span.len());
        let registration = match attempt() {
            Err(_) if self.evict_unused() => attempt(),
            result => result,
        }?;
        self.stats.pinned += span.len() as u64;
        self.stats.peak_pinned = self.stats.peak_pinned.max(self.stats.pinned);
        let registration = Some(registration);
        let id = self.entries.insert(Entry {
            registration,
            span: span.clone(),
            access,
            users: 1,
            kept,
            released: 0,
        });
        if kept {
            self.index[access as usize].insert(span, id);
        }
        Ok(RegionId(id as u64))
    }

    /// The registration that `id` holds.
    pub fn get(&self, id: RegionId) -> &R {
        self.entries[id.0 as usize].registration.as_ref().expect("a region does not survive a fork")
    }

    /// Ends one hold on a registration.
    pub fn release(&mut self, id: RegionId) {
        self.sweep();
        let id = id.0 as usize;
        let entry = &mut self.entries[id];
        entry.users -= 1;
        if entry.users == 0 && entry.kept {
            self.releases += 1;
            entry.released = self.releases;
            self.idle.insert(self.releases, id);
            self.shrink(self.budget);
        } else if entry.users == 0 {
            self.remove(id);
        }
    }

    /// Unpins memory that the program has given back. It costs a few loads when there is none, so call
    /// it now and then; right bytes do not depend on it.
    pub fn sweep(&mut self) {
        if !self.blind {
            self.disown_after_fork();
            while let Some(span) = self.watch.next_change() {
                self.invalidate(&span);
            }
        }
    }

    /// Drops every registration that nobody holds, and returns whether there was one.
    pub fn evict_unused(&mut self) -> bool {
        let any = !self.idle.is_empty();
        self.shrink(0);
        any
    }

    /// What the cache has done so far.
    pub fn stats(&self) -> Stats {
        self.stats
    }

    fn find(&self, span: &Span, access: Access) -> Option<usize> {
        self.index[access as usize..].iter().find_map(|index| index.covering(span))
    }

    fn disown_after_fork(&mut self) {
        if self.watch.take_forked() {
            // The device's descriptor is shared, so deregistering here would take them from the parent.
            self.entries.iter_mut().for_each(|(_, entry)| std::mem::forget(entry.registration.take()));
            self.invalidate(&(0..usize::MAX));
        }
    }

    fn invalidate(&mut self, span: &Span) {
        while let Some(id) = self.index.iter_mut().find_map(|index| index.take_overlapping(span)) {
            self.stats.invalidations += 1;
            self.retire(id);
        }
    }

    fn shrink(&mut self, bytes: usize) {
        while (self.stats.pinned > bytes as u64 || self.idle.len() > MAX_KEPT)
            && let Some((_, &id)) = self.idle.first_key_value()
        {
            let entry = &self.entries[id];
            self.index[entry.access as usize].remove(entry.span.start);
            self.stats.evictions += 1;
            self.retire(id);
        }
    }

    /// Ends an entry that has left the index, now or when its last user does.
    fn retire(&mut self, id: usize) {
        let entry = &mut self.entries[id];
        entry.kept = false;
        if entry.users == 0 {
            self.idle.remove(&entry.released);
            self.remove(id);
        }
    }

    fn remove(&mut self, id: usize) {
        self.stats.pinned -= self.entries.remove(id).span.len() as u64;
    }
}

impl<R> Drop for Cache<R> {
    fn drop(&mut self) {
        self.disown_after_fork();
    }
}

// The index is searched from the access asked for upwards.
const _: () = assert!(Access::Read as usize == 0 && Access::ReadWrite as usize == 1);
