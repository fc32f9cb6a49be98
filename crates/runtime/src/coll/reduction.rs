//! How two vectors combine, and the fixed order in which many do.

use std::marker::PhantomData;
use std::sync::Arc;

use tramline_datatype::{Buf, Datatype, Element, Kernel, Op};

use super::memory::{ALIGN, Data, Scratch, Span};
use super::signature::Signature;
use crate::{Class, Error, Result};

/// What a user's function combines: two vectors of items of its datatype, of which the right gets the result.
pub struct Vectors<'a> {
    left: *const u8,
    right: *mut u8,
    count: usize,
    call: PhantomData<&'a ()>,
}

impl Vectors<'_> {
    /// The left, the right, and the number of items in each. They are valid until the function returns.
    pub fn into_raw_parts(self) -> (*const u8, *mut u8, usize) {
        (self.left, self.right, self.count)
    }
}

/// A user's operation. It is given `left`, `right` and a count of items in their datatype's own layout,
/// and leaves its result in `right`.
pub type UserFunction = dyn Fn(Vectors) + Send + Sync;

/// An operation on one datatype. Operands always stand in rank order, so it need not commute.
#[derive(Clone)]
pub struct Reduction {
    how: How,
    /// Vectors are only cut at multiples of this many packed bytes.
    unit: usize,
    signature: Signature,
}

/// What computes a reduction: a built-in loop, or the user's function on a datatype.
#[derive(Clone)]
enum How {
    Kernel(Kernel),
    User(Arc<UserFunction>, Datatype),
}

/// The arguments that all reductions share.
#[derive(Clone)]
pub struct Operands {
    /// `None` takes the input from `recv`.
    pub send: Option<Buf>,
    pub recv: Buf,
    pub op: Reduction,
}

/// Operands that are not contiguous are packed in pieces of about this size.
const PIECE: usize = 32 << 10;

impl Reduction {
    #[inline]
    pub fn kernel(kernel: Kernel, element: Element) -> Reduction {
        Reduction {
            how: How::Kernel(kernel),
            unit: element.size(),
            signature: Signature::of(kernel.op(), element),
        }
    }

    pub fn user(function: Arc<UserFunction>, ty: &Datatype) -> Reduction {
        Reduction { how: How::User(function, ty.clone()), unit: ty.size().max(1), signature: Signature::USER }
    }

    /// Whether it calls the user's code, which may only run on the user's threads.
    #[inline]
    pub fn is_user(&self) -> bool {
        matches!(self.how, How::User(..))
    }

    /// Whether the result has the same bits in any order, as that of a predefined operation on integers has.
    pub(super) fn is_exact(&self) -> bool {
        use Element::{I8, I16, I32, I64, I128};
        let How::Kernel(kernel) = self.how else { return false };
        let is_this = |integer| Signature::of(kernel.op(), integer) == self.signature;
        !matches!(kernel.op(), Op::Replace | Op::NoOp) && [I8, I16, I32, I64, I128].into_iter().any(is_this)
    }

    /// Reduces the packed vectors `block(0)` to `block(count - 1)`, of `len` bytes each, into `out`, in
    /// the order in which every collective does.
    ///
    /// # Safety
    /// All are valid for `len` bytes, and `count` is not zero. `out` overlaps no block, unless there are at
    /// most two and it is one of them.
    #[inline]
    pub unsafe fn reduce_blocks(
        &self,
        out: *mut u8,
        len: usize,
        count: usize,
        block: impl Fn(usize) -> *const u8,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the memory, and the blocks are only read.
        let span = |start: *const u8| unsafe { Span::new(start.cast_mut(), len) };
        match count {
            2 => self.apply(span(out), span(block(0)), span(block(1))),
            _ => self.fold(span(out), count, &|index| span(block(index))),
        }
    }

    /// Sets `right` to `left` combined with `right`.
    ///
    /// # Safety
    /// Both are valid and equally long.
    pub unsafe fn reduce_local(&self, left: Buf, right: Buf) -> Result<()> {
        // SAFETY: the memory is valid during this call, and the views do not outlive it.
        let (left, right) = unsafe { (Data::new(left), Data::new(right)) };
        if let (Some(left), Some(right)) = (left.span(), right.span()) {
            return self.apply(right, left, right);
        }
        let piece = self.round(PIECE);
        let scratch = [Scratch::new(piece)?, Scratch::new(piece)?];
        for range in pieces(right.len(), piece) {
            let out = right.view(range.clone(), scratch[0].span());
            self.apply(out, left.view(range.clone(), scratch[1].span()), out)?;
            right.commit(range.start, out);
        }
        Ok(())
    }

    /// The largest whole number of items within `len` bytes, but at least one; in bytes.
    #[inline]
    pub(super) fn round(&self, len: usize) -> usize {
        (len / self.unit).max(1) * self.unit
    }

    /// What ranks compare before they reduce `len` bytes. With none, every operation gives the same.
    #[inline]
    pub(super) fn signature(&self, len: usize) -> Signature {
        if len == 0 { Signature::NONE } else { self.signature }
    }

    pub(super) fn unit(&self) -> usize {
        self.unit
    }

    /// `out` may be `left` or `right`. It is cheapest for a user's operation if it is not `left`.
    #[inline]
    pub(super) fn apply(&self, out: Span, left: Span, right: Span) -> Result<()> {
        assert!(left.len() == out.len() && right.len() == out.len());
        match &self.how {
            _ if out.len() == 0 => {}
            // SAFETY: the spans are valid and equally long.
            How::Kernel(kernel) => unsafe {
                kernel.apply(out.start(), left.start(), right.start(), out.len())
            },
            How::User(function, ty) => {
                for range in pieces(out.len(), self.round(PIECE)) {
                    let [out, left, right] = [out, left, right].map(|span| span.slice(range.clone()));
                    call_user(function.as_ref(), ty, out, left, right)?;
                }
            }
        }
        Ok(())
    }

    /// As [`Reduction::reduce_blocks`].
    pub(super) fn fold<'a>(&self, out: Span, count: usize, block: &dyn Fn(usize) -> Span<'a>) -> Result<()> {
        let spare = Scratch::new(out.len() * (count.ilog2() as usize).saturating_sub(1))?;
        out.copy_from(self.subtree(0, count, block, out, spare.span())?);
        Ok(())
    }

    /// Gives the value of blocks `first..first + count`: in `out`, unless there is only one.
    fn subtree<'a: 'b, 'b>(
        &self,
        first: usize,
        count: usize,
        block: &dyn Fn(usize) -> Span<'a>,
        out: Span<'b>,
        spare: Span<'b>,
    ) -> Result<Span<'b>> {
        if count == 1 {
            return Ok(block(first));
        }
        let half = count.next_power_of_two() / 2;
        let left = self.subtree(first, half, block, out, spare)?;
        let right = match count - half {
            1 => block(first + half),
            rest => {
                self.subtree(first + half, rest, block, spare.first(out.len()), spare.after(out.len()))?
            }
        };
        self.apply(out, left, right)?;
        Ok(out)
    }
}

/// Cuts `0..len` into ranges of `piece` bytes and a shorter last one.
pub(super) fn pieces(len: usize, piece: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..len).step_by(piece).map(move |start| start..len.min(start + piece))
}

fn call_user(function: &UserFunction, ty: &Datatype, out: Span, left: Span, right: Span) -> Result<()> {
    let count = out.len() / ty.size();
    if ty.run(count) == Some(0) && out.start() != left.start() {
        out.copy_from(right);
        function(Vectors { left: left.start(), right: out.start(), count, call: PhantomData });
        return Ok(());
    }
    let (left, right) = (LaidOut::new(ty, left)?, LaidOut::new(ty, right)?);
    function(Vectors { left: left.base, right: right.base, count, call: PhantomData });
    right.data().read(0, out);
    Ok(())
}

/// Packed items, spread out in scratch memory as their datatype says.
struct LaidOut {
    base: *mut u8,
    buf: Buf,
    _scratch: Scratch,
}

impl LaidOut {
    fn new(ty: &Datatype, packed: Span) -> Result<Self> {
        let count = packed.len() / ty.size();
        // Users' code often copies whole items, padding included, so the bounds count as well as the data.
        let (lb, true_lb, extent) = (ty.lb() as i128, ty.true_lb() as i128, ty.extent() as i128);
        let mut item = true_lb..true_lb + ty.true_extent() as i128;
        if lb <= item.end && item.start <= lb + extent {
            item = item.start.min(lb)..item.end.max(lb + extent);
        }
        let last = extent * (count as i128 - 1);
        let low = (item.start + last.min(0)).div_euclid(ALIGN as i128) * ALIGN as i128;
        let len = usize::try_from(item.end + last.max(0) - low).map_err(|_| {
            Error::new(Class::NoMem, "the datatype of this reduction spans more than all memory")
        })?;
        let scratch = Scratch::new(len)?;
        let base = scratch.span().start().wrapping_offset(-low as isize);
        let laid_out = LaidOut { base, buf: Buf::typed(base, count, ty), _scratch: scratch };
        laid_out.data().write(0, packed);
        Ok(laid_out)
    }

    fn data(&self) -> Data<'_> {
        // SAFETY: the scratch covers every byte of the items, and lives as long as `self`.
        unsafe { Data::new(self.buf.clone()) }
    }
}
