//! One rank's own reads and writes.

use std::ops::Range;

use tramline_runtime::Result;

use crate::data::Data;
use crate::disk::Disk;
use crate::view::Part;

/// Bytes that are packed, converted or sieved at a time.
const STAGE: usize = 1 << 20;
/// Reading through a gap of this many bytes is cheaper than another system call.
const SMALL_GAP: u64 = 8 << 10;

fn steps(part: &Part, data: &Data) -> impl Iterator<Item = Range<usize>> + use<> {
    let (len, step) = (part.len, if data.is_direct() { part.len.max(1) } else { STAGE });
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}

pub(crate) fn write(disk: &Disk, part: &Part, data: &mut Data) -> Result<()> {
    for step in steps(part, data) {
        let mut rest = data.take(step.len());
        for (offset, len) in part.blocks(step) {
            disk.write(offset, &rest[..len])?;
            rest = &rest[len..];
        }
    }
    Ok(())
}

/// Stops at the end of the file.
pub(crate) fn read(disk: &Disk, part: &Part, data: &mut Data) -> Result<()> {
    let mut sieve = Vec::new();
    for step in steps(part, data) {
        if data.fill(step.len(), |out| read_blocks(disk, part.blocks(step.clone()), &mut sieve, out))?
            < step.len()
        {
            break;
        }
    }
    Ok(())
}

/// Reads blocks that lie close together with one call, gaps and all.
fn read_blocks(
    disk: &Disk,
    mut blocks: impl Iterator<Item = (u64, usize)> + Clone,
    sieve: &mut Vec<u8>,
    out: &mut [u8],
) -> Result<usize> {
    let mut done = 0;
    while let Some((start, len)) = blocks.next() {
        let (mut end, mut neighbours) = (start + len as u64, 0);
        for (offset, len) in blocks.clone() {
            let reach = end.max(offset + len as u64);
            if offset < start || offset > end + SMALL_GAP || reach - start > STAGE as u64 {
                break;
            }
            (end, neighbours) = (reach, neighbours + 1);
        }
        if neighbours == 0 {
            let got = disk.read(start, &mut out[done..][..len])?;
            done += got;
            if got < len {
                break;
            }
            continue;
        }
        sieve.resize((end - start) as usize, 0);
        let got = disk.read(start, sieve)?;
        for (offset, len) in [(start, len)].into_iter().chain(blocks.by_ref().take(neighbours)) {
            let from = (offset - start) as usize;
            let piece = &sieve[from.min(got)..(from + len).min(got)];
            out[done..][..piece.len()].copy_from_slice(piece);
            done += piece.len();
            if piece.len() < len {
                return Ok(done);
            }
        }
    }
    Ok(done)
}

#[cfg(test)]
mod tests;
