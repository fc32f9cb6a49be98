//! Values known from the standard, limits, and sizes too large for the model.

use tramline_datatype::{Buf, Datatype, Distribution, Element, Error, MAX_DEPTH, Order, Slab, Spread};

fn basic(element: Element) -> Datatype {
    Datatype::basic(element)
}

#[test]
fn markers_stick_as_in_the_standards_example() {
    let (lower, int, upper) = (Datatype::lower_marker(), basic(Element::I32), Datatype::upper_marker());
    let marked = Datatype::structure([(1, -3, &lower), (1, 0, &int), (1, 6, &upper)]).unwrap();
    let two = Datatype::contiguous(2, &marked).unwrap();
    assert_eq!((two.lb(), two.ub()), (-3, 15));
    assert_eq!(two.blocks(1).collect::<Vec<_>>(), [(0, 4), (9, 4)]);
    let wider = Datatype::structure([(1, 0, &marked), (1, 100, &int)]).unwrap();
    assert_eq!((wider.ub(), wider.true_extent()), (6, 104));
}

#[test]
fn structures_and_pairs_are_padded_like_c() {
    let padded = Datatype::structure([(1, 0, &basic(Element::F64)), (1, 8, &basic(Element::I8))]).unwrap();
    assert_eq!((padded.size(), padded.extent(), padded.element()), (9, 16, None));
    assert_eq!(Datatype::contiguous(2, &padded).unwrap().extent(), 32);
    assert_eq!(Datatype::hvector(2, 1, 9, &basic(Element::F64)).unwrap().extent(), 17);
    let pairs = [Element::ShortInt, Element::DoubleInt, Element::LongDoubleInt].map(basic);
    assert_eq!(pairs.map(|pair| (pair.size(), pair.extent())), [(6, 8), (12, 16), (20, 32)]);
}

#[test]
fn one_kind_is_recognised_through_empty_members() {
    let (int, double) = (basic(Element::I32), basic(Element::F64));
    let ints = Datatype::structure([(0, 0, &double), (2, 0, &int), (0, 8, &double), (1, 16, &int)]).unwrap();
    assert_eq!(ints.element(), Some(Element::I32));
    assert_eq!(Datatype::contiguous(0, &int).unwrap().element(), Some(Element::I32));
}

#[test]
fn huge_regular_types_seek_without_walking() {
    let count = 1 << 40;
    let column = Datatype::vector(count, 1, 3, &basic(Element::I16)).unwrap();
    assert_eq!((column.size(), column.elements_in(2 * count - 2)), (2 * count, Some(count - 1)));
    let last = 6 * (count as isize - 1);
    assert_eq!(column.blocks_at(2 * count - 3, 3).collect::<Vec<_>>(), [(last - 5, 1), (last, 2)]);

    let (mut tail, mut out) = ([1u8, 2, 3, 4, 5, 6, 7, 8], [0; 4]);
    let buf = Buf::typed(tail.as_mut_ptr().wrapping_offset(6 - last), 1, &column);
    // SAFETY: the last two elements lie in `tail`.
    unsafe { buf.read(2 * count - 4, &mut out) };
    assert_eq!(out, [1, 2, 7, 8]);

    let spread = Spread { size: 1 << 28, distribution: Distribution::Cyclic(Some(3)), processes: 2 };
    let share = Datatype::darray(4, 3, &[spread; 2], Order::C, &basic(Element::Byte)).unwrap();
    assert_eq!(share.size(), ((1 << 27) - 1) * ((1 << 27) - 1));
    assert_eq!(basic(Element::Byte).blocks(count).collect::<Vec<_>>(), [(0, count)]);
}

#[test]
fn absolute_addresses_work_from_a_null_base() {
    let (a, b, mut out) = (Box::new(7u8), 9u8, [0; 2]);
    let at = [&raw const *a, &raw const b].map(|byte| (1, byte.expose_provenance() as isize));
    let both = Datatype::hindexed(at, &basic(Element::U8)).unwrap();
    // SAFETY: the type names two live bytes.
    unsafe { Buf::typed(std::ptr::null_mut(), 1, &both).read(0, &mut out) };
    assert_eq!(out, [7, 9]);
}

#[test]
fn overflow_is_an_error() {
    let (double, max) = (basic(Element::F64), isize::MAX);
    let slab = Slab { size: 1 << 31, len: 1, start: 0 };
    for built in [
        Datatype::contiguous(1 << 60, &double),
        Datatype::hvector(1 << 60, 1, 0, &double),
        Datatype::vector(2, 1, max / 4, &double),
        Datatype::hvector(3, 1, isize::MIN, &double),
        Datatype::indexed([(1, max / 4)], &double),
        Datatype::hindexed([(1, max - 4)], &double),
        Datatype::hindexed([(1, -max), (1, max - 8)], &double),
        Datatype::structure([(1 << 59, 0, &double); 2]),
        Datatype::subarray(&[slab; 2], Order::C, &double),
        double.resized(max, 1),
    ] {
        assert_eq!(built.err(), Some(Error::Overflow));
    }
    assert_eq!((double.packed_len(1 << 60), double.span(1 << 60)), (None, Err(Error::Overflow)));
}

#[test]
fn bad_arrays_name_their_fault() {
    let int = basic(Element::I32);
    let spread = |distribution| [Spread { size: 10, distribution, processes: 2 }];
    for (built, words) in [
        (Datatype::subarray(&[], Order::C, &int), "at least one dimension"),
        (Datatype::subarray(&[Slab { size: 4, len: 3, start: 2 }], Order::C, &int), "3 items from 2"),
        (Datatype::darray(2, 2, &spread(Distribution::Block(None)), Order::C, &int), "rank 2"),
        (Datatype::darray(3, 0, &spread(Distribution::Block(None)), Order::C, &int), "2 processes, not 3"),
        (Datatype::darray(2, 0, &spread(Distribution::Block(Some(4))), Order::C, &int), "do not cover"),
        (Datatype::darray(2, 0, &spread(Distribution::Cyclic(Some(0))), Order::C, &int), "no items"),
    ] {
        assert!(built.unwrap_err().to_string().contains(words), "{words}");
    }
}

#[test]
fn the_deepest_structure_fits_a_small_stack() {
    let deepest = || {
        let members = [basic(Element::U8), basic(Element::I8)];
        let mut nested = Datatype::vector(2, 1, 2, &members[0]).unwrap();
        for level in 0..MAX_DEPTH {
            let at = nested.extent() + 1;
            nested = Datatype::structure([(1, 0, &nested), (1, at, &members[level % 2])]).unwrap();
        }
        assert_eq!(Datatype::structure([(1, 0, &nested)]).err(), Some(Error::TooDeep));
        let mut memory: Vec<_> = (0..nested.extent()).map(|at| at as u8 % 2).collect();
        let mut packed = vec![1; nested.size()];
        // SAFETY: `memory` holds one item.
        unsafe { Buf::typed(memory.as_mut_ptr(), 1, &nested).read(0, &mut packed) };
        assert!(packed == [0; MAX_DEPTH + 2] && nested.is_ascending());
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(deepest).unwrap().join().unwrap();
}

#[test]
fn external32_has_the_standards_bytes() {
    let minus_one_and_a_half =
        if cfg!(target_arch = "x86_64") { 0xbfff_c000u128 << 48 } else { 0xbfff_8000 << 96 };
    let cases: [(Element, &[u8], &[u8]); 6] = [
        (Element::I32, &0x0102_0304i32.to_ne_bytes(), &[1, 2, 3, 4]),
        (Element::Long, &(-2i64).to_ne_bytes(), &[255, 255, 255, 254]),
        (Element::WChar, &0x20acu32.to_ne_bytes(), &[0x20, 0xac]),
        (Element::ShortInt, &[1, 2, 3, 4, 5, 6], &[2, 1, 6, 5, 4, 3]),
        (Element::ComplexF32, &[1, 2, 3, 4, 5, 6, 7, 8], &[4, 3, 2, 1, 8, 7, 6, 5]),
        (Element::LongDouble, &minus_one_and_a_half.to_ne_bytes(), &(0xbfff_8000u128 << 96).to_be_bytes()),
    ];
    for (element, native, external) in cases {
        let (mut there, mut back) = (vec![], vec![]);
        basic(element).to_external(0, native, &mut there);
        basic(element).from_external(0, external, &mut back);
        assert_eq!((&there[..], &back[..]), (external, native), "{element:?}");
    }
}
