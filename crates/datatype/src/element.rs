//! The predefined kinds of value.

use std::ffi::c_long;

macro_rules! elements {
    ($($(#[$doc:meta])* $name:ident: $size:expr, $align:expr, $external:expr;)*) => {
        /// A kind of value that reductions and external32 know. Complex numbers are named by their
        /// parts, and the pairs are those of `MPI_MINLOC` and `MPI_MAXLOC`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Element { $($(#[$doc])* $name,)* }

        impl Element {
            /// Every kind, in the order of its code.
            pub const ALL: &[Element] = &[$(Element::$name,)*];

            /// Bytes when packed: a pair has no padding.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(Element::$name => $size,)* }
            }

            /// The alignment that C gives it.
            pub const fn align(self) -> usize {
                match self { $(Element::$name => $align,)* }
            }

            /// Bytes in external32.
            pub const fn external_size(self) -> usize {
                match self { $(Element::$name => $external,)* }
            }
        }
    };
}

const _: () = assert!(size_of::<c_long>() == 8, "Tramline needs a 64-bit machine");

elements! {
    /// Raw bytes: only bitwise operations apply.
    Byte: 1, 1, 1;
    I8: 1, 1, 1;
    U8: 1, 1, 1;
    I16: 2, 2, 2;
    U16: 2, 2, 2;
    I32: 4, 4, 4;
    U32: 4, 4, 4;
    I64: 8, 8, 8;
    U64: 8, 8, 8;
    I128: 16, 16, 16;
    U128: 16, 16, 16;
    /// C's `long`: an `I64` that external32 narrows.
    Long: 8, 8, 4;
    ULong: 8, 8, 4;
    WChar: 4, 4, 2;
    F16: 2, 2, 2;
    /// The upper half of an `F32`.
    BF16: 2, 2, 2;
    F32: 4, 4, 4;
    F64: 8, 8, 8;
    F128: 16, 16, 16;
    /// C's `long double`: 80 bits on x86-64, else the same as `F128`.
    LongDouble: 16, 16, 16;
    ComplexF16: 4, 2, 4;
    ComplexF32: 8, 4, 8;
    ComplexF64: 16, 8, 16;
    ComplexF128: 32, 16, 32;
    ComplexLongDouble: 32, 16, 32;
    Bool: 1, 1, 1;
    /// Fortran's wider `LOGICAL` kinds.
    Bool16: 2, 2, 2;
    Bool32: 4, 4, 4;
    Bool64: 8, 8, 8;
    Bool128: 16, 16, 16;
    ShortInt: 6, 4, 6;
    TwoInt: 8, 4, 8;
    LongInt: 12, 8, 8;
    FloatInt: 8, 4, 8;
    DoubleInt: 12, 8, 12;
    LongDoubleInt: 20, 16, 20;
    TwoFloat: 8, 4, 8;
    TwoDouble: 16, 8, 16;
}

impl Element {
    /// The inverse of `element as u8`.
    #[inline]
    pub fn from_code(code: u8) -> Option<Element> {
        Element::ALL.get(usize::from(code)).copied()
    }

    /// The value and the index, if this is a pair.
    pub const fn pair(self) -> Option<(Element, Element)> {
        use Element::*;
        Some(match self {
            ShortInt => (I16, I32),
            TwoInt => (I32, I32),
            LongInt => (Long, I32),
            FloatInt => (F32, I32),
            DoubleInt => (F64, I32),
            LongDoubleInt => (LongDouble, I32),
            TwoFloat => (F32, F32),
            TwoDouble => (F64, F64),
            _ => return None,
        })
    }

    /// The kind of both parts, if this is a complex number.
    pub(crate) const fn complex_part(self) -> Option<Element> {
        use Element::*;
        Some(match self {
            ComplexF16 => F16,
            ComplexF32 => F32,
            ComplexF64 => F64,
            ComplexF128 => F128,
            ComplexLongDouble => LongDouble,
            _ => return None,
        })
    }
}
