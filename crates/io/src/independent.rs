//! One rank's own reads and writes.

use std::ops::Range;

use tramline_runtime::Result;

use crate::buffer::UserBuffer;
use crate::posix::PosixFile;
use crate::sieving::read_blocks;
use crate::view::Region;

/// The most bytes that are packed or converted at a time.
const MAX_STAGED: usize = 1 << 20;

fn steps(region: &Region, data: &UserBuffer) -> impl Iterator<Item = Range<usize>> + use<> {
    let (len, step) = (region.len, if data.is_direct() { region.len.max(1) } else { MAX_STAGED });
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}

pub(crate) fn write(posix: &PosixFile, region: &Region, data: &mut UserBuffer) -> Result<()> {
    for step in steps(region, data) {
        let mut rest = data.take(step.len());
        for (offset, len) in region.blocks(step) {
            posix.write(offset, &rest[..len])?;
            rest = &rest[len..];
        }
    }
    Ok(())
}

/// Stops at the end of the file.
pub(crate) fn read(posix: &PosixFile, region: &Region, data: &mut UserBuffer) -> Result<()> {
    let mut sieve_buffer = Vec::new();
    for step in steps(region, data) {
        if data
            .fill(step.len(), |out| read_blocks(posix, region.blocks(step.clone()), &mut sieve_buffer, out))?
            < step.len()
        {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
