//! The operations of reductions.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use bytemuck::Pod;
use tramline_datatype::{Datatype, Element, Kernel, Op};
use tramline_runtime::coll::Reduction;
use tramline_runtime::{Class, Error};

use crate::Result;
use crate::object::{Object, call};

mod sealed {
    pub trait Number {
        const ELEMENT: u8;
    }

    pub trait Reduce<T> {
        /// Runs `start` with this operation. A closure panics unless the collective `blocks`.
        fn lend<R>(
            self,
            blocks: bool,
            start: impl FnOnce(super::Combine) -> crate::Result<R>,
        ) -> crate::Result<R>;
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

/// [`Sum`], [`Product`], [`Min`] or [`Max`]. Only these serve a collective that does not block, since another thread
/// may carry that out:
///
/// ```compile_fail,E0277
/// fn start(world: &tramline::Comm, mut calls: u32) {
///     let _ = world.start_all_reduce(vec![1u8], |a: u8, b: u8| {
///         calls += 1;
///         a | b
///     });
/// }
/// ```
pub trait Builtin<T>: Reduce<T> {}

macro_rules! operations {
    ($($name:ident => $op:ident, $what:literal, $result:literal;)*) => {$(
        #[doc = concat!($what, "\n\n```\n# tramline::launch(3, |world| {")]
        #[doc = "let mut items = [world.rank() + 2];"]
        #[doc = concat!("world.all_reduce(&mut items, tramline::", stringify!($name), ")?;")]
        #[doc = concat!("assert_eq!(items, [", $result, "]);\n# Ok(()) }).unwrap();\n```")]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl<T: Number> sealed::Reduce<T> for $name {
            fn lend<R>(self, _: bool, start: impl FnOnce(Combine) -> Result<R>) -> Result<R> {
                start(Combine::Builtin { op: Op::$op as u8, element: T::ELEMENT })
            }
        }

        impl<T: Number> Reduce<T> for $name {}
        impl<T: Number> Builtin<T> for $name {}
    )*};
}

operations! {
    Sum => Sum, "Adds.", 9;
    Product => Prod, "Multiplies.", 24;
    Min => Min, "Takes the least.", 2;
    Max => Max, "Takes the greatest.", 4;
}

/// A user's closure on bytes. It is given left and right items, and leaves its results in the right ones.
pub struct Closure<'a>(RefCell<&'a mut CombineBytes<'a>>);

type CombineBytes<'a> = dyn FnMut(&[u8], &mut [u8]) + 'a;

/// An operation, as it passes to the runtime's copy of this crate.
#[repr(C, u8)]
pub enum Combine<'a, 'f> {
    Builtin { op: u8, element: u8 },
    Custom { item_size: usize, closure: &'a Object<Closure<'f>> },
}

/// The operation and the element with these codes.
#[inline]
pub(crate) fn decode(op: u8, element: u8) -> tramline_runtime::Result<(Op, Element)> {
    Op::from_code(op).zip(Element::from_code(element)).ok_or_else(unknown)
}

fn unknown() -> Error {
    Error::new(
        Class::UnsupportedOperation,
        "the host's MPI library is too old for this operation; upgrade it",
    )
}

/// # Safety
/// `left` and `right` must be `len` bytes each that do not overlap, and that nothing else uses.
unsafe fn apply(closure: &Object<Closure>, left: *const u8, right: *mut u8, len: usize) -> Result<()> {
    call!(closure, "combine", |closure: &Closure,
                               left: *const u8,
                               right: *mut u8,
                               len: usize|
     -> Result<()> {
        // SAFETY: both are `len` bytes, apart from each other.
        let (left, right) =
            unsafe { (std::slice::from_raw_parts(left, len), std::slice::from_raw_parts_mut(right, len)) };
        closure.0.borrow_mut()(left, right);
        Ok(())
    })
}

impl Combine<'_, '_> {
    /// # Safety
    /// With a closure, the result may be used only on this thread, and while the closure lives.
    #[inline]
    pub(crate) unsafe fn reduction(self) -> tramline_runtime::Result<Reduction> {
        match self {
            Combine::Builtin { op, element } => {
                let (op, element) = decode(op, element)?;
                Ok(Reduction::kernel(Kernel::find(op, element).ok_or_else(unknown)?, element))
            }
            Combine::Custom { item_size, closure } => {
                let item = Datatype::contiguous(item_size, &Datatype::basic(Element::Byte))
                    .map_err(|_| unknown())?;
                let address = std::ptr::from_ref(closure).expose_provenance();
                let combine = move |vectors: tramline_runtime::coll::Vectors| {
                    let (left, right, count) = vectors.into_raw_parts();
                    // SAFETY: the closure lives, on this thread, and the runtime gives two vectors of `count` items.
                    let applied = unsafe {
                        apply(&*(address as *const Object<Closure>), left, right, count * item_size)
                    };
                    applied.expect("the host's MPI library can call a reduction's closure");
                };
                Ok(Reduction::user(Arc::new(combine), &item))
            }
        }
    }
}

impl<T: Pod, F: FnMut(T, T) -> T> sealed::Reduce<T> for F {
    fn lend<R>(mut self, blocks: bool, start: impl FnOnce(Combine) -> Result<R>) -> Result<R> {
        assert!(blocks, "a collective must not outlive its closure");
        let (item_size, mut panic) = (size_of::<T>().max(1), None);
        let mut combine_all = |left: &[u8], right: &mut [u8]| {
            for (left, right) in left.chunks_exact(item_size).zip(right.chunks_exact_mut(item_size)) {
                let item = self(bytemuck::pod_read_unaligned(left), bytemuck::pod_read_unaligned(right));
                right.copy_from_slice(bytemuck::bytes_of(&item));
            }
        };
        // A panic must not unwind through the runtime, so it waits for the collective's end.
        let mut guarded = |left: &[u8], right: &mut [u8]| {
            if panic.is_none() {
                panic = catch_unwind(AssertUnwindSafe(|| combine_all(left, right))).err();
            }
        };
        let result = {
            let closure = Object::new(Closure(RefCell::new(&mut guarded)));
            start(Combine::Custom { item_size, closure: &closure })
        };
        panic.map_or(result, |panic| resume_unwind(panic))
    }
}

impl<T: Pod, F: FnMut(T, T) -> T> Reduce<T> for F {}
