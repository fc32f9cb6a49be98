//! Random nested types against the naive model.

use fastrand::Rng;
use tramline_datatype::{Buf, Datatype, Element};

use crate::model::{Map, random};

/// Calls `check` with a type, a count, and the maps of one item and of them all.
fn for_random_types(check: impl Fn(&mut Rng, &Datatype, usize, &Map, &Map)) {
    struct Seed(u64);
    impl Drop for Seed {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("with seed {}", self.0);
            }
        }
    }
    for seed in (0..4000).map(Seed) {
        let mut rng = Rng::with_seed(seed.0);
        let (ty, map) = random(&mut rng, seed.0 as usize % 4);
        let count = rng.usize(0..4);
        check(&mut rng, &ty, count, &map, &map.items(count));
    }
}

/// Random cuts of `0..len`, some of them empty.
fn cuts(rng: &mut Rng, len: usize) -> Vec<std::ops::Range<usize>> {
    let mut points: Vec<_> = (0..rng.usize(..6)).map(|_| rng.usize(..=len)).chain([0, len]).collect();
    points.sort();
    points.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}

#[test]
fn measures_follow_the_type_map() {
    for_random_types(|_, ty, count, one, all| {
        let (low, high) = one.true_bounds().unwrap_or((0, 0));
        assert_eq!((ty.size(), ty.lb(), ty.extent()), (one.bytes().len(), one.lb(), one.extent()));
        assert_eq!((ty.true_lb(), ty.true_extent()), (low, high.abs_diff(low)));
        let (low, high) = all.true_bounds().unwrap_or((0, 0));
        assert_eq!(ty.span(count), Ok((low, high.abs_diff(low))));
        if let Some(element) = ty.element() {
            let (value, index) = element.pair().unwrap_or((element, element));
            assert!(one.data().zip([value, index].iter().cycle()).all(|(have, want)| have.0 == *want));
        }
    });
}

#[test]
fn copies_resume_anywhere_and_spare_the_gaps() {
    const GUARD: usize = 64;
    for_random_types(|rng, ty, count, _, all| {
        let (low, high) = all.true_bounds().unwrap_or((0, 0));
        let places: Vec<_> = all.bytes().iter().map(|at| at.abs_diff(low) + GUARD).collect();
        let over = |memory: &mut [u8]| {
            Buf::typed(memory.as_mut_ptr().wrapping_offset(GUARD as isize - low), count, ty)
        };
        let mut memory = noise(rng, high.abs_diff(low) + 2 * GUARD);
        assert_eq!(over(&mut memory).len(), places.len());

        let mut packed = vec![0; places.len()];
        for cut in cuts(rng, places.len()) {
            // SAFETY: `memory` holds the items, and the cut lies within them.
            unsafe { over(&mut memory).read(cut.start, &mut packed[cut]) };
        }
        assert!(places.iter().map(|&at| memory[at]).eq(packed.iter().copied()));

        let mut other = noise(rng, memory.len());
        let mut expected = other.clone();
        places.iter().for_each(|&at| expected[at] = memory[at]);
        // SAFETY: two separate vectors hold the items.
        unsafe { over(&mut other).copy_from(&over(&mut memory)) };
        assert!(other == expected);

        let input = noise(rng, places.len());
        for cut in cuts(rng, places.len()) {
            cut.clone().for_each(|i| expected[places[i]] = input[i]);
            // SAFETY: the range lies in `other`, which the buffer describes.
            unsafe { over(&mut other).write(cut.start, &input[cut]) };
            assert!(other == expected);
        }
    });
}

#[test]
fn blocks_are_merged_and_complete() {
    let merged = |bytes: &[isize]| -> Vec<_> {
        bytes.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len())).collect()
    };
    for_random_types(|rng, ty, count, one, all| {
        let bytes = all.bytes();
        assert_eq!(ty.blocks(count).collect::<Vec<_>>(), merged(&bytes));
        for cut in cuts(rng, bytes.len()) {
            assert_eq!(ty.blocks_at(cut.start, cut.len()).collect::<Vec<_>>(), merged(&bytes[cut]));
        }
        if !bytes.is_empty() {
            assert_eq!(ty.run(count), (merged(&bytes).len() == 1).then_some(bytes[0]));
        }
        if one.bytes().is_sorted() {
            assert!(ty.is_ascending());
        } else if !merged(&one.bytes()).is_sorted_by_key(|block| block.0) {
            assert!(!ty.is_ascending());
        }
    });
}

#[test]
fn elements_are_counted_at_every_byte() {
    for_random_types(|_, ty, _, _, all| {
        let mut bytes = 0;
        for (index, (element, _)) in all.data().enumerate().take(400) {
            assert_eq!((ty.elements_in(bytes), ty.bytes_of(index)), (Some(index), Some(bytes)));
            assert!((1..element.size()).all(|within| ty.elements_in(bytes + within).is_none()));
            bytes += element.size();
        }
    });
}

#[test]
fn external32_converts_element_by_element_in_any_pieces() {
    for_random_types(|rng, ty, count, _, all| {
        let (mut native, mut external) = (vec![], vec![]);
        for (element, _) in all.data() {
            let mut value = noise(rng, element.external_size());
            if matches!(element, Element::LongDouble | Element::ComplexLongDouble) {
                // Keep to normal numbers that 80 bits can hold.
                value.chunks_mut(16).for_each(|quad| {
                    quad[0] = 0x40;
                    quad[9..].fill(0);
                });
            }
            Datatype::basic(element).from_external(0, &value, &mut native);
            external.extend(value);
        }
        assert_eq!((native.len(), external.len()), (ty.size() * count, ty.external_size() * count));
        let (mut out, mut used) = (vec![], 0);
        for cut in cuts(rng, native.len()) {
            used += ty.to_external(used, &native[used..cut.end], &mut out);
        }
        assert!(out == external);
        let (mut out, mut used) = (vec![], 0);
        for cut in cuts(rng, external.len()) {
            used += ty.from_external(out.len(), &external[used..cut.end], &mut out);
        }
        assert!(out == native);
    });
}
