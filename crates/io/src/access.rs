//! Reads and writes: where they go, and how the ranks take part.

use std::ops::Range;

use tramline_datatype::{Buf, Datatype};
use tramline_runtime::{Channel, Class, Error, Result};

use crate::agreement::allgather;
use crate::buffer::UserBuffer;
use crate::file::{File, FileState};
use crate::independent;
use crate::mutex::lock;
use crate::two_phase::{self, Summary};
use crate::view::{Region, Representation, View, non_negative};

/// The direction of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// The place in the view where an access begins. A pointer moves by what was asked for, even past the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    At(i64),
    Individual,
    Shared,
}

/// The memory side of a read or write.
pub struct Access {
    direction: Direction,
    buf: Buf,
    ty: Datatype,
}

impl Access {
    /// # Safety
    /// `buf` is whole items of `ty`. Until the access ends it stays valid for `direction`, and
    /// nothing else changes it or, if it is read into, looks at it.
    pub unsafe fn new(direction: Direction, buf: Buf, ty: Datatype) -> Access {
        Access { direction, buf, ty }
    }
}

/// An access that has been checked against the view.
struct Transfer {
    direction: Direction,
    data: UserBuffer,
    /// In the file.
    len: usize,
    etypes: i64,
}

impl Transfer {
    fn region(&self, view: &View, offset: i64) -> Result<Region> {
        view.region(non_negative(offset, "offset")?, self.len)
    }
}

/// Each method gives the packed bytes of memory that it moved: fewer than asked for only if a
/// read met the end of the file.
impl File {
    /// Reads or writes without the other ranks.
    pub fn alone(&self, position: Position, access: Access) -> Result<usize> {
        let state = lock(&self.0.state).clone();
        let (transfer, region) = self.place(&state.view, position, access)?;
        self.perform(&state, transfer, &region)
    }

    /// Collective. The pointer moves at once; the data moves as the future is polled.
    pub fn together(
        &self,
        position: Position,
        access: Result<Access>,
    ) -> impl Future<Output = Result<usize>> + Send + use<> {
        let (file, sequence, state) = (self.clone(), self.0.comm.sequence(), lock(&self.0.state).clone());
        let placed = access.and_then(|access| self.place(&state.view, position, access));
        let pending = self.0.pending.clone();
        async move {
            let _pending = pending;
            let channel = Channel::new(&file.0.comm, sequence);
            let may_aggregate = state.hints.collective_buffering != 0 && !state.atomic && channel.size() > 1;
            let summary = match &placed {
                Ok((transfer, region)) if may_aggregate && transfer.direction == Direction::Write => {
                    Ok(Summary::of(region))
                }
                Ok(_) => Ok(bytemuck::Zeroable::zeroed()),
                Err(error) => Err(error.clone()),
            };
            let aggregates = two_phase::is_worthwhile(allgather(channel, summary).await?);
            let (mut transfer, region) = placed?;
            if !aggregates {
                return file.perform(&state, transfer, &region);
            }
            let store = |offset, buffer: &[u8], ranges: &[[u32; 2]]| file.store(offset, buffer, ranges);
            two_phase::write(channel, state.hints, &region, &mut transfer.data, store).await?;
            Ok(transfer.data.done)
        }
    }

    /// Collective: the ranks' accesses follow each other in rank order, from the shared pointer.
    pub fn ordered(&self, access: Result<Access>) -> Result<usize> {
        let state = lock(&self.0.state).clone();
        let transfer = access.and_then(|access| self.check(&state.view, access));
        let counts = self
            .agreement()
            .allgather(transfer.as_ref().map(|transfer| transfer.etypes).map_err(Error::clone))?;
        let sum = |counts: &[i64]| counts.iter().copied().fold(0, i64::saturating_add);
        let base = self.agreement().on_root(|| self.0.shared.add(sum(&counts)))?;
        let transfer = transfer?;
        let region = transfer.region(&state.view, base.saturating_add(sum(&counts[..self.0.comm.rank()])))?;
        self.perform(&state, transfer, &region)
    }

    fn check(&self, view: &View, Access { direction, buf, ty }: Access) -> Result<Transfer> {
        if direction == Direction::Write {
            self.writable()?;
        } else if !self.0.mode.read {
            return Err(Error::new(
                Class::Access,
                format!("{:?} was opened for writing only", self.0.posix.path),
            ));
        }
        let external = (view.representation == Representation::External32 && !buf.is_empty()).then_some(ty);
        let mut len = external.as_ref().map_or(buf.len(), |ty| buf.len() / ty.size() * ty.external_size());
        if len % view.etype_size != 0 {
            let etype_size = view.etype_size;
            return Err(Error::new(
                Class::Type,
                format!("{len} bytes are not a whole number of etypes of {etype_size}"),
            ));
        }
        if view.is_empty() && len != 0 {
            if direction == Direction::Write {
                return Err(Error::new(
                    Class::Type,
                    format!("the filetype is empty, so {len} bytes have no place"),
                ));
            }
            len = 0;
        }
        // SAFETY: the caller of `Access::new` keeps `buf` valid and unshared until the access ends.
        let data = unsafe { UserBuffer::new(buf, external) };
        Ok(Transfer { direction, data, len, etypes: (len / view.etype_size) as i64 })
    }

    fn place(&self, view: &View, position: Position, access: Access) -> Result<(Transfer, Region)> {
        let transfer = self.check(view, access)?;
        let region = match position {
            Position::Shared => transfer.region(view, self.0.shared.add(transfer.etypes)?)?,
            Position::At(offset) => self.random_access().and_then(|()| transfer.region(view, offset))?,
            Position::Individual => {
                self.random_access()?;
                let pointer = &mut lock(&self.0.state).position;
                let region = transfer.region(view, *pointer)?;
                *pointer = pointer.saturating_add(transfer.etypes);
                region
            }
        };
        Ok((transfer, region))
    }

    fn perform(
        &self,
        state: &FileState,
        Transfer { direction, mut data, .. }: Transfer,
        region: &Region,
    ) -> Result<usize> {
        let (posix, write) = (&self.0.posix, direction == Direction::Write);
        let mut work = || {
            if write {
                independent::write(posix, region, &mut data)
            } else {
                independent::read(posix, region, &mut data)
            }
        };
        // Finding the range takes a pass over the blocks.
        match state.atomic || posix.always_locks() {
            true => posix.access(region.bounds().range, write, state.atomic, work)?,
            false => work()?,
        }
        Ok(data.done)
    }

    /// Writes these ranges of an aggregator's buffer, which lies at `offset`.
    fn store(&self, offset: u64, buffer: &[u8], ranges: &[[u32; 2]]) -> Result<()> {
        let place =
            |start: u32, end: u32| -> Range<u64> { offset + u64::from(start)..offset + u64::from(end) };
        let write = |&[start, end]: &[u32; 2]| {
            self.0.posix.write(place(start, end).start, &buffer[start as usize..end as usize])
        };
        let Some((first, last)) = ranges.first().zip(ranges.last()) else { return Ok(()) };
        self.0.posix.access(place(first[0], last[1]), true, false, || ranges.iter().try_for_each(write))
    }
}
