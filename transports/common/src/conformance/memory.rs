//! Test bytes, and the memory that transfers use.

use std::ptr::null_mut;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};

use super::Outcome;

/// Fills `bytes` with what `seed` stands for.
pub fn fill(bytes: &mut [u8], seed: u64) {
    fastrand::Rng::with_seed(seed).fill(bytes);
}

/// The index of the first byte that differs, for slices of one length.
pub fn difference(got: &[u8], wanted: &[u8]) -> Option<usize> {
    if got == wanted { None } else { got.iter().zip(wanted).position(|(a, b)| a != b) }
}

/// A range of a [`Memory`]. The job keeps that mapped for longer than any span is used.
#[derive(Clone, Copy)]
pub struct Span {
    pub address: usize,
    pub len: usize,
}

impl Span {
    pub fn start(self) -> *mut u8 {
        self.address as *mut u8
    }

    pub fn part(self, offset: usize, len: usize) -> Span {
        assert!(offset + len <= self.len);
        Span { address: self.address + offset, len }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped, and is looked at only when no transfer may be writing it.
        unsafe { std::slice::from_raw_parts(self.start(), self.len) }
    }
}

/// A private anonymous mapping of random bytes.
pub struct Memory(pub Span);

impl Memory {
    pub fn new(len: usize, seed: u64, writable: bool) -> Outcome<Memory> {
        let failed = |error| format!("cannot map {len} bytes: {error}");
        // SAFETY: a new mapping, which nothing else refers to.
        unsafe {
            let start =
                mmap_anonymous(null_mut(), len, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE)
                    .map_err(failed)?;
            let memory = Memory(Span { address: start as usize, len });
            fill(std::slice::from_raw_parts_mut(start.cast(), len), seed);
            if !writable {
                mprotect(start, len, MprotectFlags::READ).map_err(failed)?;
            }
            Ok(memory)
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and the job drops its providers first.
        let _ = unsafe { munmap(self.0.start().cast(), self.0.len) };
    }
}
