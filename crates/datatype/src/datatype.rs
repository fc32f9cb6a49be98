//! The datatype, its constructors and its measures.

use std::sync::Arc;

use crate::bounds::Bounds;
use crate::plan::{self, Plan};
use crate::signature::{self, Signature};
use crate::{Element, Error, MAX_DEPTH, Result, Watcher, times};

/// An immutable MPI type map. A clone is `MPI_Type_dup`, and there is nothing to commit.
#[derive(Clone, Debug)]
pub struct Datatype(pub(crate) Arc<Compiled>);

/// What a datatype is compiled to.
#[derive(Debug)]
pub(crate) struct Compiled {
    pub plan: Plan,
    pub signature: Signature,
    pub extent: isize,
    /// Up to this many items in a row are one gapless run.
    gapless: usize,
    lb: isize,
    bounds: Bounds,
    /// Levels of structures. Other constructors add a level only by doubling the size.
    depth: usize,
}

impl Datatype {
    fn new(plan: Plan, signature: Signature, bounds: Bounds, depth: usize) -> Result<Datatype> {
        let (lb, extent) = bounds.resolve()?;
        let gapless = match plan.is_run() {
            true if plan.size == 0 || plan.size as isize == extent => usize::MAX,
            true => 1,
            false => 0,
        };
        Ok(Datatype(Arc::new(Compiled { plan, signature, extent, gapless, lb, bounds, depth })))
    }

    /// A predefined type. A pair has the layout of its C structure.
    pub fn basic(element: Element) -> Datatype {
        let mut plan = plan::Joiner::default();
        let (offset, len) = match element.pair() {
            None => (0, element.size()),
            Some((value, index)) => {
                plan.push(Plan::run(0, value.size()));
                (value.size().next_multiple_of(index.align()), index.size())
            }
        };
        plan.push(Plan::run(offset as isize, len));
        let bounds =
            Bounds { data: Some((0, (offset + len) as isize)), align: element.align(), ..Bounds::EMPTY };
        bounds
            .padded()
            .and_then(|bounds| Datatype::new(plan.finish(), Signature::of(element), bounds, 0))
            .expect("a few bytes fit")
    }

    /// MPI-1's `MPI_LB`.
    pub fn lower_marker() -> Datatype {
        Datatype::marker(Bounds { lower: Some(0), ..Bounds::EMPTY })
    }

    /// MPI-1's `MPI_UB`.
    pub fn upper_marker() -> Datatype {
        Datatype::marker(Bounds { upper: Some(0), ..Bounds::EMPTY })
    }

    fn marker(bounds: Bounds) -> Datatype {
        Datatype::new(Plan::EMPTY, Signature::default(), bounds, 0).expect("no bytes fit")
    }

    fn repeated(&self, count: usize, stride: isize) -> Result<Datatype> {
        let Compiled { plan, signature, bounds, depth, .. } = &*self.0;
        let signature = signature.repeated(count).ok_or(Error::Overflow)?;
        Datatype::new(plan.repeated(count, stride), signature, bounds.placed(0, count, stride)?, *depth)
    }

    pub fn contiguous(count: usize, item: &Datatype) -> Result<Datatype> {
        item.repeated(count, item.extent())
    }

    /// The same type, but never one run, and copies show their blocks to `watcher`.
    pub(crate) fn watched(&self, watcher: Watcher) -> Result<Datatype> {
        let Compiled { plan, signature, bounds, depth, .. } = &*self.0;
        let plan = Plan { offset: 0, size: plan.size, shape: plan::Shape::Watched(self.clone(), watcher) };
        Datatype::new(plan, signature.clone(), *bounds, *depth)
    }

    /// `count` blocks of `length` items, `stride` items apart.
    pub fn vector(count: usize, length: usize, stride: isize, item: &Datatype) -> Result<Datatype> {
        let stride = if count > 1 { item.scale(stride)? } else { 0 };
        Datatype::hvector(count, length, stride, item)
    }

    /// `count` blocks of `length` items, `stride` bytes apart.
    pub fn hvector(count: usize, length: usize, stride: isize, item: &Datatype) -> Result<Datatype> {
        Datatype::contiguous(length, item)?.repeated(count, stride)
    }

    /// Blocks of (length, displacement in items). This serves the one-length form too.
    pub fn indexed(blocks: impl IntoIterator<Item = (usize, isize)>, item: &Datatype) -> Result<Datatype> {
        Datatype::joined(blocks.into_iter().map(|(length, at)| Ok((length, item.scale(at)?, item))), false)
    }

    /// Blocks of (length, displacement in bytes). This serves the one-length form too.
    pub fn hindexed(blocks: impl IntoIterator<Item = (usize, isize)>, item: &Datatype) -> Result<Datatype> {
        Datatype::joined(blocks.into_iter().map(|(length, at)| Ok((length, at, item))), false)
    }

    /// Members of (length, displacement in bytes, type). Unless one holds an upper marker, the
    /// extent is padded to the strictest alignment.
    pub fn structure<'a>(
        members: impl IntoIterator<Item = (usize, isize, &'a Datatype)>,
    ) -> Result<Datatype> {
        Datatype::joined(members.into_iter().map(Ok), true)
    }

    pub(crate) fn joined<'a>(
        members: impl Iterator<Item = Result<(usize, isize, &'a Datatype)>>,
        is_structure: bool,
    ) -> Result<Datatype> {
        let (mut plan, mut signature) = (plan::Joiner::default(), signature::Joiner::default());
        let (mut bounds, mut depth) = (Bounds::EMPTY, 0);
        for member in members {
            let (length, offset, Datatype(item)) = member?;
            signature.push(&item.signature, length).ok_or(Error::Overflow)?;
            bounds = bounds.union(item.bounds.placed(offset, length, item.extent)?);
            plan.push(item.plan.repeated(length, item.extent).shifted(offset));
            depth = depth.max(item.depth + usize::from(is_structure));
        }
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        let bounds = if is_structure { bounds.padded()? } else { bounds };
        Datatype::new(plan.finish(), signature.finish(), bounds, depth)
    }

    /// The same data between new markers.
    pub fn resized(&self, lb: isize, extent: isize) -> Result<Datatype> {
        let Compiled { plan, signature, bounds, depth, .. } = &*self.0;
        let ub = lb.checked_add(extent).ok_or(Error::Overflow)?;
        let bounds = Bounds { lower: Some(lb), upper: Some(ub), ..*bounds };
        Datatype::new(plan.clone(), signature.clone(), bounds, *depth)
    }

    fn scale(&self, items: isize) -> Result<isize> {
        items.checked_mul(self.extent()).ok_or(Error::Overflow)
    }

    /// Packed bytes of one item.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.plan.size
    }

    /// Packed bytes of `count` items, if that fits an `isize`.
    #[inline]
    pub fn packed_len(&self, count: usize) -> Option<usize> {
        self.size().checked_mul(count).filter(|&len| len <= isize::MAX as usize)
    }

    /// The distance from one item to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.0.extent
    }

    pub fn lb(&self) -> isize {
        self.0.lb
    }

    pub fn ub(&self) -> isize {
        self.0.lb + self.0.extent
    }

    #[inline]
    pub fn true_lb(&self) -> isize {
        self.0.bounds.data.map_or(0, |(low, _)| low)
    }

    #[inline]
    pub fn true_extent(&self) -> usize {
        self.0.bounds.data.map_or(0, |(low, high)| high.abs_diff(low))
    }

    /// The lowest offset that `count` items touch, and the bytes from there to their end.
    pub fn span(&self, count: usize) -> Result<(isize, usize)> {
        let (Some(steps), Some((low, high))) = (count.checked_sub(1), self.0.bounds.data) else {
            return Ok((0, 0));
        };
        let last = times(steps, self.extent())?;
        let low = low.checked_add(last.min(0)).ok_or(Error::Overflow)?;
        let len = high.checked_add(last.max(0)).and_then(|high| high.checked_sub(low));
        Ok((low, len.ok_or(Error::Overflow)? as usize))
    }

    /// Where `count` items begin, if they are one gapless run in pack order.
    #[inline]
    pub fn run(&self, count: usize) -> Option<isize> {
        (count <= self.0.gapless).then_some(self.0.plan.offset)
    }

    /// Whether no block of one item begins below the block before it, as a file view requires.
    pub fn is_ascending(&self) -> bool {
        self.0.plan.ascending().is_some()
    }

    /// The element, if the type is made of one kind only.
    #[inline]
    pub fn element(&self) -> Option<Element> {
        self.0.signature.element()
    }

    /// The basic elements in the first `bytes` of any number of packed items, where a pair counts
    /// as two. `None` if that ends inside an element.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        if bytes == 0 {
            return Some(0);
        }
        let before = self.0.signature.place(bytes, |length| length.bytes)?.before;
        (before.bytes == bytes).then_some(before.elements)
    }

    /// The inverse of [`Datatype::elements_in`]. `None` if the type is empty or the bytes overflow.
    pub fn bytes_of(&self, elements: usize) -> Option<usize> {
        if elements == 0 {
            return Some(0);
        }
        Some(self.0.signature.place(elements, |length| length.elements)?.before.bytes)
    }
}
