//! A queue in which an entry can be found again by the number that it got.

use std::collections::VecDeque;

/// A first-in, first-out queue that numbers its entries from zero.
pub struct NumberedQueue<T> {
    entries: VecDeque<T>,
    /// The number of the first entry.
    first: usize,
}

impl<T> NumberedQueue<T> {
    pub fn new() -> Self {
        NumberedQueue { entries: VecDeque::new(), first: 0 }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Adds an entry at the back, and gives its number.
    #[inline(always)]
    pub fn push(&mut self, entry: T) -> usize {
        self.entries.push_back(entry);
        self.first + self.entries.len() - 1
    }

    pub fn front(&self) -> Option<&T> {
        self.entries.front()
    }

    pub fn pop(&mut self) -> Option<T> {
        self.entries.pop_front().inspect(|_| self.first += 1)
    }

    /// The entry with this number, unless it has left.
    pub fn get_mut(&mut self, number: usize) -> Option<&mut T> {
        self.entries.get_mut(number.checked_sub(self.first)?)
    }

    pub fn clear(&mut self) {
        self.first += std::mem::take(&mut self.entries).len();
    }
}
