//! Files that the ranks read and write together.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tramline_datatype::{Datatype, Element, Order, Slab};
use tramline_io::{Access, Direction, Mode, Position, Representation, View};
use tramline_runtime::{Class, Error, note_call};

use crate::comm::Core;
use crate::object::{Object, Slice, call};
use crate::span::Span;
use crate::{Buffer, BufferMut, Comm, Result};

/// A file that all ranks of a communicator have open. Offsets count bytes, and items are stored as they are in memory.
///
/// One rank is sure to read what another has written once both have called [`sync`](File::sync) or
/// [`close`](File::close). Dropping it closes it for this rank alone, without that.
///
/// ```
/// # tramline::launch(3, |world| {
/// # let path = std::env::temp_dir().join(format!("tramline-file-{}", world.broadcast_one(std::process::id(), 0)?));
/// let mut file = tramline::File::create(&world, &path)?;
/// file.write_at_all(&[world.rank() as u8; 2], 2 * world.rank() as u64)?;
/// file.close()?;
/// assert_eq!(std::fs::read(&path)?, [0, 0, 1, 1, 2, 2]);
/// # world.barrier()?;
/// # if world.rank() == 0 { std::fs::remove_file(path)? }
/// # Ok(()) }).unwrap();
/// ```
///
/// Two threads cannot be in its collectives at once:
///
/// ```compile_fail,E0596
/// fn race(file: &tramline::File) -> tramline::Result<()> {
///     file.sync()
/// }
/// ```
pub struct File(Object<tramline_io::File>);

/// A rank's block of an array that a file holds in row-major order, for [`File::write_block`] and [`File::read_block`].
///
/// ```
/// // The right half of 4 rows of 6 items, after a header of 16 bytes.
/// let _ = tramline::Block { offset: 16, shape: &[4, 6], start: &[0, 3], len: &[4, 3] };
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// The byte at which the array begins.
    pub offset: u64,
    /// The array's items in each dimension.
    pub shape: &'a [usize],
    /// The block's first index in each dimension.
    pub start: &'a [usize],
    /// The block's items in each dimension.
    pub len: &'a [usize],
}

/// Who takes part in a read or a write, and where it goes.
#[derive(Clone, Copy)]
#[repr(C, u8)]
enum Place<'a> {
    Alone(u64),
    Together(u64),
    /// All ranks take part. The slices are a block's `shape`, `start` and `len`.
    Block(u64, [Slice<'a, usize>; 3]),
}

impl<'a> Place<'a> {
    fn of(block: Block<'a>) -> Self {
        Place::Block(block.offset, [block.shape, block.start, block.len].map(Slice::new))
    }
}

/// An offset as the runtime takes it. One that is too large stays so.
fn signed(offset: u64) -> i64 {
    offset.try_into().unwrap_or(i64::MAX)
}

/// The view of a block that has `bytes` bytes.
fn block_view(
    offset: u64,
    [shape, start, len]: [Slice<usize>; 3],
    bytes: usize,
) -> tramline_runtime::Result<View> {
    let items = len.iter().fold(1, |items: usize, &len| items.saturating_mul(len));
    if start.len() != shape.len()
        || len.len() != shape.len()
        || !bytes.is_multiple_of(items)
        || (bytes == 0) != (items == 0)
    {
        let (shape, start, len) = (&*shape, &*start, &*len);
        return Err(Error::new(
            Class::Arg,
            format!("{bytes} bytes are not a block of {len:?} at {start:?} in {shape:?}"),
        ));
    } else if items == 0 {
        return Ok(View::default());
    }
    let slabs: Vec<_> =
        (0..shape.len()).map(|at| Slab { size: shape[at], len: len[at], start: start[at] }).collect();
    let byte = Datatype::basic(Element::Byte);
    let block = Datatype::contiguous(bytes / items, &byte)
        .and_then(|item| Datatype::subarray(&slabs, Order::C, &item));
    let block = block.map_err(|error| Error::new(Class::Arg, error.to_string()))?;
    View::new(signed(offset), &byte, &block, Representation::Native)
}

impl File {
    fn with_mode(comm: &Comm, path: &Path, write: bool) -> Result<File> {
        let (path, _turn) = (Slice::new(path.as_os_str().as_bytes()), comm.turn()?);
        let file = call!(comm.core(), "open", |comm: &Core,
                                               path: Slice<u8>,
                                               write: bool|
         -> Result<Object<tramline_io::File>> {
            note_call(&"the opening of a file");
            let mode = Mode { read: true, write, create: write, ..Mode::default() };
            tramline_io::File::open(comm, Ok((OsStr::from_bytes(&path).as_ref(), mode, Vec::new())))
                .map(Object::new)
        });
        file.map(File)
    }

    /// # Safety
    /// `data` must be readable or, unless this is a `write`, writable and otherwise unused.
    unsafe fn access(&self, data: Span, place: Place, write: bool) -> Result<usize> {
        call!(&self.0, "access", |file: &tramline_io::File,
                                  data: Span,
                                  place: Place,
                                  write: bool|
         -> Result<usize> {
            note_call(&"a file's read or write");
            let (buf, direction) = (data.buf()?, if write { Direction::Write } else { Direction::Read });
            let bytes = buf.len();
            // SAFETY: the memory is valid for the direction during this call, and the access is over when it returns.
            let access = unsafe { Access::new(direction, buf, Datatype::basic(Element::Byte)) };
            let runtime = file.comm().runtime();
            match place {
                Place::Alone(offset) => file.alone(Position::At(signed(offset)), access),
                Place::Together(offset) => {
                    runtime.block_on(file.together(Position::At(signed(offset)), Ok(access)))
                }
                Place::Block(offset, block) => {
                    file.set_view(block_view(offset, block, bytes).map(|view| (view, Vec::new())))?;
                    let moved = runtime.block_on(file.together(Position::At(0), Ok(access)));
                    file.set_view(Ok((View::default(), Vec::new()))).and(moved)
                }
            }
        })
    }

    fn read(&self, data: &mut (impl BufferMut + ?Sized), place: Place) -> Result<usize> {
        // SAFETY: the span is the buffer, which is borrowed mutably.
        unsafe { self.access(data.span_mut(), place, false) }
    }

    fn write(&self, data: &(impl Buffer + ?Sized), place: Place) -> Result<()> {
        // SAFETY: the span is the buffer, which is borrowed.
        unsafe { self.access(data.span(), place, true) }.map(drop)
    }

    /// Opens a file to read. Collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert!(tramline::File::open(&world, "/no/such/file").unwrap_err().to_string().contains("/no/such/file"));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn open(comm: &Comm, path: impl AsRef<Path>) -> Result<File> {
        File::with_mode(comm, path.as_ref(), false)
    }

    /// Opens a file to read and write. It is made if it is missing, and otherwise keeps its contents. Collective.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// # let path = std::env::temp_dir().join(format!("tramline-append-{}", world.broadcast_one(std::process::id(), 0)?));
    /// // The file holds "old".
    /// # if world.rank() == 0 { std::fs::write(&path, "old")? }
    /// # world.barrier()?;
    /// let file = tramline::File::open_writable(&world, &path)?;
    /// file.write_at(b"er", file.size()?)?;
    /// file.close()?;
    /// assert_eq!(std::fs::read(&path)?, b"older");
    /// # world.barrier()?;
    /// # if world.rank() == 0 { std::fs::remove_file(path)? }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn open_writable(comm: &Comm, path: impl AsRef<Path>) -> Result<File> {
        File::with_mode(comm, path.as_ref(), true)
    }

    /// As [`File::open_writable`], and empties the file. [`File`] has an example.
    pub fn create(comm: &Comm, path: impl AsRef<Path>) -> Result<File> {
        let mut file = File::open_writable(comm, path)?;
        file.set_size(0).map(|()| file)
    }

    /// Reads from `offset` on, without the other ranks. Gives the bytes read, which are fewer only at the file's end.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// # let path = std::env::temp_dir().join(format!("tramline-read-{}", world.broadcast_one(std::process::id(), 0)?));
    /// // The file holds "abc".
    /// # if world.rank() == 0 { std::fs::write(&path, "abc")? }
    /// # world.barrier()?;
    /// let mut rest = [0u8; 4];
    /// assert_eq!(tramline::File::open(&world, &path)?.read_at(&mut rest, 1)?, 2);
    /// assert_eq!(&rest[..2], b"bc");
    /// # world.barrier()?;
    /// # if world.rank() == 0 { std::fs::remove_file(path)? }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn read_at(&self, data: &mut (impl BufferMut + ?Sized), offset: u64) -> Result<usize> {
        self.read(data, Place::Alone(offset))
    }

    /// Writes all of `data` from `offset` on, without the other ranks. [`File::sync`] has an example.
    pub fn write_at(&self, data: &(impl Buffer + ?Sized), offset: u64) -> Result<()> {
        self.write(data, Place::Alone(offset))
    }

    /// As [`File::read_at`], with all ranks. Collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// # let path = std::env::temp_dir().join(format!("tramline-halves-{}", world.broadcast_one(std::process::id(), 0)?));
    /// // The file holds the bytes 0 to 3.
    /// # if world.rank() == 0 { std::fs::write(&path, [0, 1, 2, 3])? }
    /// # world.barrier()?;
    /// let (mut half, first) = ([0u8; 2], 2 * world.rank() as u8);
    /// tramline::File::open(&world, &path)?.read_at_all(&mut half, first.into())?;
    /// assert_eq!(half, [first, first + 1]);
    /// # world.barrier()?;
    /// # if world.rank() == 0 { std::fs::remove_file(path)? }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn read_at_all(&mut self, data: &mut (impl BufferMut + ?Sized), offset: u64) -> Result<usize> {
        self.read(data, Place::Together(offset))
    }

    /// As [`File::write_at`], with all ranks. Collective. [`File`] has an example.
    pub fn write_at_all(&mut self, data: &(impl Buffer + ?Sized), offset: u64) -> Result<()> {
        self.write(data, Place::Together(offset))
    }

    /// Reads this rank's block of an array into `data`, which has just the block's items. Collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// # let path = std::env::temp_dir().join(format!("tramline-column-{}", world.broadcast_one(std::process::id(), 0)?));
    /// // The file holds two rows: 0, 1 and 2, 3.
    /// # if world.rank() == 0 { std::fs::write(&path, [0, 1, 2, 3])? }
    /// # world.barrier()?;
    /// let block = tramline::Block { offset: 0, shape: &[2, 2], start: &[0, world.rank()], len: &[2, 1] };
    /// let mut column = [0u8; 2];
    /// tramline::File::open(&world, &path)?.read_block(&mut column, block)?;
    /// assert_eq!(column, [[0, 2], [1, 3]][world.rank()]);
    /// # world.barrier()?;
    /// # if world.rank() == 0 { std::fs::remove_file(path)? }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn read_block(&mut self, data: &mut (impl BufferMut + ?Sized), block: Block) -> Result<usize> {
        self.read(data, Place::of(block))
    }

    /// Writes `data`, which has just the items of this rank's block of an array. The ranks join their short rows into
    /// long writes. Collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// # let path = std::env::temp_dir().join(format!("tramline-block-{}", world.broadcast_one(std::process::id(), 0)?));
    /// let mut file = tramline::File::create(&world, &path)?;
    /// let column = tramline::Block { offset: 0, shape: &[3, 2], start: &[0, world.rank()], len: &[3, 1] };
    /// file.write_block(&[world.rank() as u8; 3], column)?;
    /// file.close()?;
    /// assert_eq!(std::fs::read(&path)?, [0, 1, 0, 1, 0, 1]);
    /// # world.barrier()?;
    /// # if world.rank() == 0 { std::fs::remove_file(path)? }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn write_block(&mut self, data: &(impl Buffer + ?Sized), block: Block) -> Result<()> {
        self.write(data, Place::of(block))
    }

    /// The file's length in bytes. [`File::set_size`] has an example.
    pub fn size(&self) -> Result<u64> {
        call!(&self.0, "size", |file: &tramline_io::File| -> Result<u64> { Ok(file.size()? as u64) })
    }

    /// Cuts or extends the file to `bytes`. Collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// # let path = std::env::temp_dir().join(format!("tramline-size-{}", world.broadcast_one(std::process::id(), 0)?));
    /// let mut file = tramline::File::create(&world, &path)?;
    /// file.set_size(100)?;
    /// assert_eq!(file.size()?, 100);
    /// # world.barrier()?;
    /// # if world.rank() == 0 { std::fs::remove_file(path)? }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn set_size(&mut self, bytes: u64) -> Result<()> {
        call!(&self.0, "set_size", |file: &tramline_io::File, bytes: u64| -> Result<()> {
            note_call(&"set_size");
            file.set_size(signed(bytes))
        })
    }

    /// Returns when all ranks' writes are on the storage device, where later reads see them. Collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// # let path = std::env::temp_dir().join(format!("tramline-sync-{}", world.broadcast_one(std::process::id(), 0)?));
    /// let (mut file, mut both) = (tramline::File::create(&world, &path)?, [0u8; 2]);
    /// file.write_at(&[10 + world.rank() as u8], world.rank() as u64)?;
    /// file.sync()?;
    /// file.read_at(&mut both, 0)?;
    /// assert_eq!(both, [10, 11]);
    /// # world.barrier()?;
    /// # if world.rank() == 0 { std::fs::remove_file(path)? }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn sync(&mut self) -> Result<()> {
        call!(&self.0, "sync", |file: &tramline_io::File| -> Result<()> {
            note_call(&"sync");
            file.sync()
        })
    }

    /// As [`File::sync`], and closes the file. [`File`] has an example.
    pub fn close(self) -> Result<()> {
        call!(&self.0, "close", |file: &tramline_io::File| -> Result<()> {
            note_call(&"close");
            file.close()
        })
    }
}

impl fmt::Debug for File {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("File").finish_non_exhaustive()
    }
}
