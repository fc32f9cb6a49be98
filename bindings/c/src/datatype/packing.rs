//! `MPI_Pack` and its kin. Packed data has no header, so it matches any message of the same elements.

use super::stage;
use crate::prelude::*;
use tramline_datatype::Buf;

/// Bytes that are converted at a time.
const STEP: usize = 16 << 10;

/// Takes `len` bytes at `position` of a packed buffer, and moves the position past them.
fn claim(packed: Address, capacity: Count, position: Wide, len: usize) -> Result<Buf> {
    let (capacity, start) = (size(capacity, "the packed size")?, size(position.get()?, "position")?);
    ensure!(start <= capacity, MPI_ERR_ARG, "position {start} is past the end of {capacity} packed bytes");
    ensure!(
        len <= capacity - start,
        MPI_ERR_TRUNCATE,
        "the data takes {len} bytes from position {start}, but the packed buffer has {capacity}"
    );
    ensure!(len == 0 || !packed.is_null(), MPI_ERR_BUFFER, "the packed buffer is a null pointer");
    position.set((start + len) as Count)?;
    Ok(Buf::bytes(packed.wrapping_add(start), len))
}

/// # Safety
/// `source` is readable, and `target` is writable. They may overlap.
unsafe fn copy(mut source: Buf, target: &Buf) -> Result<()> {
    // SAFETY: the caller's promise; after staging the two are apart.
    unsafe {
        let _copy = stage(&mut source, target)?;
        target.copy_from(&source);
    }
    Ok(())
}

/// # Safety
/// `packed` is null, or has `capacity` bytes.
pub unsafe fn pack(
    buf: SendBuf,
    packed: Address,
    capacity: Count,
    position: Wide,
    comm: CommHandle,
) -> Result<()> {
    let source = comm.get().and_then(|_| buf.checked())?;
    let target = claim(packed, capacity, position, source.len())?;
    // SAFETY: the program vouches for both buffers, and the claim lies within the packed one.
    unsafe { copy(source, &target) }
}

/// # Safety
/// `packed` is null, or has `capacity` bytes.
pub unsafe fn unpack(
    packed: Address,
    capacity: Count,
    position: Wide,
    buf: RecvBuf,
    comm: CommHandle,
) -> Result<()> {
    let target = comm.get().and_then(|_| buf.checked())?;
    // SAFETY: `claim` has checked that the packed bytes lie in their buffer, and the target holds the program's items.
    unsafe { copy(claim(packed, capacity, position, target.len())?, &target) }
}

pub fn pack_size(items: Count, datatype: DatatypeHandle, comm: CommHandle, out: Wide) -> Result<()> {
    let len = comm.get().and(datatype.get())?.layout.packed_len(count(items)?);
    out.set_or_undefined(len.map(|len| len as Count))
}

fn external_len(datarep: Text, items: Count, datatype: DatatypeHandle) -> Result<usize> {
    let name = String::from_utf8_lossy(datarep.text()?);
    ensure!(
        name.eq_ignore_ascii_case("external32"),
        MPI_ERR_UNSUPPORTED_DATAREP,
        "datarep is {name:?}, not \"external32\""
    );
    let (layout, items) = (&datatype.get()?.layout, count(items)?);
    ensure!(layout.packed_len(items).is_some(), MPI_ERR_COUNT, "count {items} is larger than any memory");
    Ok(items * layout.external_size())
}

/// Converts all of `source` into `target`. `step` gets the bytes done on each side, and the next input.
///
/// # Safety
/// `source` is readable, `target` is writable, and `target` has room for all that `step` gives.
unsafe fn convert(
    mut source: Buf,
    target: &Buf,
    step: impl Fn([usize; 2], &[u8], &mut Vec<u8>) -> usize,
) -> Result<()> {
    // SAFETY: the source is readable, and is only copied.
    let _copy = unsafe { stage(&mut source, target) }?;
    let (mut input, mut output, mut read, mut written) = (Vec::new(), Vec::new(), 0, 0);
    while read < source.len() {
        input.resize(STEP.min(source.len() - read), 0);
        output.clear();
        // SAFETY: each piece lies within the source or the target, which are valid and by now apart.
        unsafe {
            source.read(read, &mut input);
            read += step([read, written], &input, &mut output);
            target.write(written, &output);
        }
        written += output.len();
    }
    Ok(())
}

/// # Safety
/// `packed` is null, or has `capacity` bytes.
pub unsafe fn pack_external(
    datarep: Text,
    buf: SendBuf,
    packed: Address,
    capacity: Count,
    position: Wide,
) -> Result<()> {
    let (source, layout) = (buf.checked()?, buf.datatype().committed()?);
    let target = claim(packed, capacity, position, external_len(datarep, buf.items(), buf.datatype())?)?;
    // SAFETY: the program vouches for both buffers, and the claim has the converted size.
    unsafe { convert(source, &target, |[at, _], native, out| layout.to_external(at, native, out)) }
}

/// # Safety
/// `packed` is null, or has `capacity` bytes.
pub unsafe fn unpack_external(
    datarep: Text,
    packed: Address,
    capacity: Count,
    position: Wide,
    buf: RecvBuf,
) -> Result<()> {
    let (target, layout) = (buf.checked()?, buf.datatype().committed()?);
    let source = claim(packed, capacity, position, external_len(datarep, buf.items(), buf.datatype())?)?;
    // SAFETY: the packed bytes were checked to lie in their buffer, and the target holds the program's items.
    unsafe { convert(source, &target, |[_, at], external, out| layout.from_external(at, external, out)) }
}

pub fn pack_external_size(
    datarep: Text,
    items: Count,
    datatype: DatatypeHandle,
    out: Ptr<Count>,
) -> Result<()> {
    out.set(external_len(datarep, items, datatype)? as Count)
}
