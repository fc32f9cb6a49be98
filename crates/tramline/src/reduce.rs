//! The operations of reductions.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bytemuck::Pod;
use tramline_bridge::{Callback, Combine};
use tramline_datatype::{Element, Op};

use crate::Result;

mod sealed {
    pub trait Number {
        const ELEMENT: u8;
    }

    pub trait Reduce<T> {
        /// Runs `collective` with this operation in the bridge's form.
        fn lend(self, collective: impl FnOnce(super::Combine) -> crate::Result<()>) -> crate::Result<()>;
    }
}

pub(crate) use sealed::Number as Coded;

/// A primitive integer or floating-point type, on which the built-in operations work. Integers wrap.
///
/// ```
/// # tramline::launch(2, |world| {
/// fn total<T: tramline::Number>(world: &tramline::Comm, item: T) -> tramline::Result<T> {
///     let mut items = [item];
///     world.all_reduce(&mut items, tramline::Sum).map(|()| items[0])
/// }
/// assert_eq!((total(&world, 0.25f32)?, total(&world, 200u8)?), (0.5, 144));
/// # Ok(()) }).unwrap();
/// ```
pub trait Number: Pod + sealed::Number {}

/// A primitive integer type.
///
/// ```
/// fn takes_integers(_: impl tramline::Integer) {}
/// takes_integers(1usize);
/// ```
pub trait Integer: Number {}

macro_rules! numbers {
    ($($type:ty => $element:ident $(, $integer:ident)?;)*) => {$(
        impl sealed::Number for $type {
            const ELEMENT: u8 = Element::$element as u8;
        }
        impl Number for $type {}
        $(impl $integer for $type {})?
    )*};
}

numbers! {
    i8 => I8, Integer; i16 => I16, Integer; i32 => I32, Integer; i64 => I64, Integer; isize => I64, Integer;
    u8 => U8, Integer; u16 => U16, Integer; u32 => U32, Integer; u64 => U64, Integer; usize => U64, Integer;
    f32 => F32; f64 => F64;
}

/// How a reduction combines two items: [`Sum`], [`Product`], [`Min`], [`Max`], or a closure.
///
/// A closure must be associative, but need not commute: its left argument comes from the lower ranks. The
/// order of combining depends on the number of ranks alone, so floating-point results have the same bits on
/// every rank and in every run. If a closure panics, the panic goes on when the collective has ended;
/// do not catch it, since the other ranks' results are then incomplete.
///
/// ```
/// # tramline::launch(3, |world| {
/// let mut digits = [[world.rank() as u32 + 1, 10]];
/// world.all_reduce(&mut digits, |[a, m]: [u32; 2], [b, n]: [u32; 2]| [a * n + b, m * n])?;
/// assert_eq!(digits[0][0], 123);
/// # Ok(()) }).unwrap();
/// ```
pub trait Reduce<T>: sealed::Reduce<T> {}

macro_rules! operations {
    ($($name:ident => $op:ident, $what:literal, $result:literal;)*) => {$(
        #[doc = concat!($what, "\n\n```\n# tramline::launch(3, |world| {")]
        #[doc = "let mut items = [world.rank() + 2];"]
        #[doc = concat!("world.all_reduce(&mut items, tramline::", stringify!($name), ")?;")]
        #[doc = concat!("assert_eq!(items, [", $result, "]);\n# Ok(()) }).unwrap();\n```")]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl<T: Number> sealed::Reduce<T> for $name {
            fn lend(self, collective: impl FnOnce(Combine) -> Result<()>) -> Result<()> {
                collective(Combine::Builtin { op: Op::$op as u8, element: T::ELEMENT })
            }
        }

        impl<T: Number> Reduce<T> for $name {}
    )*};
}

operations! {
    Sum => Sum, "Adds.", 9;
    Product => Prod, "Multiplies.", 24;
    Min => Min, "Takes the least.", 2;
    Max => Max, "Takes the greatest.", 4;
}

/// A closure, and its panic, which must not unwind through the runtime.
struct Guarded<F> {
    closure: F,
    panic: Option<Box<dyn Any + Send>>,
}

unsafe extern "C" fn combine<T: Pod, F: FnMut(T, T) -> T>(
    data: *mut c_void,
    left: *const u8,
    right: *mut u8,
    count: usize,
) {
    // SAFETY: `lend` passes its closure, and the runtime `count` items on either side.
    unsafe {
        let Guarded { closure, panic: panic @ None } = &mut *data.cast::<Guarded<F>>() else { return };
        let each = |index| {
            let (left, right) = (left.cast::<T>().add(index), right.cast::<T>().add(index));
            right.write_unaligned(closure(left.read_unaligned(), right.read_unaligned()));
        };
        *panic = catch_unwind(AssertUnwindSafe(|| (0..count).for_each(each))).err();
    }
}

impl<T: Pod, F: FnMut(T, T) -> T> sealed::Reduce<T> for F {
    fn lend(self, collective: impl FnOnce(Combine) -> Result<()>) -> Result<()> {
        let mut guarded = Guarded { closure: self, panic: None };
        let with = Callback { function: combine::<T, F> as _, data: (&raw mut guarded).cast() };
        let result = collective(Combine::Custom { size: size_of::<T>().max(1), with });
        guarded.panic.map_or(result, |panic| resume_unwind(panic))
    }
}

impl<T: Pod, F: FnMut(T, T) -> T> Reduce<T> for F {}
