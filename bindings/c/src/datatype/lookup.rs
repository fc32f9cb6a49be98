//! From a call's address, count and datatype to the memory that they describe.

use super::TypeObject;
use super::predefined::ELEMENTS;
use crate::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering};
use tramline_datatype::{Buf, Datatype, Element};
use tramline_runtime::Snapshot;

/// Of each predefined type that has no gaps, the handle and the element, at the handle's low byte.
const PLAIN_TYPES: [(u32, Option<Element>); 256] = {
    let (mut table, mut row) = ([(0, None); 256], 0);
    table[0].0 = no_handle_at(0);
    while row < ELEMENTS.len() {
        let (handle, _, element) = ELEMENTS[row];
        if element.pair().is_none() {
            table[handle.constant_bits() as usize & 0xff] = (handle.constant_bits(), Some(element));
        }
        row += 1;
    }
    table
};

/// Bits whose low byte is not `place`.
const fn no_handle_at(place: usize) -> u32 {
    (place == 0) as u32
}

/// The handles in `PLAIN_TYPES`, each with its size.
static PLAIN: [(AtomicU32, u32); 256] = {
    let (mut table, mut place) = ([const { (AtomicU32::new(0), 0) }; 256], 0);
    while place < 256 {
        let (bits, element) = PLAIN_TYPES[place];
        table[place] =
            (AtomicU32::new(bits), if let Some(element) = element { element.size() as u32 } else { 0 });
        place += 1;
    }
    table
};

/// The elements in `PLAIN_TYPES`.
static PLAIN_ELEMENTS: [Element; 256] = {
    let (mut table, mut place) = ([Element::Byte; 256], 0);
    while place < 256 {
        if let Some(element) = PLAIN_TYPES[place].1 {
            table[place] = element;
        }
        place += 1;
    }
    table
};

/// Sends every later buffer through all the checks of [`buffer`], at no cost to the calls before.
pub fn forget_plain_types() {
    for (place, (bits, _)) in PLAIN.iter().enumerate() {
        bits.store(no_handle_at(place), Ordering::Relaxed);
    }
}

/// The element of a type that [`plain_bytes`] knows.
#[inline(always)]
pub fn plain_element(datatype: DatatypeHandle) -> Element {
    PLAIN_ELEMENTS[datatype.bits() as usize & 0xff]
}

/// The lowest address at which a program can have memory.
pub const FIRST_PAGE: usize = 4096;

/// The size of `count` items, if the type is predefined with no gaps and the count is an ordinary one.
#[inline(always)]
pub fn plain_bytes(count: Count, datatype: DatatypeHandle) -> Option<usize> {
    let (bits, size) = &PLAIN[datatype.bits() as usize & 0xff];
    (bits.load(Ordering::Relaxed) == datatype.bits() && (count as u64) < 1 << 48)
        .then(|| count as usize * *size as usize)
}

/// As [`plain_bytes`], if the address is an ordinary one too.
#[inline(always)]
pub fn plain_run(address: Address, count: Count, datatype: DatatypeHandle) -> Option<usize> {
    plain_bytes(count, datatype).filter(|_| address as isize >= FIRST_PAGE as isize || count == 0)
}

/// The buffer of a call that moves data. It is never `MPI_IN_PLACE`: check for that first.
#[inline(always)]
pub fn buffer(address: Address, count: Count, datatype: DatatypeHandle) -> Result<Buf> {
    match plain_run(address, count, datatype) {
        Some(len) => Ok(Buf::bytes(address, len)),
        None => any_buffer(address, count, datatype),
    }
}

#[inline(never)]
fn any_buffer(address: Address, items: Count, datatype: DatatypeHandle) -> Result<Buf> {
    // As in MPICH, the type of no items may be null or uncommitted.
    if items == 0 && (datatype.is_null() || datatype.get().is_ok()) {
        return Ok(Buf::EMPTY);
    }
    let (items, layout) = (count(items)?, datatype.committed()?);
    let fits = layout.packed_len(items).is_some() && layout.span(items).is_ok();
    ensure!(fits, MPI_ERR_COUNT, "count {items} makes the buffer larger than any memory");
    let buf = Buf::typed(address, items, &layout);
    if buf.is_empty() {
        return Ok(Buf::EMPTY);
    }
    ensure!(address.addr() != MPI_IN_PLACE, MPI_ERR_BUFFER, "this buffer cannot be MPI_IN_PLACE");
    let absolute = layout.true_lb() >= FIRST_PAGE as isize;
    ensure!(
        !address.is_null() || absolute,
        MPI_ERR_BUFFER,
        "the buffer is a null pointer, but count is {items}"
    );
    crate::gpu::check(address.addr().wrapping_add_signed(layout.true_lb()))?;
    if crate::sanitizer::is_overrun(address, items, &layout) {
        return crate::sanitizer::watched(address, items, &layout);
    }
    Ok(buf)
}

/// The layout of a committed type, which is pinned.
pub struct Committed(Ref<TypeObject>);

impl std::ops::Deref for Committed {
    type Target = Datatype;

    #[inline(always)]
    fn deref(&self) -> &Datatype {
        &self.0.layout
    }
}

impl DatatypeHandle {
    /// The layout of a type that is ready for communication.
    #[inline]
    pub fn committed(self) -> Result<Committed> {
        let object = self.get()?;
        let ready = object.committed.load(Ordering::Relaxed);
        ensure!(ready, MPI_ERR_TYPE, "datatype {:#x} is not committed; call MPI_Type_commit", self.bits());
        Ok(Committed(object))
    }
}

/// Points `source` at a copy of its data if writing `target` might change it. The copy must outlive its use.
///
/// # Safety
/// `source` is readable.
#[inline(always)]
pub unsafe fn stage(source: &mut Buf, target: &Buf) -> Result<Option<Snapshot>> {
    // SAFETY: the source is readable, and is only copied.
    let copy = source.overlaps(target).then(|| unsafe { Snapshot::of(source) }).transpose()?;
    Ok(copy.inspect(|copy| *source = copy.buf()))
}
