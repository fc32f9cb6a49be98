//! Combining an operand into window memory.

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
}
