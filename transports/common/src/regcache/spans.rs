//! An interval map in which spans may overlap, but none holds another.
//!
//! Sorted by start, such spans are sorted by end too, so each query is one search.

use std::collections::BTreeMap;

use crate::regcache::Span;

/// A map from address ranges to values.
#[derive(Default)]
pub struct Spans<T> {
    /// From a span's start to its end and value.
    map: BTreeMap<usize, (usize, T)>,
}

impl<T: Copy> Spans<T> {
    /// The value of a span that holds all of `span`.
    pub fn covering(&self, span: &Span) -> Option<T> {
        let (_, &(end, value)) = self.map.range(..=span.start).next_back()?;
        (end >= span.end).then_some(value)
    }

    /// Adds a span that none covers, once those within it have been taken.
    pub fn insert(&mut self, span: Span, value: T) {
        self.map.insert(span.start, (span.end, value));
    }

    pub fn remove(&mut self, start: usize) {
        self.map.remove(&start);
    }

    /// Removes one span that lies wholly in `span`.
    pub fn take_within(&mut self, span: &Span) -> Option<T> {
        let (&start, &(end, value)) = self.map.range(span.start..).next()?;
        (end <= span.end).then(|| self.remove(start)).map(|()| value)
    }

    /// Removes one span that shares an address with `span`.
    pub fn take_overlapping(&mut self, span: &Span) -> Option<T> {
        let (&start, &(end, value)) = self.map.range(..span.end).next_back()?;
        (end > span.start).then(|| self.remove(start)).map(|()| value)
    }
}
