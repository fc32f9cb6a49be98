//! Runs a plan: copies between user memory and packed bytes.
//!
//! Every function here copies towards `packed` if `PACK`, else from it. All share one safety
//! contract: `packed` is valid for `len` bytes, the user bytes that the plan puts at those packed
//! positions are valid, and the two do not overlap. User pointers move by wrapping arithmetic,
//! since a base may be null, or lie outside the memory that its offsets reach.

use std::ptr::copy_nonoverlapping;

use crate::plan::{Plan, Run, Shape, seek};
use crate::{Datatype, Watcher};

/// Copies `len` packed bytes, after the first `skip`, of items that lie `stride` apart.
pub(crate) unsafe fn items<const PACK: bool>(
    item: &Plan,
    stride: isize,
    mut user: *mut u8,
    mut skip: usize,
    mut packed: *mut u8,
    mut len: usize,
) {
    // SAFETY: the head, the whole items and the tail divide the caller's range between them.
    unsafe {
        if skip >= item.size {
            user = user.wrapping_offset(stride.wrapping_mul((skip / item.size) as isize));
            skip %= item.size;
        }
        if skip != 0 || len <= item.size {
            let head = len.min(item.size - skip);
            part::<PACK>(item, user, skip, packed, head);
            (user, packed, len) = (user.wrapping_offset(stride), packed.add(head), len - head);
            if len == 0 {
                return;
            }
        }
        let (count, tail) = (len / item.size, len % item.size);
        whole::<PACK>(item, stride, user, packed, count);
        if tail != 0 {
            let user = user.wrapping_offset(stride.wrapping_mul(count as isize));
            part::<PACK>(item, user, 0, packed.add(len - tail), tail);
        }
    }
}

/// Copies `len` bytes of one item, after its first `skip`.
unsafe fn part<const PACK: bool>(plan: &Plan, user: *mut u8, skip: usize, packed: *mut u8, len: usize) {
    let (user, end) = (user.wrapping_offset(plan.offset), skip + len);
    // The overlap of a piece with the range: bytes to skip in it, its packed address, its length.
    let overlap = |before: usize, size: usize| {
        let from = before.max(skip);
        (from - before, packed.wrapping_add(from - skip), (before + size).min(end) - from)
    };
    // SAFETY: each copy is the overlap of one piece of the plan with the caller's range.
    unsafe {
        match &plan.shape {
            Shape::Run => bytes::<PACK>(user.wrapping_add(skip), packed, len),
            Shape::Repeat { stride, item } => items::<PACK>(item, *stride, user, skip, packed, len),
            Shape::Watched(ty, watcher) => watched::<PACK>(ty, *watcher, user, skip, packed, len),
            Shape::Runs(runs) => {
                for run in seek(runs, skip, |run| run.before).iter().take_while(|run| run.before < end) {
                    let (skip, packed, len) = overlap(run.before, run.len);
                    bytes::<PACK>(user.wrapping_offset(run.offset).wrapping_add(skip), packed, len);
                }
            }
            Shape::List(parts) => {
                for next in seek(parts, skip, |part| part.before).iter().take_while(|part| part.before < end)
                {
                    let (skip, packed, len) = overlap(next.before, next.plan.size);
                    part::<PACK>(&next.plan, user, skip, packed, len);
                }
            }
        }
    }
}

/// As [`part`], for a type whose blocks the watcher sees first.
#[cold]
#[inline(never)]
unsafe fn watched<const PACK: bool>(
    ty: &Datatype,
    watcher: Watcher,
    user: *mut u8,
    skip: usize,
    packed: *mut u8,
    len: usize,
) {
    ty.blocks_at(skip, len).for_each(|(offset, len)| watcher(user.wrapping_offset(offset), len, !PACK));
    // SAFETY: this is the caller's range.
    unsafe { part::<PACK>(&ty.0.plan, user, skip, packed, len) }
}

/// Copies `count` whole items. Not inlined, so that the recursion's frames stay small.
#[inline(never)]
unsafe fn whole<const PACK: bool>(item: &Plan, stride: isize, user: *mut u8, packed: *mut u8, count: usize) {
    let (first, size) = (user.wrapping_offset(item.offset), item.size);
    macro_rules! each {
        ($from:expr, $size:expr, |$user:ident, $packed:ident| $copy:expr) => {{
            let (mut $user, mut $packed) = ($from, packed);
            for _ in 0..count {
                $copy;
                ($user, $packed) = ($user.wrapping_offset(stride), $packed.add($size));
            }
        }};
    }
    // SAFETY: each turn of a loop copies exactly one of the caller's items.
    unsafe {
        match (&item.shape, size) {
            (Shape::Run, 1) => strided::<PACK, 1>(first, stride, packed, count),
            (Shape::Run, 2) => strided::<PACK, 2>(first, stride, packed, count),
            (Shape::Run, 4) => strided::<PACK, 4>(first, stride, packed, count),
            (Shape::Run, 8) => strided::<PACK, 8>(first, stride, packed, count),
            (Shape::Run, 16) => strided::<PACK, 16>(first, stride, packed, count),
            (Shape::Run, 32) => strided::<PACK, 32>(first, stride, packed, count),
            (Shape::Run, _) => each!(first, size, |user, packed| bytes::<PACK>(user, packed, size)),
            (Shape::Runs(runs), _) => each!(first, size, |user, packed| {
                for &Run { offset, len, before } in runs.iter() {
                    bytes::<PACK>(user.wrapping_offset(offset), packed.add(before), len);
                }
            }),
            _ => each!(user, size, |user, packed| part::<PACK>(item, user, 0, packed, size)),
        }
    }
}

/// Copies `count` blocks of `N` bytes.
#[inline(always)]
unsafe fn strided<const PACK: bool, const N: usize>(
    mut user: *mut u8,
    stride: isize,
    mut packed: *mut u8,
    count: usize,
) {
    // SAFETY: `step` runs `count` times, once for each of the caller's blocks.
    let mut step = || unsafe {
        exactly::<PACK>(user, packed, N);
        (user, packed) = (user.wrapping_offset(stride), packed.add(N));
    };
    for _ in 0..count / 4 {
        step();
        step();
        step();
        step();
    }
    (0..count % 4).for_each(|_| step());
}

/// Copies one block. A short one takes two overlapping moves, which beats a call of `memcpy`.
#[inline(always)]
unsafe fn bytes<const PACK: bool>(user: *mut u8, packed: *mut u8, len: usize) {
    // SAFETY: `width <= len <= 2 * width`, so the two moves cover the block and stay within it.
    let ends = |width: usize| unsafe {
        exactly::<PACK>(user, packed, width);
        exactly::<PACK>(user.add(len - width), packed.add(len - width), width);
    };
    match len {
        8..=16 => ends(8),
        4..8 => ends(4),
        17..=32 => ends(16),
        33..=64 => ends(32),
        2..4 => ends(2),
        1 => ends(1),
        // SAFETY: this is the caller's range.
        _ => unsafe { exactly::<PACK>(user, packed, len) },
    }
}

#[inline(always)]
unsafe fn exactly<const PACK: bool>(user: *mut u8, packed: *mut u8, len: usize) {
    let (from, to) = if PACK { (user, packed) } else { (packed, user) };
    // SAFETY: this is the caller's range.
    unsafe { copy_nonoverlapping(from, to, len) }
}
