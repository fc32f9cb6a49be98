//! User memory of any layout, seen as packed bytes.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use crate::{Datatype, Result, copy};

/// Bytes that pass through the stack at a time between two layouts that both have gaps.
const BOUNCE: usize = 8192;

/// A function that is told the start and the length of a block of user memory, and whether it is to be written.
pub type Watcher = fn(*const u8, usize, bool);

/// A description of memory, like a raw pointer: it neither owns nor borrows what it describes.
#[derive(Clone, Debug)]
pub struct Buf {
    start: *mut u8,
    len: usize,
    /// `None` if the bytes are one run from `start`. Never an empty type.
    layout: Option<Datatype>,
}

// SAFETY: only `unsafe` methods touch the memory, and their callers answer for races.
unsafe impl Send for Buf {}
// SAFETY: a `Buf` only describes memory; every method that touches that is `unsafe`.
unsafe impl Sync for Buf {}

impl Buf {
    pub const EMPTY: Buf = Buf::bytes(ptr::dangling_mut(), 0);

    #[inline]
    pub const fn bytes(start: *mut u8, len: usize) -> Buf {
        Buf { start, len, layout: None }
    }

    /// `count` items from `base`, which may be null for a type with absolute addresses.
    /// Check a user's count with [`Datatype::packed_len`] first: a length too large saturates.
    #[inline]
    pub fn typed(base: *mut u8, count: usize, ty: &Datatype) -> Buf {
        let len = ty.size().saturating_mul(count);
        match ty.run(count) {
            Some(offset) => Buf::bytes(base.wrapping_offset(offset), len),
            None => Buf { start: base, len, layout: Some(ty.clone()) },
        }
    }

    /// As [`Buf::typed`], for at least one byte. The buffer does not count as contiguous, so every access to it is a
    /// copy of this crate's, which first calls `watcher`.
    pub fn watched(base: *mut u8, count: usize, ty: &Datatype, watcher: Watcher) -> Result<Buf> {
        Ok(Buf::typed(base, 1, &Datatype::contiguous(count, ty)?.watched(watcher)?))
    }

    /// Packed bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first byte, if there are no gaps. It may be null if the buffer is empty.
    #[inline]
    pub fn contiguous(&self) -> Option<*mut u8> {
        self.layout.is_none().then_some(self.start)
    }

    /// The addresses from the lowest byte to the highest, gaps included.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        match &self.layout {
            None => self.start.addr()..self.start.addr().saturating_add(self.len),
            Some(ty) => ty.span(self.len / ty.size()).map_or(0..usize::MAX, |(low, len)| {
                let start = self.start.addr().wrapping_add_signed(low);
                start..start.saturating_add(len)
            }),
        }
    }

    /// Whether the two may share a byte. Buffers that only fill each other's gaps count as overlapping.
    #[inline]
    pub fn overlaps(&self, other: &Buf) -> bool {
        let (ours, theirs) = (self.span(), other.span());
        ours.start.max(theirs.start) < ours.end.min(theirs.end)
    }

    /// Packs `out.len()` bytes, from packed byte `offset` on.
    ///
    /// # Safety
    /// That range lies within `len()`; its memory is readable, and does not overlap `out`.
    #[inline]
    pub unsafe fn read(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: the range lies in the buffer, and the slice is valid for its own length.
        unsafe { self.read_raw(offset, out.as_mut_ptr(), out.len()) }
    }

    /// [`Buf::read`] into memory that need not be initialised.
    ///
    /// # Safety
    /// As for `read`, and `out` is writable for `len` bytes.
    #[inline]
    pub unsafe fn read_raw(&self, offset: usize, out: *mut u8, len: usize) {
        debug_assert!(len <= self.len && offset <= self.len - len);
        // SAFETY: the caller's promise. A copy of no bytes is valid for any pointer.
        unsafe {
            match &self.layout {
                None => ptr::copy_nonoverlapping(self.start.wrapping_add(offset), out, len),
                Some(ty) => self.walk::<true>(ty, offset, out, len),
            }
        }
    }

    /// Unpacks `input` to packed byte `offset` and on. Gaps are not touched.
    ///
    /// # Safety
    /// That range lies within `len()`; its memory is writable, and does not overlap `input`.
    #[inline]
    pub unsafe fn write(&self, offset: usize, input: &[u8]) {
        // SAFETY: the range lies in the buffer, and the slice is valid for its own length.
        unsafe { self.write_raw(offset, input.as_ptr(), input.len()) }
    }

    /// [`Buf::write`] from memory that need not be initialised.
    ///
    /// # Safety
    /// As for `write`, and `input` is readable for `len` bytes.
    #[inline]
    pub unsafe fn write_raw(&self, offset: usize, input: *const u8, len: usize) {
        debug_assert!(len <= self.len && offset <= self.len - len);
        // SAFETY: the caller's promise. Unpacking only reads the packed side.
        unsafe {
            match &self.layout {
                None => ptr::copy_nonoverlapping(input, self.start.wrapping_add(offset), len),
                Some(ty) => self.walk::<false>(ty, offset, input.cast_mut(), len),
            }
        }
    }

    #[inline(never)]
    unsafe fn walk<const PACK: bool>(&self, ty: &Datatype, offset: usize, packed: *mut u8, len: usize) {
        if len != 0 {
            // SAFETY: the contract of `read` or `write` is that of `copy`.
            unsafe { copy::items::<PACK>(&ty.0.plan, ty.extent(), self.start, offset, packed, len) }
        }
    }

    /// Copies as many packed bytes as the shorter of the two has.
    ///
    /// # Safety
    /// `source` is readable and `self` is writable. They are the same buffer, or are both
    /// contiguous, or do not overlap.
    #[inline]
    pub unsafe fn copy_from(&self, source: &Buf) {
        let len = self.len.min(source.len);
        // SAFETY: the caller's promise, for a length within both.
        unsafe {
            match (source.contiguous(), self.contiguous()) {
                (Some(from), Some(to)) => ptr::copy(from, to, len),
                (Some(from), None) => self.write_raw(0, from, len),
                (None, Some(to)) => source.read_raw(0, to, len),
                (None, None) => self.bounce(source, len),
            }
        }
    }

    #[inline(never)]
    unsafe fn bounce(&self, source: &Buf, len: usize) {
        let mut space = MaybeUninit::<[u8; BOUNCE]>::uninit();
        for offset in (0..len).step_by(BOUNCE) {
            let (between, step) = (space.as_mut_ptr().cast(), BOUNCE.min(len - offset));
            // SAFETY: the range lies within both buffers, and fits `space`.
            unsafe {
                source.read_raw(offset, between, step);
                self.write_raw(offset, between, step);
            }
        }
    }
}
