//! Which work requests of a send queue are complete.

use std::collections::VecDeque;

/// Tells from completions how far a send queue is complete. Work requests have serial numbers from 1, which wrap.
///
/// A completion normally vouches for every earlier request. But Linux's `siw` reports a send or a write while an
/// earlier read still waits for its bytes, so a read counts only once its own completion has come.
#[derive(Default)]
pub struct SendOrder {
    /// The last request for which a completion has come.
    latest: u32,
    /// The reads whose completions have not, oldest first.
    reads: VecDeque<u32>,
}

fn is_after(serial: u32, other: u32) -> bool {
    serial.wrapping_sub(other) as i32 > 0
}

impl SendOrder {
    /// The read must ask for a completion.
    pub fn note_read(&mut self, serial: u32) {
        self.reads.push_back(serial);
    }

    /// Takes a completion, and gives the serial number up to which every request is complete.
    #[inline]
    pub fn complete(&mut self, serial: u32) -> u32 {
        if self.reads.front() == Some(&serial) {
            self.reads.pop_front();
        }
        if is_after(serial, self.latest) {
            self.latest = serial;
        }
        match self.reads.front() {
            Some(&read) if !is_after(read, self.latest) => read.wrapping_sub(1),
            _ => self.latest,
        }
    }
}

#[test]
fn a_later_completion_does_not_vouch_for_a_read() {
    for base in [0, u32::MAX - 3] {
        let mut order = SendOrder { latest: base, ..Default::default() };
        [2, 4, 7].into_iter().for_each(|read| order.note_read(base.wrapping_add(read)));
        let reached =
            [3, 5, 2, 4, 6, 7].map(|serial| order.complete(base.wrapping_add(serial)).wrapping_sub(base));
        assert_eq!(reached, [1, 1, 3, 5, 6, 7]);
    }
}
