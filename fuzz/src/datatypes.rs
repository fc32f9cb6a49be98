//! Descriptions of datatypes.
//!
//! A small one must agree with its type map, written out in full. One with any numbers at all is refused,
//! or else has the size and the true bounds that exact arithmetic gives, and no block outside them.

use tramline_datatype::{Buf, Datatype, Distribution, Element, Order, Slab, Spread};

use crate::guarded::{Guarded, pattern};
use crate::input::{Input, Input as Rng};

#[path = "../../crates/datatype/tests/datatype/model.rs"]
mod model;

pub fn run(bytes: &[u8]) -> bool {
    let input = &mut Input(bytes);
    if input.bool() { small(input) } else { vast(input) }
}

fn small(input: &mut Input) -> bool {
    let (depth, count) = (input.usize(..4), input.usize(..3));
    let (ty, map) = model::random(input, depth);
    assert_eq!((ty.lb(), ty.extent()), (map.lb(), map.extent()));
    // The model takes eight bytes for each byte of data.
    if ty.size() * count > 60_000 {
        return false;
    }
    let all = map.items(count);
    let (places, (low, high)) = (all.bytes(), all.true_bounds().unwrap_or((0, 0)));
    assert_eq!((ty.size() * count, ty.span(count)), (places.len(), Ok((low, high.abs_diff(low)))));
    if high - low > 60_000 {
        return false;
    }
    let mut memory = Guarded::new(high.abs_diff(low), 0, input.bool());
    let buf = Buf::typed(memory.start.wrapping_offset(-low), count, &ty);
    let at = input.usize(..=places.len());
    let part = &places[at..input.usize(at..=places.len())];
    let (mut expected, mut packed) = (vec![0; memory.len], vec![0; part.len()]);
    part.iter().zip(pattern(0, part.len())).for_each(|(place, &byte)| expected[place.abs_diff(low)] = byte);
    // SAFETY: the memory holds the items, and the part lies within them.
    unsafe {
        buf.write(at, pattern(0, part.len()));
        buf.read(at, &mut packed);
    }
    assert!(*memory.bytes() == expected);
    assert!(part.iter().map(|place| expected[place.abs_diff(low)]).eq(packed));
    let blocks = ty.blocks_at(at, part.len()).flat_map(|(start, len)| start..start + len as isize);
    assert!(blocks.eq(part.iter().copied()));
    buf.contiguous().is_none() && !part.is_empty()
}

/// A type's size and true bounds, which saturate far beyond what a datatype can hold.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Measures(i128, Option<(i128, i128)>);

impl Measures {
    fn of(ty: &Datatype) -> Measures {
        let low = ty.true_lb() as i128;
        Measures(ty.size() as i128, (ty.size() > 0).then_some((low, low + ty.true_extent() as i128)))
    }

    fn placed(self, at: i128, count: usize, stride: i128) -> Measures {
        let last = stride.saturating_mul(count as i128 - 1);
        let moved = |edge: i128, by: i128| edge.saturating_add(at).saturating_add(by);
        let bounds = self.1.map(|(low, high)| (moved(low, last.min(0)), moved(high, last.max(0))));
        Measures(self.0.saturating_mul(count as i128), bounds.filter(|_| count > 0))
    }

    fn items(ty: &Datatype, at: i128, count: usize) -> Measures {
        Measures::of(ty).placed(at, count, ty.extent() as i128)
    }

    fn all(parts: impl Iterator<Item = Measures>) -> Measures {
        parts.fold(Measures(0, None), |a, b| {
            let both = a.1.zip(b.1).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
            Measures(a.0.saturating_add(b.0), both.or(a.1).or(b.1))
        })
    }
}

/// Builds a type from earlier ones.
fn construct(types: &[Datatype], input: &mut Input) -> Option<Datatype> {
    let (item, kind) = (input.choice(types)?, input.u8(..9));
    let [count, length, stride] = [(); 3].map(|()| input.number() as usize);
    let (stride, extent) = (stride as isize, item.extent() as i128);
    let order = if input.bool() { Order::C } else { Order::Fortran };
    let member = |_| (input.number() as usize, input.number() as isize, input.choice(types).unwrap());
    let members: Vec<_> = (0..if kind > 3 { count % 4 } else { 0 }).map(member).collect();
    let blocks = members.iter().map(|&(length, at, _)| (length, at));
    let listed =
        |unit| Measures::all(blocks.clone().map(|(len, at)| Measures::items(item, at as i128 * unit, len)));
    let strided = |unit| Measures::items(item, 0, length).placed(0, count, stride as i128 * unit);
    let (built, expected) = match kind {
        0 => (Datatype::contiguous(count, item), Some(Measures::items(item, 0, count))),
        1 => (Datatype::vector(count, length, stride, item), Some(strided(extent))),
        2 => (Datatype::hvector(count, length, stride, item), Some(strided(1))),
        3 => (item.resized(length as isize, stride), Some(Measures::of(item))),
        4 => (Datatype::indexed(blocks.clone(), item), Some(listed(extent))),
        5 => (Datatype::hindexed(blocks.clone(), item), Some(listed(1))),
        6 => {
            let parts = members.iter().map(|&(length, at, ty)| Measures::items(ty, at as i128, length));
            (Datatype::structure(members.iter().copied()), Some(Measures::all(parts)))
        }
        7 => {
            let slab = |(size, len)| Slab { size, len: len as usize, start: input.number() as usize };
            (Datatype::subarray(&blocks.map(slab).collect::<Vec<_>>(), order, item), None)
        }
        _ => {
            let spread = |(size, processes)| {
                let block = input.bool().then(|| input.number() as usize);
                let ways = [Distribution::None, Distribution::Block(block), Distribution::Cyclic(block)];
                Spread { size, distribution: ways[input.usize(..3)], processes: processes as usize }
            };
            let spreads: Vec<_> = blocks.map(spread).collect();
            let grid = spreads.iter().fold(1, |grid: usize, spread| grid.saturating_mul(spread.processes));
            (Datatype::darray(grid, length, &spreads, order, item), None)
        }
    };
    built.ok().inspect(|ty| assert!(expected.is_none_or(|expected| expected == Measures::of(ty)), "{ty:?}"))
}

fn vast(input: &mut Input) -> bool {
    let mut types = vec![Datatype::lower_marker(), Datatype::upper_marker()];
    types.extend([(); 2].map(|()| Datatype::basic(*input.choice(Element::ALL).unwrap())));
    while !input.is_empty() && types.len() < 16 {
        let Some(ty) = construct(&types, input) else { continue };
        assert_eq!(ty.ub() as i128, ty.lb() as i128 + ty.extent() as i128);
        let count = input.number() as usize;
        if let (Some(len @ 1..), Ok((low, span))) = (ty.packed_len(count), ty.span(count)) {
            let (low, high) = (low as i128, low as i128 + span as i128);
            assert_eq!(Measures(len as i128, Some((low, high))), Measures::items(&ty, 0, count));
            let at = input.number() as usize % len;
            let mut left = (len - at).min(100);
            for (start, size) in ty.blocks_at(at, left) {
                assert!(low <= start as i128 && start as i128 + size as i128 <= high);
                left -= size;
            }
            assert_eq!(left, 0);
            assert!(ty.elements_in(at).is_none_or(|elements| ty.bytes_of(elements) == Some(at)));
        }
        // These need only return.
        std::hint::black_box((
            ty.is_ascending(),
            ty.external_size(),
            ty.bytes_of(count),
            ty.elements_in(count),
        ));
        types.push(ty);
    }
    types.iter().any(|ty| ty.size() > u32::MAX as usize)
}
