//! Combining an operand into window memory.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tramline_datatype::{Element, Kernel, Op};
use tramline_transport::copy::copy;

/// An operation on one kind of element.
///
/// Operands are packed. In a window a value-and-index pair may have a gap, so pairs go one at a time.
#[derive(Clone, Copy)]
pub struct Update {
    op: Op,
    element: Element,
    kernel: Kernel,
}

impl Update {
    /// `None` if the operation is not defined on the element.
    #[inline]
    pub fn new(op: Op, element: Element) -> Option<Update> {
        Some(Update { op, element, kernel: Kernel::find(op, element)? })
    }

    pub(super) fn code(self) -> [u8; 2] {
        [self.op as u8, self.element as u8]
    }

    pub(super) fn from_code([op, element]: [u8; 2]) -> Option<Update> {
        Update::new(Op::from_code(op)?, Element::from_code(element)?)
    }

    /// Whether there is an operand.
    #[inline]
    pub fn writes(self) -> bool {
        self.op != Op::NoOp
    }

    /// The bytes in one element.
    #[inline]
    pub fn unit(self) -> usize {
        self.element.size()
    }

    /// Whether elements must go one at a time.
    #[inline]
    pub fn is_single(self) -> bool {
        self.element.pair().is_some()
    }

    /// Whether the elements are of the kind that network adapters update: integers of 8 bytes.
    #[inline]
    fn is_on_words(self) -> bool {
        matches!(self.element, Element::I64 | Element::U64 | Element::Long | Element::ULong)
    }

    /// What an adapter must add to one element to carry this out, if it can.
    pub(super) fn addend(self, operand: &[u8]) -> Option<u64> {
        match self.op {
            Op::Sum if self.is_on_words() => operand.first_chunk().copied().map(u64::from_ne_bytes),
            Op::NoOp if self.is_on_words() => Some(0),
            _ => None,
        }
    }

    /// The size of the first half of a pair, and the gap after it.
    #[inline]
    fn gap(self) -> Option<(usize, usize)> {
        let (value, index) = self.element.pair()?;
        Some((value.size(), value.size().next_multiple_of(index.align()) - value.size()))
            .filter(|gap| gap.1 > 0)
    }

    /// The window bytes that `len` packed bytes cover, if one step can update that many.
    #[inline]
    pub fn span(self, len: usize) -> Option<usize> {
        let fits = if self.is_single() { len == self.unit() } else { len.is_multiple_of(self.unit()) };
        fits.then(|| len + self.gap().map_or(0, |(_, gap)| gap))
    }

    /// Copies the old elements to `old`, if given, and combines `operand` into them.
    ///
    /// # Safety
    /// `len` is whole elements, or one if [`is_single`](Update::is_single). `target` is valid for those
    /// elements, `old` for `len` bytes, and so is `operand` if the update [`writes`](Update::writes).
    #[inline(always)]
    pub unsafe fn apply(self, target: *mut u8, operand: *const u8, old: Option<*mut u8>, len: usize) {
        let mut packed = [0u8; 32];
        // SAFETY: the caller's promise; a pair with a gap is smaller than `packed`.
        unsafe {
            let gap = self.gap();
            let value = gap.map_or(target, |(first, gap)| {
                copy(target, packed.as_mut_ptr(), first);
                copy(target.add(first + gap), packed[first..].as_mut_ptr(), len - first);
                packed.as_mut_ptr()
            });
            if let Some(old) = old {
                copy(value, old, len);
            }
            if !self.writes() {
                return;
            }
            self.kernel.apply(value, value, operand, len);
            if let Some((first, gap)) = gap {
                copy(value, target, first);
                copy(value.add(first), target.add(first + gap), len - first);
            }
        }
    }

    /// As [`apply`](Update::apply), but also atomic with an adapter's updates, if the elements have any.
    ///
    /// # Safety
    /// As for `apply`.
    #[inline(always)]
    pub unsafe fn apply_at(self, target: Elements, operand: *const u8, old: Option<*mut u8>, len: usize) {
        // SAFETY: the caller's promise, and words are checked to be aligned.
        unsafe {
            if target.is_contested() && self.is_on_words() {
                self.apply_by_word(target.start, operand, old, len);
            } else {
                self.apply(target.start, operand, old, len);
            }
        }
    }

    /// # Safety
    /// As for [`apply`](Update::apply); the elements are aligned words.
    #[inline(never)]
    unsafe fn apply_by_word(self, target: *mut u8, operand: *const u8, old: Option<*mut u8>, len: usize) {
        for at in (0..len).step_by(8) {
            // SAFETY: each word lies within the caller's `len` bytes.
            unsafe {
                let combine = |mut value: u64| {
                    self.apply((&raw mut value).cast(), operand.wrapping_add(at), None, 8);
                    self.writes().then_some(value)
                };
                let word = AtomicU64::from_ptr(target.add(at).cast());
                let (Ok(was) | Err(was)) = word.fetch_update(SeqCst, SeqCst, combine);
                old.inspect(|old| old.add(at).cast::<u64>().write_unaligned(was));
            }
        }
    }
}

/// Where elements of a window are.
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    /// The first byte.
    pub start: *mut u8,
    /// Whether a network adapter may carry out peers' atomics on the window's aligned words.
    pub has_atomics: bool,
}

impl Elements {
    #[inline(always)]
    fn is_contested(self) -> bool {
        self.has_atomics && self.start.addr().is_multiple_of(8)
    }

    /// Copies one element to `old`, and replaces it by `new` if it was `expected`.
    ///
    /// # Safety
    /// The element and `old` must be valid for as many bytes as `new` has, and apart from both operands.
    #[inline(always)]
    pub unsafe fn compare_and_swap(self, [expected, new]: [&[u8]; 2], old: *mut u8) {
        let word = |bytes: &[u8]| bytes.try_into().map(u64::from_ne_bytes);
        // SAFETY: the caller's promise, and a word is checked to be aligned.
        unsafe {
            if let (true, Ok(expected), Ok(new)) = (self.is_contested(), word(expected), word(new)) {
                let element = AtomicU64::from_ptr(self.start.cast());
                let (Ok(was) | Err(was)) = element.compare_exchange(expected, new, SeqCst, SeqCst);
                return old.cast::<u64>().write_unaligned(was);
            }
            copy(self.start, old, new.len());
            if std::slice::from_raw_parts(old, new.len()) == expected {
                copy(new.as_ptr(), self.start, new.len());
            }
        }
    }
}
