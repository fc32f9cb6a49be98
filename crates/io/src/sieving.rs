//! Data sieving: blocks that lie close together are read with one call, holes and all.
//!
//! See Thakur, Gropp and Lusk, "Data Sieving and Collective I/O in ROMIO" (Frontiers 1999). Only reads are sieved
//! here, since a sieved write must lock the holes and write them back.

use tramline_runtime::Result;

use crate::posix::PosixFile;

/// The most bytes that one sieved read covers.
const MAX_SIEVED: u64 = 1 << 20;
/// Reading through a hole of this many bytes is cheaper than another system call.
const MAX_HOLE: u64 = 8 << 10;

/// Reads each (file offset, length) into `out`, one after another. Gives the bytes read before the file ended.
pub(crate) fn read_blocks(
    posix: &PosixFile,
    mut blocks: impl Iterator<Item = (u64, usize)> + Clone,
    sieve_buffer: &mut Vec<u8>,
    out: &mut [u8],
) -> Result<usize> {
    let mut done = 0;
    while let Some((start, len)) = blocks.next() {
        let (mut end, mut neighbours) = (start + len as u64, 0);
        for (offset, len) in blocks.clone() {
            let reach = end.max(offset + len as u64);
            if offset < start || offset > end + MAX_HOLE || reach - start > MAX_SIEVED {
                break;
            }
            (end, neighbours) = (reach, neighbours + 1);
        }
        if neighbours == 0 {
            let got = posix.read(start, &mut out[done..][..len])?;
            done += got;
            if got < len {
                break;
            }
            continue;
        }
        sieve_buffer.resize((end - start) as usize, 0);
        let got = posix.read(start, sieve_buffer)?;
        for (offset, len) in [(start, len)].into_iter().chain(blocks.by_ref().take(neighbours)) {
            let from = (offset - start) as usize;
            let block = &sieve_buffer[from.min(got)..(from + len).min(got)];
            out[done..][..block.len()].copy_from_slice(block);
            done += block.len();
            if block.len() < len {
                return Ok(done);
            }
        }
    }
    Ok(done)
}
