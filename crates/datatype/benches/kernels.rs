//! Times every reduction kernel against `memcpy`: `cargo bench -p tramline-datatype [-- BYTES]`.
//!
//! Each figure is a kernel's time over that of a copy of as many bytes. A kernel reads twice as much as a copy, so
//! one that is bound by the cache comes out between 1 and 2.

use std::hint::black_box;
use std::time::Instant;

use tramline_datatype::{Element, Kernel, Op};

/// The best seconds for one call, over a few samples.
fn time(mut call: impl FnMut()) -> f64 {
    let mut sample = || {
        let began = Instant::now();
        (0..8).for_each(|_| call());
        began.elapsed().as_secs_f64() / 8.0
    };
    (0..9).map(|_| sample()).fold(f64::INFINITY, f64::min)
}

fn main() {
    let bytes = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(64 << 10);
    // Each vector is written, so that it has pages of its own. Zeroes stay zeroes in place, where other numbers would overflow or become denormal.
    let [mut out, left, right] = [(); 3].map(|()| vec![black_box(1u8); bytes]).map(|mut vector| {
        vector.fill(0);
        vector
    });
    let copy = time(|| black_box(&mut out).copy_from_slice(&left));
    println!("{bytes} bytes; memcpy takes {:.2} us. Each cell: apart / in place.", copy * 1e6);
    for &element in Element::ALL {
        let len = bytes - bytes % element.size();
        let out = out.as_mut_ptr();
        let cell = |&op: &Op| {
            let kernel = Kernel::find(op, element).filter(|_| !matches!(op, Op::Replace | Op::NoOp))?;
            // SAFETY: all three vectors hold `len` bytes, and `out` is either an input or apart from both.
            let ratio = |right| time(|| unsafe { kernel.apply(out, left.as_ptr(), right, len) }) / copy;
            Some(format!("  {op:?} {:.1}/{:.1}", ratio(right.as_ptr()), ratio(out)))
        };
        println!("{:18}{}", format!("{element:?}"), Op::ALL.iter().filter_map(cell).collect::<String>());
    }
}
