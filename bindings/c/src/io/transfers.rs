//! Reads and writes: every mix of direction, position, company and way of ending.

use super::collectively;
use super::datarep::{Datarep, Registered};
use crate::prelude::*;
use tramline_datatype::Buf;
use tramline_io::Access;
use tramline_io::Direction::{self, Read, Write};
use tramline_io::Position::{self, At, Individual, Shared};
use tramline_runtime::Status;

/// Whether a read or write is independent or collective, and where it starts.
#[derive(Clone, Copy)]
enum Way {
    Alone(Position),
    Together(Position),
    Ordered,
}

/// A split collective that has begun. The work is done: this is the name of its end, and its bytes.
pub struct Split(&'static str, usize);

/// The arguments of one read or write.
#[derive(Clone, Copy)]
struct Call<'a, const READS: bool, const PENDING: bool> {
    fh: FileHandle,
    way: Way,
    buf: Buffer<'a, READS, PENDING>,
}

fn status(len: usize) -> Status {
    Status { len, ..Status::EMPTY }
}

impl<const READS: bool, const PENDING: bool> Call<'_, READS, PENDING> {
    const DIRECTION: Direction = if READS { Read } else { Write };

    fn access(self) -> Result<Access> {
        let (buf, layout) = (self.buf.checked()?, self.buf.datatype().committed()?);
        // SAFETY: MPI lends us the program's buffer until the operation ends.
        Ok(unsafe { Access::new(Self::DIRECTION, buf, layout.clone()) })
    }

    fn registered(self) -> Result<Option<&'static Registered>> {
        let datarep = lock(&self.fh.get()?.view).datarep;
        Ok(if let Datarep::Registered(registered) = datarep { Some(registered) } else { None })
    }

    fn perform(self, access: Result<Access>) -> Result<usize> {
        let file = &self.fh.get()?.file;
        collectively(access, |access| match self.way {
            Way::Alone(position) => file.alone(position, access?),
            Way::Together(position) => file.comm().runtime().block_on(file.together(position, access)),
            Way::Ordered => file.ordered(access),
        })
    }

    /// Does the work now, and gives the packed bytes that moved.
    fn run(self) -> Result<usize> {
        match self.registered()?.filter(|registered| registered.converts(Self::DIRECTION)) {
            Some(registered) => self.run_converted(registered),
            None => self.perform(self.access()),
        }
    }

    /// Passes the data through a copy in the file's form. A short read gives whole items only.
    fn run_converted(self, registered: &'static Registered) -> Result<usize> {
        let (direction, address, datatype) = (Self::DIRECTION, self.buf.address(), self.buf.datatype());
        let (mut stored, mut item) = (Vec::new(), 0);
        let access = self.access().and_then(|_| {
            let (items, layout) = (
                count(self.buf.items())?,
                Datarep::Registered(registered).layout(&datatype.get()?.definition)?,
            );
            item = layout.size();
            let len = item.saturating_mul(items);
            ensure!(
                stored.try_reserve_exact(len).is_ok(),
                MPI_ERR_NO_MEM,
                "no memory to convert {len} bytes"
            );
            stored.resize(len, 0);
            // SAFETY: the program's buffer and the copy both hold `items`; the copy outlives the access.
            unsafe {
                if direction == Write {
                    registered.convert(Write, address, items, datatype, &mut stored)?;
                }
                Ok(Access::new(
                    direction,
                    Buf::bytes(stored.as_mut_ptr(), len),
                    MPI_BYTE.committed()?.clone(),
                ))
            }
        });
        let items = self.perform(access)?.checked_div(item).unwrap_or(0);
        if direction == Read {
            // SAFETY: no more items were read than both buffers hold.
            unsafe { registered.convert(Read, address, items, datatype, &mut stored) }?;
        }
        Ok(items * datatype.get()?.layout.size())
    }

    fn blocking(self, out: Ptr<CStatus>) -> Result<()> {
        self.run().map(|len| out.report(&status(len)))
    }
}

impl<const READS: bool> Call<'_, READS, true> {
    /// Only a collective stays pending. One that calls the program's conversions is done alone.
    fn immediate(self, out: Ptr<RequestHandle>) -> Result<()> {
        let file = &self.fh.get()?.file;
        let (runtime, cookie) = (file.comm().runtime(), self.fh.cookie());
        let request = match (self.way, self.registered()?) {
            (Way::Together(position), None) => {
                collectively(out.checked().and_then(|_| self.access()), |access| {
                    let refused = access.is_err();
                    let work = file.together(position, access);
                    let request = runtime.spawn(async move { work.await.map(status) }, false, cookie)?;
                    if refused {
                        runtime.detach(request);
                    }
                    Ok(request)
                })?
            }
            (way, _) => {
                out.checked()?;
                let way = if let Way::Together(position) = way { Way::Alone(position) } else { way };
                runtime.finished(Ok(status(Call { way, ..self }.run()?)), cookie)?
            }
        };
        out.set_running(request)
    }

    fn begin(self, end: &'static str) -> Result<()> {
        let split = &self.fh.get()?.split;
        if let Some(Split(end, _)) = *lock(split) {
            fail!(MPI_ERR_IO, "a split collective is active on this file; call MPI_{end} first");
        }
        let len = self.run()?;
        *lock(split) = Some(Split(end, len));
        Ok(())
    }
}

fn end(fh: FileHandle, name: &'static str, out: Ptr<CStatus>) -> Result<()> {
    let Some(Split(_, len)) = lock(&fh.get()?.split).take_if(|split| split.0 == name) else {
        fail!(MPI_ERR_IO, "no matching split collective has begun on this file")
    };
    out.report(&status(len));
    Ok(())
}

/// Each row makes a read and a write. `$offset` is the parameter that the `_at` functions have.
macro_rules! transfers {
    ($($ending:ident($out:ty, $pending:literal): $read:ident, $write:ident($($offset:ident)?) => $way:expr;)*) => {$(
        transfers!(@one $ending($out, $pending) $read, true, $way, $($offset)?);
        transfers!(@one $ending($out, $pending) $write, false, $way, $($offset)?);
    )*};
    (@one $ending:ident($out:ty, $pending:literal) $name:ident, $reads:literal, $way:expr, $($offset:ident)?) => {
        pub fn $name(
            fh: FileHandle, $($offset: Count,)? buf: Buffer<$reads, $pending>, out: Ptr<$out>,
        ) -> Result<()> {
            Call { fh, way: $way, buf }.$ending(out)
        }
    };
}

transfers! {
    blocking(CStatus, false): file_read, file_write() => Way::Alone(Individual);
    blocking(CStatus, false): file_read_at, file_write_at(offset) => Way::Alone(At(offset));
    blocking(CStatus, false): file_read_shared, file_write_shared() => Way::Alone(Shared);
    blocking(CStatus, false): file_read_all, file_write_all() => Way::Together(Individual);
    blocking(CStatus, false): file_read_at_all, file_write_at_all(offset) => Way::Together(At(offset));
    blocking(CStatus, false): file_read_ordered, file_write_ordered() => Way::Ordered;
    immediate(RequestHandle, true): file_iread, file_iwrite() => Way::Alone(Individual);
    immediate(RequestHandle, true): file_iread_at, file_iwrite_at(offset) => Way::Alone(At(offset));
    immediate(RequestHandle, true): file_iread_shared, file_iwrite_shared() => Way::Alone(Shared);
    immediate(RequestHandle, true): file_iread_all, file_iwrite_all() => Way::Together(Individual);
    immediate(RequestHandle, true): file_iread_at_all, file_iwrite_at_all(offset) => Way::Together(At(offset));
}

macro_rules! splits {
    ($($begin:ident($($offset:ident)?), $end:ident $name:literal => $reads:literal, $way:expr;)*) => {$(
        pub fn $begin(fh: FileHandle, $($offset: Count,)? buf: Buffer<$reads, true>) -> Result<()> {
            Call { fh, way: $way, buf }.begin($name)
        }

        pub fn $end(fh: FileHandle, _: Address, out: Ptr<CStatus>) -> Result<()> {
            end(fh, $name, out)
        }
    )*};
}

splits! {
    file_read_all_begin(), file_read_all_end "File_read_all_end" => true, Way::Together(Individual);
    file_write_all_begin(), file_write_all_end "File_write_all_end" => false, Way::Together(Individual);
    file_read_at_all_begin(at), file_read_at_all_end "File_read_at_all_end" => true, Way::Together(At(at));
    file_write_at_all_begin(at), file_write_at_all_end "File_write_at_all_end" => false, Way::Together(At(at));
    file_read_ordered_begin(), file_read_ordered_end "File_read_ordered_end" => true, Way::Ordered;
    file_write_ordered_begin(), file_write_ordered_end "File_write_ordered_end" => false, Way::Ordered;
}
