//! Reads and writes: where they go, and how the ranks take part.

use std::ops::Range;

use tramline_datatype::{Buf, Datatype};
use tramline_runtime::{Channel, Class, Error, Result};

use crate::data::Data;
use crate::file::{File, State, natural};
use crate::gather::{self, Summary};
use crate::team::share;
use crate::view::{Part, Representation, View};
use crate::{independent, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// Where in the view an access begins. A pointer moves by what was asked for, even past the end.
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
    data: Data,
    /// In the file.
    len: usize,
    etypes: i64,
}

impl Transfer {
    fn part(&self, view: &View, offset: i64) -> Result<Part> {
        view.part(natural(offset, "offset")?, self.len)
    }
}

/// Each method gives the packed bytes of memory that it moved: fewer than asked for only if a
/// read met the end of the file.
impl File {
    /// Reads or writes without the other ranks.
    pub fn alone(&self, position: Position, access: Access) -> Result<usize> {
        let state = lock(&self.0.state).clone();
        let (transfer, part) = self.place(&state.view, position, access)?;
        self.perform(&state, transfer, &part)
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
            let may_gather = state.hints.collective_buffering != 0 && !state.atomic && channel.size() > 1;
            let summary = match &placed {
                Ok((transfer, part)) if may_gather && transfer.direction == Direction::Write => {
                    Ok(Summary::of(part))
                }
                Ok(_) => Ok(bytemuck::Zeroable::zeroed()),
                Err(error) => Err(error.clone()),
            };
            let gathers = gather::pays(share(channel, summary).await?);
            let (mut transfer, part) = placed?;
            if !gathers {
                return file.perform(&state, transfer, &part);
            }
            let store = |offset, buffer: &[u8], ranges: &[[u32; 2]]| file.store(offset, buffer, ranges);
            gather::write(channel, state.hints, &part, &mut transfer.data, store).await?;
            Ok(transfer.data.done)
        }
    }

    /// Collective: the ranks' accesses follow each other in rank order, from the shared pointer.
    pub fn ordered(&self, access: Result<Access>) -> Result<usize> {
        let state = lock(&self.0.state).clone();
        let transfer = access.and_then(|access| self.check(&state.view, access));
        let counts =
            self.team().share(transfer.as_ref().map(|transfer| transfer.etypes).map_err(Error::clone))?;
        let sum = |counts: &[i64]| counts.iter().copied().fold(0, i64::saturating_add);
        let base = self.team().by_first(|| self.0.shared.add(sum(&counts)))?;
        let transfer = transfer?;
        let part = transfer.part(&state.view, base.saturating_add(sum(&counts[..self.0.comm.rank()])))?;
        self.perform(&state, transfer, &part)
    }

    fn check(&self, view: &View, Access { direction, buf, ty }: Access) -> Result<Transfer> {
        if direction == Direction::Write {
            self.writable()?;
        } else if !self.0.mode.read {
            return Err(Error::new(
                Class::Access,
                format!("{:?} was opened for writing only", self.0.disk.path),
            ));
        }
        let external = (view.representation == Representation::External32 && !buf.is_empty()).then_some(ty);
        let mut len = external.as_ref().map_or(buf.len(), |ty| buf.len() / ty.size() * ty.external_size());
        if len % view.unit != 0 {
            let unit = view.unit;
            return Err(Error::new(
                Class::Type,
                format!("{len} bytes are not a whole number of etypes of {unit}"),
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
        // SAFETY: `Access::new` was promised the same.
        let data = unsafe { Data::new(buf, external) };
        Ok(Transfer { direction, data, len, etypes: (len / view.unit) as i64 })
    }

    fn place(&self, view: &View, position: Position, access: Access) -> Result<(Transfer, Part)> {
        let transfer = self.check(view, access)?;
        let part = match position {
            Position::Shared => transfer.part(view, self.0.shared.add(transfer.etypes)?)?,
            Position::At(offset) => self.random_access().and_then(|()| transfer.part(view, offset))?,
            Position::Individual => {
                self.random_access()?;
                let pointer = &mut lock(&self.0.state).position;
                let part = transfer.part(view, *pointer)?;
                *pointer = pointer.saturating_add(transfer.etypes);
                part
            }
        };
        Ok((transfer, part))
    }

    fn perform(
        &self,
        state: &State,
        Transfer { direction, mut data, .. }: Transfer,
        part: &Part,
    ) -> Result<usize> {
        let (disk, write) = (&self.0.disk, direction == Direction::Write);
        let mut work = || {
            if write {
                independent::write(disk, part, &mut data)
            } else {
                independent::read(disk, part, &mut data)
            }
        };
        // Finding the range takes a pass over the blocks.
        match state.atomic || disk.always_locks() {
            true => disk.access(part.outline().range, write, state.atomic, work)?,
            false => work()?,
        }
        Ok(data.done)
    }

    /// Writes these ranges of an aggregator's buffer, which lies at `offset`.
    fn store(&self, offset: u64, buffer: &[u8], ranges: &[[u32; 2]]) -> Result<()> {
        let place =
            |start: u32, end: u32| -> Range<u64> { offset + u64::from(start)..offset + u64::from(end) };
        let write = |&[start, end]: &[u32; 2]| {
            self.0.disk.write(place(start, end).start, &buffer[start as usize..end as usize])
        };
        let Some((first, last)) = ranges.first().zip(ranges.last()) else { return Ok(()) };
        self.0.disk.access(place(first[0], last[1]), true, false, || ranges.iter().try_for_each(write))
    }
}
