//! `MPI_Alloc_mem`.

use super::windows::bytes;
use crate::prelude::*;
use std::alloc::{self, Layout};
use std::collections::BTreeMap;

/// What is allocated on the heap, by address.
static BLOCKS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());

pub fn alloc_mem(size: Count, info: InfoHandle, out: Ptr<Address>) -> Result<()> {
    let (size, hints) = (bytes(size)?, info.contents()?);
    let asked =
        hints.get("mpi_minimum_memory_alignment").and_then(|text| str::from_utf8(text).ok()?.parse().ok());
    let align = asked.filter(|align: &usize| align.is_power_of_two()).unwrap_or(1).max(64);
    out.checked()?;
    let may_share = align <= 4096 && !tramline_runtime::is_fork_child();
    if let Some(start) = runtime().ok().filter(|_| may_share).and_then(|runtime| runtime.allocate(size)) {
        return out.set(start);
    }
    let block = Layout::from_size_align(size.max(1), align).ok().map(|layout| {
        // SAFETY: the size is not zero.
        (unsafe { alloc::alloc(layout) }, layout)
    });
    let Some((start, layout)) = block.filter(|(start, _)| !start.is_null()) else {
        fail!(MPI_ERR_NO_MEM, "there is no memory for {size} bytes")
    };
    lock(&BLOCKS).insert(start.addr(), layout);
    out.set(start)
}

/// # Safety
/// Nothing uses the memory any more.
pub unsafe fn free_mem(start: Address) -> Result<()> {
    match lock(&BLOCKS).remove(&start.addr()) {
        // SAFETY: it was allocated so, and is freed once.
        Some(layout) => unsafe { alloc::dealloc(start, layout) },
        None => ensure!(
            start.is_null() || tramline_runtime::deallocate(start),
            MPI_ERR_BASE,
            "{start:p} is not from MPI_Alloc_mem, or was freed"
        ),
    }
    Ok(())
}
