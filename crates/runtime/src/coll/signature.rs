//! What the ranks of a reduction compare, to find out that they were given different operations or datatypes.

use std::fmt;

use tramline_datatype::{Element, Op};

use crate::{Class, Error};

/// An operation and a kind of element, in [`Signature::BITS`] bits.
///
/// Kinds that the operation treats alike, such as `int` and `unsigned`, have one signature.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Signature(u16);

const OP_BITS: u32 = 4;

impl Signature {
    pub const BITS: u32 = OP_BITS + 6;
    /// For a collective that combines nothing.
    pub const NONE: Signature = Signature(0);
    /// For all of the user's operations, which cannot be compared across processes.
    pub const USER: Signature = Signature((1 << OP_BITS) - 1);

    #[inline]
    pub fn of(op: Op, element: Element) -> Signature {
        use Element::*;
        let element = match element {
            _ if matches!(op, Op::Band | Op::Bor | Op::Bxor) => Byte,
            U8 | Bool => I8,
            U16 | Bool16 => I16,
            U32 | Bool32 => I32,
            U64 | Long | ULong | Bool64 => I64,
            U128 | Bool128 => I128,
            ComplexF32 if op == Op::Sum => F32,
            ComplexF64 if op == Op::Sum => F64,
            other => other,
        };
        Signature((element as u16) << OP_BITS | (op as u16 + 1))
    }

    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0.into()
    }

    /// Takes the low bits of `bits`.
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Signature {
        Signature(bits as u16 & ((1 << Self::BITS) - 1))
    }

    /// The error for a rank that has this signature and has heard of another.
    #[cold]
    pub fn mismatch(self, other: Signature) -> Error {
        let class = if (self.0 ^ other.0).trailing_zeros() >= OP_BITS { Class::Type } else { Class::Op };
        let message = format!(
            "the ranks disagree on this reduction: it is {self} here and {other} on another rank; pass the same \
             operation and datatype on each"
        );
        Error::new(class, message)
    }
}

const _: () =
    assert!(Op::ALL.len() < (1 << OP_BITS) - 1 && Element::ALL.len() <= 1 << (Signature::BITS - OP_BITS));

impl fmt::Display for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let op = Op::from_code((self.0 as u8 % (1 << OP_BITS)).wrapping_sub(1));
        match op.zip(Element::from_code((self.0 >> OP_BITS) as u8)) {
            Some((op, element)) => {
                write!(formatter, "MPI_{} of {element:?}", format!("{op:?}").to_uppercase())
            }
            None => formatter.write_str("a user's operation"),
        }
    }
}
