use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Half, Quad, X87DoubleExtended};

use super::{Isa, Kernel, Op, choose};
use crate::Element;

fn apply(kernel: Kernel, left: &[u8], right: &[u8]) -> Vec<u8> {
    let mut out = vec![0; left.len()];
    assert_eq!(left.len(), right.len());
    // SAFETY: three separate slices of one length.
    unsafe { kernel.apply(out.as_mut_ptr(), left.as_ptr(), right.as_ptr(), out.len()) };
    out
}

fn reduce(op: Op, element: Element, left: &[u8], right: &[u8]) -> Vec<u8> {
    apply(Kernel::find(op, element).unwrap(), left, right)
}

/// Random bytes, in which zeros and NaNs of every width are common.
fn awkward(rng: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    for chunk in bytes.chunks_mut(16) {
        match rng.u8(..4) {
            0 => chunk.fill(0),
            1 => chunk.iter_mut().enumerate().filter(|(i, _)| i % 4 > 0).for_each(|(_, byte)| *byte |= 0x7f),
            _ => {}
        }
    }
    bytes
}

#[test]
fn every_loop_gives_the_bits_of_one_element_at_a_time() {
    #[cfg(target_arch = "x86_64")]
    let all = [Isa::Baseline, Isa::Avx2, Isa::Avx512];
    #[cfg(not(target_arch = "x86_64"))]
    let all = [Isa::Baseline];
    let mut rng = fastrand::Rng::with_seed(1);
    for (&op, &element) in Op::ALL.iter().flat_map(|op| Element::ALL.iter().map(move |element| (op, element)))
    {
        let Some(single) = choose(op, element, Isa::Baseline).map(|run| Kernel(run, op)) else { continue };
        let size = element.size();
        let (left, right) = (awkward(&mut rng, 331 * size), awkward(&mut rng, 331 * size));
        let expected: Vec<_> =
            left.chunks(size).zip(right.chunks(size)).flat_map(|(a, b)| apply(single, a, b)).collect();
        for isa in all.into_iter().filter(|&isa| isa <= Isa::best()) {
            let kernel = Kernel(choose(op, element, isa).unwrap(), op);
            assert!(apply(kernel, &left, &right) == expected, "{op:?} on {element:?} by {isa:?}");
            let (mut a, mut b) = ([&[0], &left[..]].concat(), [&[0], &right[..]].concat());
            // SAFETY: each holds the operand from its second byte, and `out` equals one input.
            unsafe {
                let (a, b) = (a.as_mut_ptr().add(1), b.as_mut_ptr().add(1));
                kernel.apply(a, a, right.as_ptr(), left.len());
                kernel.apply(b, left.as_ptr(), b, left.len());
            }
            assert!(a[1..] == expected && b[1..] == expected, "{op:?} on {element:?} in place by {isa:?}");
        }
    }
}

#[test]
fn integers_match_wide_arithmetic() {
    use Element::*;
    let mut rng = fastrand::Rng::with_seed(2);
    let kinds = [(I8, U8), (I16, U16), (I32, U32), (I64, U64), (Long, ULong), (I128, U128)];
    for (element, signed) in
        kinds.into_iter().flat_map(|(signed, unsigned)| [(signed, true), (unsigned, false)])
    {
        let size = element.size();
        let widen = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte));
        let rank = |value: &u128| value ^ (u128::from(signed) << (8 * size - 1));
        for _ in 0..200 {
            let (left, right) = (awkward(&mut rng, size), awkward(&mut rng, size));
            let (a, b) = (widen(&left), widen(&right));
            for (op, expected) in [
                (Op::Sum, a.wrapping_add(b)),
                (Op::Prod, a.wrapping_mul(b)),
                (Op::Min, std::cmp::min_by_key(a, b, rank)),
                (Op::Max, std::cmp::max_by_key(a, b, rank)),
                (Op::Land, (a != 0 && b != 0).into()),
                (Op::Lor, (a != 0 || b != 0).into()),
                (Op::Lxor, ((a != 0) != (b != 0)).into()),
                (Op::Band, a & b),
                (Op::Bor, a | b),
                (Op::Bxor, a ^ b),
                (Op::Replace, b),
                (Op::NoOp, a),
            ] {
                assert_eq!(
                    reduce(op, element, &left, &right),
                    expected.to_le_bytes()[..size],
                    "{op:?} {element:?}"
                );
            }
        }
    }
}

/// `values` as elements of a real kind.
fn reals(element: Element, values: &[f64]) -> Vec<u8> {
    fn soft<F: Float>(value: f64) -> u128 {
        value.to_string().parse::<F>().unwrap().to_bits()
    }
    let bits = |value: f64| match element {
        Element::F16 => soft::<Half>(value),
        Element::F32 => (value as f32).to_bits().into(),
        Element::F64 => value.to_bits().into(),
        Element::LongDouble if cfg!(target_arch = "x86_64") => soft::<X87DoubleExtended>(value),
        Element::F128 | Element::LongDouble => soft::<Quad>(value),
        _ => value as i128 as u128,
    };
    values.iter().flat_map(|&value| bits(value).to_le_bytes().into_iter().take(element.size())).collect()
}

#[test]
fn reals_and_complex_numbers_of_every_width_compute() {
    for (complex, real) in Element::ALL.iter().filter_map(|e| Some((*e, e.complex_part()?))) {
        let (left, right) = (reals(real, &[1.5, -2.0]), reals(real, &[3.0, -4.0]));
        for (op, element, expected) in [
            (Op::Sum, real, [4.5, -6.0]),
            (Op::Prod, real, [4.5, 8.0]),
            (Op::Min, real, [1.5, -4.0]),
            (Op::Max, real, [3.0, -2.0]),
            (Op::Sum, complex, [4.5, -6.0]),
            (Op::Prod, complex, [-3.5, -12.0]),
        ] {
            assert_eq!(reduce(op, element, &left, &right), reals(real, &expected), "{op:?} {element:?}");
        }
        let (left, right) = (reals(real, &[f64::NAN, 1.0]), reals(real, &[1.0, f64::NAN]));
        for op in [Op::Min, Op::Max] {
            assert_eq!(reduce(op, real, &left, &right), reals(real, &[f64::NAN; 2]), "{op:?} {real:?}");
        }
    }
}

#[test]
fn long_double_keeps_more_bits_than_double() {
    let of = |value| reals(Element::LongDouble, &[value]);
    let sum = |a: &[u8], b: &[u8]| reduce(Op::Sum, Element::LongDouble, a, b);
    assert_eq!(sum(&sum(&of(1e18), &of(1.0)), &of(-1e18)), of(1.0));
}

#[test]
fn ties_go_to_the_lower_index() {
    for (element, (value, index)) in Element::ALL.iter().filter_map(|e| Some((*e, e.pair()?))) {
        let pairs = |pairs: [(f64, f64); 4]| {
            pairs.map(|(v, i)| [reals(value, &[v]), reals(index, &[i])].concat()).concat()
        };
        let left = pairs([(-1.0, 9.0), (5.0, 1.0), (2.0, 7.0), (2.0, 3.0)]);
        let right = pairs([(4.0, 2.0), (3.0, 8.0), (2.0, 6.0), (2.0, 4.0)]);
        let [least, most] = [Op::MinLoc, Op::MaxLoc].map(|op| reduce(op, element, &left, &right));
        assert_eq!(least, pairs([(-1.0, 9.0), (3.0, 8.0), (2.0, 6.0), (2.0, 3.0)]), "{element:?}");
        assert_eq!(most, pairs([(4.0, 2.0), (5.0, 1.0), (2.0, 6.0), (2.0, 3.0)]), "{element:?}");
    }
}

#[test]
fn undefined_operations_have_no_kernel() {
    use Element::*;
    let undefined = [
        (Op::Sum, Byte),
        (Op::Band, F32),
        (Op::Max, ComplexF64),
        (Op::Sum, Bool),
        (Op::MinLoc, I32),
        (Op::Sum, TwoInt),
    ];
    assert!(undefined.into_iter().all(|(op, element)| Kernel::find(op, element).is_none()));
}

#[test]
fn codes_name_their_values() {
    assert!(Op::ALL.iter().all(|&op| Op::from_code(op as u8) == Some(op)));
    assert!(Element::ALL.iter().all(|&element| Element::from_code(element as u8) == Some(element)));
    assert_eq!((Op::from_code(Op::NoOp as u8 + 1), Element::from_code(u8::MAX)), (None, None));
}

#[test]
fn brain_floats_compute_and_round_to_even() {
    let brain =
        |values: [f32; 2]| values.map(|value| ((value.to_bits() >> 16) as u16).to_le_bytes()).concat();
    let (left, right) = (brain([1.5, 256.0]), brain([-4.0, 3.0]));
    for (op, expected) in
        [(Op::Sum, [-2.5, 260.0]), (Op::Prod, [-6.0, 768.0]), (Op::Min, [-4.0, 3.0]), (Op::Max, [1.5, 256.0])]
    {
        assert_eq!(reduce(op, Element::BF16, &left, &right), brain(expected), "{op:?}");
    }
}
