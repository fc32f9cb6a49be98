//! The standard's type maps, written out in full, and random types built both ways.

use tramline_datatype::{Datatype, Distribution, Element, Order, Slab, Spread};

// The fuzz target includes this file too, and draws the choices from its input.
use super::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    Data(Element),
    Lower,
    Upper,
    /// The end of a structure's padding.
    Padding,
}

#[derive(Clone, Debug, Default)]
pub struct Map(pub Vec<(Entry, isize)>);

impl Map {
    pub fn data(&self) -> impl Iterator<Item = (Element, isize)> {
        self.0.iter().filter_map(|&(entry, at)| if let Entry::Data(e) = entry { Some((e, at)) } else { None })
    }

    fn marked(&self, marker: Entry) -> impl Iterator<Item = isize> {
        self.0.iter().filter(move |entry| entry.0 == marker).map(|entry| entry.1)
    }

    pub fn true_bounds(&self) -> Option<(isize, isize)> {
        self.data().map(|d| d.1).min().zip(self.data().map(|(e, at)| at + e.size() as isize).max())
    }

    pub fn lb(&self) -> isize {
        let unmarked = self.data().map(|d| d.1).chain(self.marked(Entry::Upper).max()).min();
        self.marked(Entry::Lower).min().or(unmarked).unwrap_or(0)
    }

    pub fn extent(&self) -> isize {
        if let Some(ub) = self.marked(Entry::Upper).max() {
            return ub - self.lb();
        }
        let ends = self.true_bounds().map(|(_, high)| high).into_iter().chain(self.marked(Entry::Padding));
        ends.fold(self.lb(), isize::max) - self.lb()
    }

    fn padded(mut self) -> Map {
        let align = self.data().map(|d| d.0.align()).max();
        if let Some(align) = align.filter(|_| self.marked(Entry::Upper).count() == 0) {
            self.0.push((
                Entry::Padding,
                self.lb() + (self.extent() as usize).next_multiple_of(align) as isize,
            ));
        }
        self
    }

    /// Appends `count` items from `offset`.
    fn with(mut self, count: usize, offset: isize, item: &Map) -> Map {
        let extent = item.extent();
        for i in 0..count as isize {
            self.0.extend(item.0.iter().map(|&(entry, at)| (entry, at + offset + i * extent)));
        }
        self
    }

    pub fn items(&self, count: usize) -> Map {
        Map::default().with(count, 0, self)
    }

    fn blocks(&self, blocks: impl IntoIterator<Item = (usize, isize)>, unit: isize) -> Map {
        blocks.into_iter().fold(Map::default(), |map, (count, at)| map.with(count, at * unit, self))
    }

    fn resized(mut self, lb: isize, extent: isize) -> Map {
        self.0.retain(|entry| matches!(entry.0, Entry::Data(_)));
        self.0.extend([(Entry::Lower, lb), (Entry::Upper, lb + extent)]);
        self
    }

    /// The items of an array whose index in every dimension passes `keep`.
    fn array(&self, sizes: &[usize], order: Order, keep: impl Fn(usize, usize) -> bool) -> Map {
        let mut fastest_first: Vec<_> = (0..sizes.len()).collect();
        if order == Order::C {
            fastest_first.reverse();
        }
        let total: usize = sizes.iter().product();
        let kept = (0..total).filter(|&(mut rest)| {
            fastest_first.iter().all(|&d| {
                let index = rest % sizes[d];
                rest /= sizes[d];
                keep(d, index)
            })
        });
        self.blocks(kept.map(|i| (1, i as isize)), self.extent()).resized(0, total as isize * self.extent())
    }

    /// The offset of each packed byte.
    pub fn bytes(&self) -> Vec<isize> {
        self.data().flat_map(|(e, at)| at..at + e.size() as isize).collect()
    }
}

fn basic(element: Element) -> (Datatype, Map) {
    let entries = match element.pair() {
        None => vec![(Entry::Data(element), 0)],
        Some((value, index)) => {
            vec![(Entry::Data(value), 0), (Entry::Data(index), value.size().max(4) as isize)]
        }
    };
    (Datatype::basic(element), Map(entries).padded())
}

pub fn random(rng: &mut Rng, depth: usize) -> (Datatype, Map) {
    if depth == 0 {
        return basic(*rng.choice(Element::ALL).unwrap());
    }
    let (item, map) = random(rng, depth - 1);
    let (count, length, extent) = (rng.usize(0..7), rng.usize(0..4), map.extent());
    let order = if rng.bool() { Order::C } else { Order::Fortran };
    // Regular and touching blocks are common, since the planner treats them apart.
    let blocks = |rng: &mut Rng, reach: isize| -> Vec<(usize, isize)> {
        let (regular, step) = (rng.u8(..3) == 0, rng.isize(-reach / 3..=reach / 3));
        let block =
            |i| if regular { (length, i * step) } else { (rng.usize(0..3), rng.isize(-reach..=reach)) };
        (0..2 * count as isize).map(block).collect()
    };
    let strided = |stride| (0..count as isize).map(move |i| (length, i * stride));
    let (built, map) = match rng.u8(..9) {
        0 => (Datatype::contiguous(count, &item), map.items(count)),
        1 => {
            let stride = rng.isize(-4..=4);
            (Datatype::vector(count, length, stride, &item), map.blocks(strided(stride), extent))
        }
        2 => {
            let stride = rng.isize(-80..=80);
            (Datatype::hvector(count, length, stride, &item), map.blocks(strided(stride), 1))
        }
        3 => {
            let blocks = blocks(rng, 9);
            (Datatype::indexed(blocks.clone(), &item), map.blocks(blocks, extent))
        }
        4 => {
            let blocks = blocks(rng, 120);
            (Datatype::hindexed(blocks.clone(), &item), map.blocks(blocks, 1))
        }
        5 => {
            let member = |_| {
                let (ty, map) = match rng.u8(..10) {
                    0 => (Datatype::lower_marker(), Map(vec![(Entry::Lower, 0)])),
                    1 => (Datatype::upper_marker(), Map(vec![(Entry::Upper, 0)])),
                    2..6 => (item.clone(), map.clone()),
                    _ => random(rng, depth / 2),
                };
                (rng.usize(0..3), rng.isize(-8..24) * 4, ty, map)
            };
            let members: Vec<_> = (0..count).map(member).collect();
            let map = members.iter().fold(Map::default(), |all, m| all.with(m.0, m.1, &m.3));
            (Datatype::structure(members.iter().map(|m| (m.0, m.1, &m.2))), map.padded())
        }
        6 => {
            let (lb, extent) =
                (rng.isize(-20..20), if rng.bool() { item.size() as isize } else { rng.isize(-40..90) });
            (item.resized(lb, extent), map.resized(lb, extent))
        }
        7 => {
            let sizes: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.usize(1..5)).collect();
            let slab = |&size| {
                let len = rng.usize(1..=size);
                Slab { size, len, start: rng.usize(0..=size - len) }
            };
            let slabs: Vec<_> = sizes.iter().map(slab).collect();
            let keep = |d: usize, i| (slabs[d].start..slabs[d].start + slabs[d].len).contains(&i);
            (Datatype::subarray(&slabs, order, &item), map.array(&sizes, order, keep))
        }
        _ => darray(rng, order, &item, &map),
    };
    (built.unwrap(), map)
}

fn darray(
    rng: &mut Rng,
    order: Order,
    item: &Datatype,
    map: &Map,
) -> (tramline_datatype::Result<Datatype>, Map) {
    let (mut spreads, mut owners, mut rank, mut grid) = (vec![], vec![], 0, 1);
    for _ in 0..rng.usize(1..3) {
        let (size, processes, some) = (rng.usize(1..9), rng.usize(1..4), rng.usize(1..4));
        let even = size.div_ceil(processes);
        let (distribution, block, processes) = match rng.u8(..5) {
            0 => (Distribution::None, size, 1),
            1 => (Distribution::Block(None), even, processes),
            2 => (Distribution::Block(Some(even + some - 1)), even + some - 1, processes),
            3 => (Distribution::Cyclic(None), 1, processes),
            _ => (Distribution::Cyclic(Some(some)), some, processes),
        };
        let coordinate = rng.usize(..processes);
        (rank, grid) = (rank * processes + coordinate, grid * processes);
        spreads.push(Spread { size, distribution, processes });
        owners.push(move |index: usize| index / block % processes == coordinate);
    }
    let sizes: Vec<_> = spreads.iter().map(|spread| spread.size).collect();
    (Datatype::darray(grid, rank, &spreads, order, item), map.array(&sizes, order, |d, i| owners[d](i)))
}
