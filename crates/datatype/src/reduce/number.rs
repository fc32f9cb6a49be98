//! The arithmetic of each kind of element.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{BFloat, Half, Quad};

#[cfg(target_arch = "x86_64")]
pub(super) use super::x87::Extended as LongDouble;
#[cfg(not(target_arch = "x86_64"))]
pub(super) use F128 as LongDouble;

/// An element that can be added and multiplied.
pub(super) trait Number: Copy {
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn less(self, other: Self) -> bool;
    fn is_nan(self) -> bool;
}

/// A complex number: its real part, and then its imaginary part.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Complex<T>(pub T, pub T);

/// A value and its index, as they are packed.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Pair<V: Copy, I: Copy>(pub V, pub I);

/// Implements `Number`. `$compute` is expanded for each operator, with that operator's names.
macro_rules! number {
    ($($ty:ty),*: $compute:ident, |$a:ident, $b:ident| $less:expr, $is_nan:expr) => {$(
        impl Number for $ty {
            #[inline(always)]
            fn add(self, other: Self) -> Self { $compute!(self, +, wrapping_add, other) }
            #[inline(always)]
            fn sub(self, other: Self) -> Self { $compute!(self, -, wrapping_sub, other) }
            #[inline(always)]
            fn mul(self, other: Self) -> Self { $compute!(self, *, wrapping_mul, other) }
            #[inline(always)]
            fn less(self, $b: Self) -> bool { let $a = self; $less }
            #[inline(always)]
            fn is_nan(self) -> bool { $is_nan(self) }
        }
    )*};
}

macro_rules! wrapping {
    ($a:expr, $operator:tt, $method:ident, $b:expr) => {
        $a.$method($b)
    };
}

// Of two NaNs the processor keeps its first operand, and the compiler orders operands differently
// from loop to loop. So the choice is made here.
macro_rules! hardware {
    ($a:expr, $operator:tt, $method:ident, $b:expr) => {
        if $a.is_nan() { $a } else { $a $operator $b }
    };
}

macro_rules! software {
    ($a:expr, $operator:tt, $method:ident, $b:expr) => {
        Self(($a.soft() $operator $b.soft()).value.to_bits() as _)
    };
}

/// Declares the kinds that the processor cannot compute in.
macro_rules! soft_floats {
    ($($name:ident($bits:ty) as $soft:ty;)*) => {$(
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name($bits);

        impl $name {
            fn soft(self) -> $soft {
                <$soft>::from_bits(self.0.into())
            }
        }
    )*};
}

soft_floats! {
    F16(u16) as Half;
    BF16(u16) as BFloat;
    F128(u128) as Quad;
}

number!(i8, u8, i16, u16, i32, u32, i64, u64, i128, u128: wrapping, |a, b| a < b, |_| false);
number!(f32, f64: hardware, |a, b| a < b, Self::is_nan);
number!(F16, BF16, F128: software, |a, b| a.soft() < b.soft(), |a: Self| a.soft().is_nan());
