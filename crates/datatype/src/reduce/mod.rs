//! The predefined reduction operations.
//!
//! A result depends only on the two operands: not on the instruction set, the alignment, or the
//! element's place in the buffer. Integers wrap. A NaN wins a minimum or maximum.

mod loops;
mod number;
mod operation;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x87;

use loops::{Isa, Loop, keep_left, keep_right, scalar, vector};
use number::{BF16, Complex, F16, F128, LongDouble, Pair};
use operation::{Band, Bor, Bxor, Land, Lor, Lxor, Max, MaxLoc, Min, MinLoc, Prod, Sum};

use crate::Element;

/// A predefined reduction operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    Sum,
    Prod,
    Min,
    Max,
    Land,
    Lor,
    Lxor,
    Band,
    Bor,
    Bxor,
    MinLoc,
    MaxLoc,
    Replace,
    NoOp,
}

impl Op {
    /// Every operation, in the order of its code.
    pub const ALL: &[Op] = {
        use Op::*;
        &[Sum, Prod, Min, Max, Land, Lor, Lxor, Band, Bor, Bxor, MinLoc, MaxLoc, Replace, NoOp]
    };

    /// The inverse of `op as u8`.
    #[inline]
    pub fn from_code(code: u8) -> Option<Op> {
        Op::ALL.get(usize::from(code)).copied()
    }
}

/// One operation on one kind of element, in the widest instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Kernel(Loop, Op);

impl Kernel {
    /// `None` if the standard does not define `op` on `element`.
    #[inline]
    pub fn find(op: Op, element: Element) -> Option<Kernel> {
        choose(op, element, Isa::best()).map(|run| Kernel(run, op))
    }

    #[inline]
    pub fn op(self) -> Op {
        self.1
    }

    /// Sets `out[i] = left[i] op right[i]` over `bytes` of packed elements, of any alignment.
    /// `Replace` gives `right`, and `NoOp` gives `left`.
    ///
    /// # Safety
    /// All three are valid for `bytes`. `out` either equals an input or does not overlap it.
    #[inline]
    pub unsafe fn apply(self, out: *mut u8, left: *const u8, right: *const u8, bytes: usize) {
        // SAFETY: the caller's promise; and `find` chose instructions that this processor has.
        unsafe { (self.0)(out, left, right, bytes) }
    }
}

fn choose(op: Op, element: Element, isa: Isa) -> Option<Loop> {
    use Element as E;
    // Each macro gives the loop for `op` on one Rust type, if `op` is among those named.
    macro_rules! wide {
        ($ty:ty: $($op:ident)*) => {
            match op {
                $(Op::$op => Some(vector::<$ty, $op, { loops::STEP / size_of::<$ty>() }>(isa)),)*
                _ => None,
            }
        };
    }
    macro_rules! plain {
        ($ty:ty: $($op:ident)*) => {
            match op {
                $(Op::$op => Some(scalar::<$ty, $op> as Loop),)*
                _ => None,
            }
        };
    }
    // Only the order depends on the sign, and bitwise operations not even on the width.
    macro_rules! integer {
        ($how:ident, $ty:ty, $unsigned:ty) => {
            $how!($unsigned: Sum Prod Land Lor Lxor)
                .or_else(|| $how!($ty: Min Max))
                .or_else(|| wide!(u8: Band Bor Bxor))
        };
    }
    match element {
        _ if op == Op::Replace => Some(keep_right),
        _ if op == Op::NoOp => Some(keep_left),
        E::Byte => wide!(u8: Band Bor Bxor),
        E::I8 => integer!(wide, i8, u8),
        E::U8 => integer!(wide, u8, u8),
        E::I16 => integer!(wide, i16, u16),
        E::U16 => integer!(wide, u16, u16),
        E::I32 => integer!(wide, i32, u32),
        E::U32 => integer!(wide, u32, u32),
        E::I64 | E::Long => integer!(wide, i64, u64),
        E::U64 | E::ULong => integer!(wide, u64, u64),
        E::I128 => integer!(plain, i128, u128),
        E::U128 => integer!(plain, u128, u128),
        E::WChar => None,
        E::F16 => plain!(F16: Sum Prod Min Max),
        E::BF16 => plain!(BF16: Sum Prod Min Max),
        E::F32 => wide!(f32: Sum Prod Min Max),
        E::F64 => wide!(f64: Sum Prod Min Max),
        E::F128 => plain!(F128: Sum Prod Min Max),
        E::LongDouble => plain!(LongDouble: Sum Prod Min Max),
        E::ComplexF16 => plain!(F16: Sum).or(plain!(Complex<F16>: Prod)),
        E::ComplexF32 => wide!(f32: Sum).or(wide!(Complex<f32>: Prod)),
        E::ComplexF64 => wide!(f64: Sum).or(wide!(Complex<f64>: Prod)),
        E::ComplexF128 => plain!(F128: Sum).or(plain!(Complex<F128>: Prod)),
        E::ComplexLongDouble => plain!(LongDouble: Sum).or(plain!(Complex<LongDouble>: Prod)),
        E::Bool => wide!(u8: Land Lor Lxor),
        E::Bool16 => wide!(u16: Land Lor Lxor),
        E::Bool32 => wide!(u32: Land Lor Lxor),
        E::Bool64 => wide!(u64: Land Lor Lxor),
        E::Bool128 => plain!(u128: Land Lor Lxor),
        E::ShortInt => plain!(Pair<i16, i32>: MinLoc MaxLoc),
        E::TwoInt => plain!(Pair<i32, i32>: MinLoc MaxLoc),
        E::LongInt => plain!(Pair<i64, i32>: MinLoc MaxLoc),
        E::FloatInt => plain!(Pair<f32, i32>: MinLoc MaxLoc),
        E::DoubleInt => plain!(Pair<f64, i32>: MinLoc MaxLoc),
        E::LongDoubleInt => plain!(Pair<LongDouble, i32>: MinLoc MaxLoc),
        E::TwoFloat => plain!(Pair<f32, f32>: MinLoc MaxLoc),
        E::TwoDouble => plain!(Pair<f64, f64>: MinLoc MaxLoc),
    }
}
