//! Buffers with a block for each peer.

use crate::datatype::plain_bytes;
use crate::prelude::*;
use tramline_datatype::Buf;
use tramline_runtime::coll::Blocks;

/// `peers` blocks of `items` each.
#[inline(always)]
pub fn regular(address: Address, items: Count, datatype: DatatypeHandle, peers: usize) -> Result<Blocks> {
    buffer(address, total(items, peers)?, datatype)?;
    Ok(match plain_bytes(items, datatype) {
        Some(len) => Blocks::bytes(address, len),
        None => any_regular(address, items, datatype, peers)?,
    })
}

#[inline(never)]
fn any_regular(address: Address, items: Count, datatype: DatatypeHandle, peers: usize) -> Result<Blocks> {
    let layout = datatype.committed()?;
    if crate::sanitizer::is_overrun(address, items as usize * peers, &layout) {
        let stride = items.wrapping_mul(layout.extent() as Count);
        return listed(peers, |peer| block(address, stride.wrapping_mul(peer as Count), items, datatype));
    }
    Ok(Blocks::regular(address, items as usize, &layout))
}

/// The items in `peers` blocks.
#[inline(always)]
pub fn total(items: Count, peers: usize) -> Result<Count> {
    match (count(items)? as Count).checked_mul(peers as Count) {
        Some(total) => Ok(total),
        None => fail!(MPI_ERR_COUNT, "count {items} for each of {peers} ranks is larger than any memory"),
    }
}

/// The `v` forms: displacements count in extents.
pub fn varying(
    address: Address,
    counts: Wides,
    places: Wides,
    datatype: DatatypeHandle,
    peers: usize,
) -> Result<Blocks> {
    let extent = match plain_bytes(1, datatype) {
        Some(size) => size as Count,
        None => datatype.committed()?.extent() as Count,
    };
    listed(peers, |peer| {
        let place = places.get(peer)?;
        let Some(offset) = place.checked_mul(extent) else {
            fail!(MPI_ERR_ARG, "displacement {place} is beyond any memory")
        };
        block(address, offset, counts.get(peer)?, datatype)
    })
}

/// The `w` forms: each block has its own type, and displacements count in bytes.
pub fn mixed(
    address: Address,
    counts: Wides,
    places: Wides,
    types: Array<DatatypeHandle>,
    peers: usize,
) -> Result<Blocks> {
    listed(peers, |peer| match counts.get(peer)? {
        // Programs leave the types of empty blocks null.
        0 => Ok(Buf::EMPTY),
        items => block(address, places.get(peer)?, items, types.at(peer).get()?),
    })
}

fn listed(peers: usize, block: impl Fn(usize) -> Result<Buf>) -> Result<Blocks> {
    let mut failure = None;
    let blocks = Blocks::listed((0..peers).map(|peer| match failure {
        None => block(peer).map_err(|error| failure = Some(error)).unwrap_or(Buf::EMPTY),
        Some(_) => Buf::EMPTY,
    }));
    failure.map_or(Ok(blocks), Err)
}

#[inline(always)]
fn block(address: Address, offset: Count, items: Count, datatype: DatatypeHandle) -> Result<Buf> {
    // From `MPI_BOTTOM`, the displacement may be the whole address; a small one means a forgotten buffer.
    let lost = address.addr() == MPI_IN_PLACE || (address.is_null() && offset < 1 << 16);
    if lost {
        buffer(address, items, datatype)?;
    }
    buffer(address.wrapping_offset(offset as isize), items, datatype)
}
