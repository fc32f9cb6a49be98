//! The loops of the kernels, compiled once for each instruction set.
//!
//! All have the safety contract of `Kernel::apply`, and any bits must be a valid `T`.

use super::operation::Operation;

pub(super) type Loop = unsafe fn(out: *mut u8, left: *const u8, right: *const u8, bytes: usize);

/// Bytes that a vector loop takes at a time.
pub(super) const STEP: usize = 64;

/// An instruction set that the loops are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Isa {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    #[inline]
    pub fn best() -> Isa {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            let wide = is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512dq");
            return if wide { Isa::Avx512 } else { Isa::Avx2 };
        }
        Isa::Baseline
    }
}

/// The loop for `isa` that takes `N` elements at a time.
pub(super) fn vector<T: Copy, O: Operation<T>, const N: usize>(isa: Isa) -> Loop {
    #[cfg(target_arch = "x86_64")]
    macro_rules! compiled_for {
        ($features:literal) => {{
            #[target_feature(enable = $features)]
            unsafe fn run<T: Copy, O: Operation<T>, const N: usize>(
                out: *mut u8,
                left: *const u8,
                right: *const u8,
                bytes: usize,
            ) {
                // SAFETY: the same contract.
                unsafe { stepped::<T, O, N>(out, left, right, bytes) }
            }
            run::<T, O, N>
        }};
    }
    match isa {
        Isa::Baseline => stepped::<T, O, N>,
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => compiled_for!("avx2"),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 => compiled_for!("avx2,avx512bw,avx512dq"),
    }
}

/// Hides a loop's counter from the compiler. It would otherwise vectorise across steps, with gathers and scatters
/// that are several times slower than one vector for each step.
#[inline(always)]
fn opaque(mut value: usize) -> usize {
    // SAFETY: the assembly is only a comment.
    unsafe { std::arch::asm!("/* {0} */", inout(reg) value, options(nomem, nostack, preserves_flags)) };
    value
}

/// Loads a whole step before it stores any of it. So the compiler can use vectors although `out`
/// may be one of the inputs.
#[inline(always)]
unsafe fn stepped<T: Copy, O: Operation<T>, const N: usize>(
    out: *mut u8,
    left: *const u8,
    right: *const u8,
    bytes: usize,
) {
    let mut at = 0;
    // SAFETY: every step, and then the rest, lies within `bytes`.
    unsafe {
        while bytes - at >= size_of::<[T; N]>() {
            let mut a = left.add(at).cast::<[T; N]>().read_unaligned();
            let b = right.add(at).cast::<[T; N]>().read_unaligned();
            for lane in 0..N {
                a[lane] = O::apply(a[lane], b[lane]);
            }
            out.add(at).cast::<[T; N]>().write_unaligned(a);
            at = opaque(at + size_of::<[T; N]>());
        }
        scalar::<T, O>(out.add(at), left.add(at), right.add(at), bytes - at);
    }
}

#[inline(never)]
pub(super) unsafe fn scalar<T: Copy, O: Operation<T>>(
    out: *mut u8,
    left: *const u8,
    right: *const u8,
    bytes: usize,
) {
    let (out, left, right) = (out.cast::<T>(), left.cast::<T>(), right.cast::<T>());
    for i in 0..bytes / size_of::<T>() {
        // SAFETY: element `i` lies within `bytes`.
        unsafe {
            out.add(i).write_unaligned(O::apply(left.add(i).read_unaligned(), right.add(i).read_unaligned()))
        }
    }
}

pub(super) unsafe fn keep_left(out: *mut u8, left: *const u8, _: *const u8, bytes: usize) {
    if out.cast_const() != left {
        // SAFETY: both are valid for `bytes`, and they differ, so they do not overlap.
        unsafe { out.copy_from_nonoverlapping(left, bytes) }
    }
}

pub(super) unsafe fn keep_right(out: *mut u8, left: *const u8, right: *const u8, bytes: usize) {
    // SAFETY: the contract is the same for both inputs.
    unsafe { keep_left(out, right, left, bytes) }
}
