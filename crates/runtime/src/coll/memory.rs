//! The memory that algorithms work on, behind checked views: the user's buffers, and scratch.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use tramline_datatype::Buf;
use tramline_engine::bytes;

use super::Blocks;
use crate::{Class, Error, Result, Runtime};

/// A block of this many bytes holds enough whole huge pages to be given them by itself.
pub(super) const LONG_BLOCK: usize = 16 << 20;

/// A [`Buf`] whose memory is valid for `'a`.
#[derive(Clone)]
pub(super) struct Data<'a>(Buf, PhantomData<&'a ()>);

impl<'a> Data<'a> {
    pub const EMPTY: Self = Data(Buf::EMPTY, PhantomData);

    /// # Safety
    /// The memory is valid, and left to the collective, for `'a`.
    #[inline]
    pub unsafe fn new(buf: Buf) -> Self {
        Data(buf, PhantomData)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn into_buf(self) -> Buf {
        self.0
    }

    #[inline]
    pub fn span(&self) -> Option<Span<'a>> {
        self.0.contiguous().map(|start| Span { start, len: self.len(), life: PhantomData })
    }

    /// Packs the bytes from `offset` on into all of `out`.
    #[inline]
    pub fn read(&self, offset: usize, out: Span) {
        assert!(offset + out.len <= self.len());
        // SAFETY: both are valid, and the range was checked.
        unsafe { bytes::read(&self.0, offset, out.start, out.len) }
    }

    /// Unpacks as much of `input` as fits from `offset` on.
    #[inline]
    pub fn write(&self, offset: usize, input: Span) {
        let len = input.len.min(self.len().saturating_sub(offset));
        if len > 0 {
            // SAFETY: both are valid, and the length was cut to fit.
            unsafe { bytes::write(&self.0, offset, input.start, len) }
        }
    }

    /// Copies as much of `source` as fits.
    #[inline]
    pub fn copy_from(&self, source: &Data) {
        let same = self.0.contiguous().is_some() && self.0.contiguous() == source.0.contiguous();
        if !same && self.len() > 0 && source.len() > 0 {
            // SAFETY: both are valid.
            unsafe { self.0.copy_from(&source.0) }
        }
    }

    fn direct(&self, range: &Range<usize>) -> Option<Span<'a>> {
        self.span().filter(|span| range.end <= span.len).map(|span| span.slice(range.clone()))
    }

    /// The packed bytes of `range`: where they lie if they are one run, or else packed into `spare`.
    pub fn view(&self, range: Range<usize>, spare: Span<'a>) -> Span<'a> {
        self.direct(&range).unwrap_or_else(|| {
            let packed = spare.first(range.len());
            self.read(range.start, packed);
            packed
        })
    }

    /// Where to put the packed bytes of `range`, which [`Data::commit`] then completes.
    pub fn place(&self, range: Range<usize>, spare: Span<'a>) -> Span<'a> {
        self.direct(&range).unwrap_or_else(|| spare.first(range.len()))
    }

    /// Makes `packed` the bytes from `offset` on, unless they lie there already.
    pub fn commit(&self, offset: usize, packed: Span) {
        if self.direct(&(offset..offset + packed.len)).is_none_or(|there| there.start != packed.start) {
            self.write(offset, packed);
        }
    }
}

/// [`Blocks`] whose memory is valid for `'a`.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    blocks: &'a Blocks,
    count: usize,
}

impl<'a> Table<'a> {
    /// # Safety
    /// The first `count` blocks are valid, and left to the collective, for `'a`.
    #[inline]
    pub unsafe fn new(blocks: &'a Blocks, count: usize) -> Self {
        Table { blocks, count }
    }

    #[inline]
    pub fn get(self, peer: usize) -> Data<'a> {
        assert!(peer < self.count);
        Data(self.blocks.get(peer), PhantomData)
    }

    /// The first `count` blocks as one run of bytes, if they lie so.
    pub fn joined(self, count: usize) -> Option<Span<'a>> {
        assert!(count <= self.count);
        Data(self.blocks.joined(count)?, PhantomData).span()
    }

    /// As [`Table::prepare`], for blocks that come as messages or by [`Transfers::copy`](super::transfers::Transfers::copy).
    /// Those ready a long block themselves, while other blocks are on their way.
    pub fn prepare_short(self, runtime: &Runtime, count: usize) {
        if self.get(0).len() < LONG_BLOCK {
            self.prepare(runtime, count);
        }
    }

    /// Readies the pages of the first `count` blocks, which are about to be written.
    pub fn prepare(self, runtime: &Runtime, count: usize) {
        match self.blocks.joined(count) {
            Some(whole) => runtime.prepare_to_receive(&whole),
            None => (0..count).for_each(|peer| runtime.prepare_to_receive(&self.blocks.get(peer))),
        }
    }
}

/// A run of bytes that is valid for `'a`. Spans may overlap, so one never turns into a reference that lasts.
#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    start: *mut u8,
    len: usize,
    life: PhantomData<&'a ()>,
}

// SAFETY: the memory belongs to one collective, which one thread polls at a time.
unsafe impl Send for Span<'_> {}
// SAFETY: one thread at a time polls the collective that the memory belongs to, so shared spans never race.
unsafe impl Sync for Span<'_> {}

impl<'a> Span<'a> {
    /// # Safety
    /// The bytes are valid for `'a`.
    #[inline]
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Span { start, len, life: PhantomData }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn start(self) -> *mut u8 {
        self.start
    }

    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Span { start: self.start.wrapping_add(range.start), len: range.len(), ..self }
    }

    #[inline]
    pub fn first(self, len: usize) -> Self {
        self.slice(0..len)
    }

    #[inline]
    pub fn after(self, len: usize) -> Self {
        self.slice(len..self.len)
    }

    /// Cell `index`, if the span is cut into cells of `len` bytes.
    #[inline]
    pub fn cell(self, index: usize, len: usize) -> Self {
        self.slice(index * len..(index + 1) * len)
    }

    #[inline]
    pub fn data(self) -> Data<'a> {
        Data(Buf::bytes(self.start, self.len), PhantomData)
    }

    /// Copies all of `source`, which may overlap, to the start of this span.
    #[inline]
    pub fn copy_from(self, source: Span) {
        assert!(source.len <= self.len);
        if source.len > 0 && source.start != self.start {
            // SAFETY: both are valid, and the length was checked.
            unsafe { self.start.copy_from(source.start, source.len) }
        }
    }

    /// As [`Span::copy_from`], past the cache.
    pub fn stream_from(self, source: Span) {
        assert!(source.len <= self.len);
        if self.start.addr().abs_diff(source.start.addr()) < source.len {
            return self.copy_from(source);
        }
        // SAFETY: both are valid, the length was checked, and they are apart.
        unsafe { tramline_transport::copy::stream(source.start, self.start, source.len) }
    }

    /// The value at the start of the span.
    #[inline]
    pub fn load<T: bytemuck::Pod>(self) -> T {
        // SAFETY: `first` checks the length, and any bytes are a valid `T`.
        unsafe { self.first(size_of::<T>()).start.cast::<T>().read_unaligned() }
    }

    #[inline]
    pub fn store<T: bytemuck::Pod>(self, value: T) {
        // SAFETY: `first` checks the length.
        unsafe { self.first(size_of::<T>()).start.cast::<T>().write_unaligned(value) }
    }
}

/// Scratch memory starts on this boundary, which suits any C type.
pub(super) const ALIGN: usize = 64;

/// A thread keeps this many pieces of scratch for later calls, so that these neither allocate nor
/// fault in fresh pages, and this many bytes.
const KEPT_PIECES: usize = 8;
const KEPT_BYTES: usize = 32 << 20;
/// The least scratch that is allocated.
const SMALL: usize = 1024;

thread_local! {
    /// The piece of that size that was used last. It is found without a search.
    static KEPT_SMALL: Cell<Option<Allocation>> = const { Cell::new(None) };
    static KEPT: RefCell<Vec<Allocation>> = const { RefCell::new(Vec::new()) };
}

/// Heap memory that a thread keeps for scratch.
struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, and lends them only as spans.
unsafe impl Send for Allocation {}
// SAFETY: a shared reference only reads the address and the layout.
unsafe impl Sync for Allocation {}

impl Allocation {
    #[cold]
    fn new(len: usize) -> Result<Self> {
        let rounded = if len < KEPT_BYTES { len.next_power_of_two().max(SMALL) } else { len };
        // Byte alignment lets the allocator hand out zero pages without touching them.
        let layout = Layout::from_size_align(rounded.saturating_add(ALIGN), 1).ok();
        // SAFETY: the size is not zero.
        let made =
            layout.and_then(|layout| Some((NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout)));
        made.map(|(start, layout)| Allocation { start, layout }).ok_or_else(|| {
            Error::new(Class::NoMem, format!("no memory for {len} bytes of a collective's scratch"))
        })
    }

    fn capacity(&self) -> usize {
        self.layout.size() - ALIGN
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// Working memory, holding whatever its last user left.
pub(super) struct Scratch {
    allocation: Option<Allocation>,
    len: usize,
}

impl Scratch {
    #[inline]
    pub fn new(len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Scratch { allocation: None, len });
        }
        match (len <= SMALL).then(|| KEPT_SMALL.try_with(Cell::take)) {
            Some(Ok(allocation @ Some(_))) => Ok(Scratch { allocation, len }),
            _ => Scratch::from_pool(len).map(|allocation| Scratch { allocation: Some(allocation), len }),
        }
    }

    fn from_pool(len: usize) -> Result<Allocation> {
        let kept = KEPT.try_with(|kept| {
            let mut kept = kept.borrow_mut();
            let fits = (0..kept.len()).filter(|&index| kept[index].capacity() >= len);
            fits.min_by_key(|&index| kept[index].capacity()).map(|index| kept.swap_remove(index))
        });
        kept.ok().flatten().map_or_else(|| Allocation::new(len), Ok)
    }

    #[inline]
    pub fn span(&self) -> Span<'_> {
        let start = self.allocation.as_ref().map_or(NonNull::dangling(), |held| held.start).as_ptr();
        Span { start: start.map_addr(|at| at.next_multiple_of(ALIGN)), len: self.len, life: PhantomData }
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if self.allocation.as_ref().is_some_and(|held| held.capacity() == SMALL) {
            let _ = KEPT_SMALL.try_with(|kept| self.allocation = kept.replace(self.allocation.take()));
        }
        self.allocation.take().into_iter().for_each(Allocation::keep);
    }
}

impl Allocation {
    fn keep(self) {
        if self.capacity() >= KEPT_BYTES {
            return;
        }
        // While the thread ends there is no pool, and the memory is simply freed.
        let _ = KEPT.try_with(|kept| {
            let mut kept = kept.borrow_mut();
            kept.push(self);
            while kept.len() > KEPT_PIECES
                || kept.iter().map(Allocation::capacity).sum::<usize>() > KEPT_BYTES
            {
                kept.remove(0);
            }
        });
    }
}
