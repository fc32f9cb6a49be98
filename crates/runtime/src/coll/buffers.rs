//! Shared buffers for the collectives that the [flags](super::flags) are too small for.
//!
//! Data passes in cache-sized pieces, with one round of the flags after each. A piece for one reader goes
//! into the cell that this rank last read from that peer: its lines are then already in this core's cache,
//! which halves the cost between cores that share none. A piece for all goes into one of two slots in turn.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use tramline_transport::Stores;

use super::Reduction;
use super::flags::SharedFlags;
use super::mapping::{Quota, SharedMapping};
use super::memory::{ALIGN, Data, Span, Table};
use super::reduction::pieces;
use super::signature::Signature;
use super::tree::ahead;
use crate::{Comm, Result};

/// The bytes of all of one rank's cells, and of one cell or slot at most.
const ROW: usize = 256 << 10;
const PIECE: usize = 64 << 10;

static BUFFER_SETS: Quota = Quota::new(32);

/// Shared memory through which one communicator's larger collectives pass: a square of cells, and two slots for
/// each rank.
pub(super) struct SharedBuffers {
    memory: SharedMapping,
    size: usize,
    cell: usize,
    /// Whether this rank next writes its column of the square, rather than its row.
    transposed: AtomicBool,
    /// How to write the slots.
    stores: Mutex<Stores>,
}

impl SharedBuffers {
    /// The bytes in a cell.
    pub fn cell(size: usize) -> usize {
        (ROW / size / ALIGN * ALIGN).min(PIECE)
    }

    /// Collective.
    pub async fn open(comm: &Comm) -> Result<Option<SharedBuffers>> {
        let (size, cell) = (comm.size(), SharedBuffers::cell(comm.size()));
        let slots = if size > 2 { 2 * size * PIECE } else { 0 };
        let memory = SharedMapping::open(comm, size * size * cell + slots, &BUFFER_SETS).await?;
        let (transposed, stores) = Default::default();
        Ok(memory.map(|memory| SharedBuffers { memory, size, cell, transposed, stores }))
    }
}

/// One collective through the shared buffers. If the ranks' lengths or signatures differ, every rank gets false and
/// no peer's data.
pub(super) struct BufferedCall<'a> {
    pub comm: &'a Comm,
    pub flags: &'a SharedFlags,
    pub buffers: &'a SharedBuffers,
    /// The bytes of a block or of the vector. Not zero.
    pub len: usize,
    pub signature: Signature,
}

impl<'a> BufferedCall<'a> {
    /// The other ranks, starting after this one so that not all read from the same.
    fn others(&self) -> impl Iterator<Item = usize> {
        let (rank, size) = (self.comm.rank(), self.buffers.size);
        (1..size).map(move |step| ahead(rank, step, size))
    }

    /// What this rank shares with `peer`: after a swap it holds the peer's bytes, and then takes ours.
    fn cell(&self, peer: usize, len: usize) -> Span<'a> {
        let (rank, SharedBuffers { memory, size, cell, transposed, .. }) = (self.comm.rank(), self.buffers);
        let index = if transposed.load(Relaxed) { peer * size + rank } else { rank * size + peer };
        memory.span().cell(index, *cell).first(len)
    }

    /// All ranks' slots for round `round`.
    fn slots(&self, round: u32) -> Span<'a> {
        let SharedBuffers { memory, size, cell, .. } = self.buffers;
        memory.span().after(size * size * cell).cell((round & 1) as usize, size * PIECE)
    }

    fn slot(&self, rank: usize, round: u32, len: usize) -> Span<'a> {
        self.slots(round).cell(rank, PIECE).first(len)
    }

    /// Fills `slot`, which other ranks read last, with the bytes of `data` from `offset` on.
    fn publish(&self, data: &Data, offset: usize, slot: Span) {
        let Some(whole) = data.span() else { return data.read(offset, slot) };
        let mut stores = self.buffers.stores.lock().unwrap_or_else(PoisonError::into_inner);
        stores.write(slot.len(), |streaming| match streaming {
            true => slot.stream_from(whole.after(offset).first(slot.len())),
            false => data.read(offset, slot),
        });
    }

    /// Waits for all to have written, and swaps the cells. `meanwhile` runs before the wait.
    fn swap(&self, meanwhile: impl FnOnce()) -> bool {
        let alike = self.flags.sync_with(self.comm, self.len, self.signature, meanwhile);
        self.buffers.transposed.store(self.buffers.transposed.load(Relaxed) ^ alike, Relaxed);
        alike
    }

    /// `send` gives the block for each peer, which may be the one that is received into.
    pub fn alltoall<'b>(&self, send: impl Fn(usize) -> Data<'b>, recv: Table<'_>, in_place: bool) -> bool {
        let rank = self.comm.rank();
        for range in pieces(self.len, self.buffers.cell) {
            self.others().for_each(|to| send(to).read(range.start, self.cell(to, range.len())));
            if !self.swap(|| keep_own(&recv.get(rank), &send(rank), &range, in_place)) {
                return false;
            }
            self.others().for_each(|from| recv.get(from).write(range.start, self.cell(from, range.len())));
        }
        true
    }

    pub fn allgather(&self, send: &Data<'_>, recv: Table<'_>, in_place: bool) -> bool {
        if self.buffers.size == 2 {
            return self.alltoall(|_| send.clone(), recv, in_place);
        }
        let rank = self.comm.rank();
        for range in pieces(self.len, PIECE) {
            let round = self.flags.next_round();
            self.publish(send, range.start, self.slot(rank, round, range.len()));
            if !self.flags.sync(self.comm, self.len, || keep_own(&recv.get(rank), send, &range, in_place)) {
                return false;
            }
            self.others()
                .for_each(|from| recv.get(from).write(range.start, self.slot(from, round, range.len())));
        }
        true
    }

    /// For more than two ranks, which all know the root's length.
    pub fn bcast(&self, data: &Data<'_>, root: usize) -> bool {
        for range in pieces(self.len, PIECE * self.buffers.size.min(4)) {
            let piece = self.slots(self.flags.next_round()).first(range.len());
            if self.comm.rank() == root {
                self.publish(data, range.start, piece);
            }
            if !self.flags.sync(self.comm, 0, || ()) {
                return false;
            } else if self.comm.rank() != root {
                data.write(range.start, piece);
            }
        }
        true
    }

    /// `output` may be `input`. An item fits a cell.
    pub fn allreduce(&self, input: Span<'_>, output: Span<'_>, op: &Reduction) -> Result<bool> {
        let (rank, size) = (self.comm.rank(), self.buffers.size);
        if size > 2 {
            return self.allreduce_in_parts(input, output, op);
        }
        for range in pieces(self.len, op.round(self.buffers.cell)) {
            let mine = input.slice(range.clone());
            self.cell(rank ^ 1, range.len()).copy_from(mine);
            if !self.swap(|| ()) {
                return Ok(false);
            }
            let theirs = self.cell(rank ^ 1, range.len());
            let (left, right) = if rank == 0 { (mine, theirs) } else { (theirs, mine) };
            op.apply(output.slice(range), left, right)?;
        }
        Ok(true)
    }

    /// `input` has a share as long as `output` for each rank. `output` may be its start. An item fits a cell.
    pub fn reduce_scatter(&self, input: Span<'_>, output: Span<'_>, op: &Reduction) -> Result<bool> {
        let (rank, size) = (self.comm.rank(), self.buffers.size);
        for range in pieces(output.len(), op.round(self.buffers.cell)) {
            let piece = |owner| input.cell(owner, output.len()).slice(range.clone());
            self.others().for_each(|owner| self.cell(owner, range.len()).copy_from(piece(owner)));
            if !self.swap(|| ()) {
                return Ok(false);
            }
            let block = |from| if from == rank { piece(rank) } else { self.cell(from, range.len()) };
            op.fold(output.slice(range.clone()), size, &block)?;
        }
        Ok(true)
    }

    /// Each rank reduces one part of each segment. A round hands out the parts of one segment, and the
    /// results of the one before.
    fn allreduce_in_parts(&self, input: Span<'_>, output: Span<'_>, op: &Reduction) -> Result<bool> {
        let (rank, size) = (self.comm.rank(), self.buffers.size);
        let width = op.round(self.buffers.cell).min((self.len / op.unit()).div_ceil(size) * op.unit());
        let part = |segment: usize, owner: usize| {
            let start = (segment * size + owner) * width;
            start.min(self.len)..(start + width).min(self.len)
        };
        for segment in 0..=self.len.div_ceil(size * width) {
            for owner in self.others() {
                let theirs = input.slice(part(segment, owner));
                self.cell(owner, theirs.len()).copy_from(theirs);
            }
            let round = self.flags.next_round();
            if !self.swap(|| ()) {
                return Ok(false);
            }
            let mine = input.slice(part(segment, rank));
            if let Some(before) = segment.checked_sub(1) {
                for owner in self.others().chain([rank]) {
                    let out = output.slice(part(before, owner));
                    out.copy_from(self.slot(owner, round, out.len()));
                }
            }
            let result = self.slot(rank, round.wrapping_add(1), mine.len());
            op.fold(result, size, &|from| if from == rank { mine } else { self.cell(from, mine.len()) })?;
        }
        Ok(true)
    }
}

/// Copies this rank's own block piece by piece, while each is in the cache.
fn keep_own(to: &Data, from: &Data, range: &Range<usize>, in_place: bool) {
    match (to.span(), from.span()) {
        _ if in_place => {}
        (Some(to), Some(from)) => to.slice(range.clone()).copy_from(from.slice(range.clone())),
        _ if range.start == 0 => to.copy_from(from),
        _ => {}
    }
}
