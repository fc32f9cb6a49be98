//! The layout of the one `memfd` that the ranks of a node share.
//!
//! In order: the heap's cursor, a doorbell for each rank, a channel for each ordered pair of ranks, the
//! [cells](crate::layout) of each unordered pair, and the heap. The file is sparse, so a channel costs memory only once it is used.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::LazyLock;

use rustix::fs::{FallocateFlags, MemfdFlags, SeekFrom, fallocate, memfd_create, seek};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::doorbell::Doorbell;
use crate::mapping::Mapping;
use crate::ring::{LINE, Lines, MARK};
use crate::sync::{AtomicU8, AtomicU64, Fences};

/// The largest frame.
pub const MAX_FRAME: usize = 16 * 1024 + LINE - MARK;
/// A cell has room for the largest frame at any offset in a line.
const CELL: usize = (MAX_FRAME + LINE).next_multiple_of(LINE);
/// Processors fetch lines in pairs, so words that different ranks write stand this far apart.
const APART: usize = 2 * LINE;
/// Before a channel's ring: the reader's cursor, and the words of a cooperative copy.
const CONTROL: usize = 2 * APART;

static OVERCOMMITS: LazyLock<bool> = LazyLock::new(|| {
    std::fs::read_to_string("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.trim() != "2")
});

/// One rank's mapping of the node's file, and where its parts are.
pub struct Segment {
    pub file: OwnedFd,
    map: Mapping,
    pub fences: Fences,
    ranks: usize,
    doorbell_bytes: usize,
    pairs_at: usize,
    pair_bytes: usize,
    ring_lines: usize,
    cells_at: usize,
    /// How many cells a pair of ranks has.
    cells: u8,
    /// Where the heap starts in the file.
    pub heap_at: u64,
}

pub fn create_file() -> io::Result<OwnedFd> {
    Ok(memfd_create("tramline", MemfdFlags::CLOEXEC)?)
}

/// Whether this process may make the file `len` bytes long. The kernel answers an attempt with SIGXFSZ.
pub fn check_length(len: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if len > limit => Err(io::Error::other(format!(
            "shared memory counts as a file of {len} bytes, and `ulimit -f` allows {limit}; raise that limit"
        ))),
        _ => Ok(()),
    }
}

impl Segment {
    pub fn map(file: OwnedFd, ranks: usize, fences: Fences) -> io::Result<Segment> {
        let page = rustix::param::page_size();
        let (ring_bytes, cells): (usize, u8) = match ranks {
            ..=16 => (128 << 10, 16),
            17..=64 => (64 << 10, 8),
            _ => (64 << 10, 2),
        };
        let doorbell_bytes = (2 + ranks).next_multiple_of(APART);
        let pairs_at = (APART + ranks * doorbell_bytes).next_multiple_of(page);
        let pair_bytes = (CONTROL + ring_bytes + MARK + MAX_FRAME + LINE).next_multiple_of(page);
        let cells_at = pairs_at + ranks * ranks * pair_bytes;
        let total = (cells_at + ranks * (ranks + 1) / 2 * usize::from(cells) * CELL).next_multiple_of(page);
        check_length(total as u64)?;
        let map = Mapping::shared(file.as_fd(), 0, total)?.for_messages();
        let (ring_lines, heap_at) = (ring_bytes / LINE, total as u64);
        let segment = Segment {
            file,
            map,
            fences,
            ranks,
            doorbell_bytes,
            pairs_at,
            pair_bytes,
            ring_lines,
            cells_at,
            cells,
            heap_at,
        };
        segment.back(0, pairs_at)?;
        Ok(segment)
    }

    /// Makes a range of the file safe to touch; `len` is at least one.
    ///
    /// Its pages come at first touch, like the heap's. But where the system does not overcommit, a shortage would
    /// then be a SIGBUS, so there they are all committed now.
    pub fn back(&self, offset: u64, len: usize) -> io::Result<()> {
        let end = offset + len as u64;
        check_length(end)?;
        // Committing the last byte lengthens the file. Unlike `ftruncate`, it never undoes what another rank did.
        let mut at = if *OVERCOMMITS { end - 1 } else { offset };
        let mut step = end - at;
        while at < end {
            match fallocate(&self.file, FallocateFlags::empty(), at, step.min(end - at)) {
                Ok(()) => at += step,
                // Older kernels undo the whole call at any signal, so it must fit between two of them.
                Err(Errno::INTR) => step = step.div_ceil(2).next_multiple_of(4096),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// The parts of `len` bytes at `offset` in the file that have been touched, counted from `offset`.
    pub fn touched(&self, offset: u64, len: usize) -> impl Iterator<Item = Range<usize>> {
        let (mut at, end) = (offset, offset + len as u64);
        std::iter::from_fn(move || {
            let start = match seek(&self.file, SeekFrom::Data(at)) {
                Err(Errno::NXIO) => end,
                found => found.unwrap_or(at),
            };
            (start < end).then(|| {
                at = seek(&self.file, SeekFrom::Hole(start)).map_or(end, |hole| hole.min(end));
                (start - offset) as usize..(at - offset) as usize
            })
        })
    }

    /// How many bytes of the heap were ever handed out.
    pub fn heap_cursor(&self) -> &AtomicU64 {
        // SAFETY: the mapping starts with this aligned word, which is only used atomically.
        unsafe { AtomicU64::from_ptr(self.map.start().cast()) }
    }

    #[inline(always)]
    fn doorbell_byte(&self, rank: usize, index: usize) -> &AtomicU8 {
        assert!(rank < self.ranks && index < self.doorbell_bytes);
        // SAFETY: the byte lies in the doorbells, which are backed and only used atomically.
        unsafe { AtomicU8::from_ptr(self.map.start().add(APART + rank * self.doorbell_bytes + index)) }
    }

    #[inline(always)]
    pub fn doorbell(&self, rank: usize) -> Doorbell<'_> {
        Doorbell {
            asleep: self.doorbell_byte(rank, 0),
            rung: self.doorbell_byte(rank, 1),
            fences: self.fences,
        }
    }

    /// The flag of rank `from` at the doorbell of rank `to`.
    #[inline(always)]
    pub fn flag(&self, from: usize, to: usize) -> &AtomicU8 {
        self.doorbell_byte(to, 2 + from)
    }

    /// The doorbell of rank `to`, and the flag of rank `from` at it.
    ///
    /// # Safety
    /// Neither may outlive the segment.
    pub unsafe fn doorbell_and_flag(&self, from: usize, to: usize) -> (Doorbell<'static>, &'static AtomicU8) {
        // SAFETY: the caller's promise; they point into the mapping, which does not move.
        let segment = unsafe { &*std::ptr::from_ref(self) };
        (segment.doorbell(to), segment.flag(from, to))
    }

    fn pair_at(&self, from: usize, to: usize) -> usize {
        assert!(from < self.ranks && to < self.ranks);
        self.pairs_at + (to * self.ranks + from) * self.pair_bytes
    }

    fn cell_at(&self, one: usize, other: usize, cell: u8) -> usize {
        let (low, high, cells) = (one.min(other), one.max(other), usize::from(self.cells));
        assert!(high < self.ranks);
        self.cells_at + ((high * (high + 1) / 2 + low) * cells + (usize::from(cell) & (cells - 1))) * CELL
    }

    /// The first byte of one of the cells that two ranks share. [`MAX_FRAME`] bytes and a line follow it.
    pub fn cell(&self, one: usize, other: usize, cell: u8) -> *mut u8 {
        self.map.start().wrapping_add(self.cell_at(one, other, cell))
    }

    /// The cells that `from` has at first, for its frames to `to`.
    pub fn first_cells(&self, from: usize, to: usize) -> Range<u8> {
        if from < to { 0..self.cells / 2 } else { self.cells / 2..self.cells }
    }

    /// The writer calls this before it first touches the channel or its first cells.
    pub fn back_pair(&self, from: usize, to: usize) -> io::Result<()> {
        let cells = self.first_cells(from, to);
        self.back(self.cell_at(from, to, cells.start) as u64, cells.len() * CELL)?;
        self.back(self.pair_at(from, to) as u64, self.pair_bytes)
    }

    /// # Safety
    /// The channel must be backed, and must not outlive the segment.
    pub unsafe fn pair(&self, from: usize, to: usize) -> PairMemory {
        let ring = self.map.start().wrapping_add(self.pair_at(from, to) + CONTROL);
        PairMemory { ring, lines: self.ring_lines }
    }
}

/// The memory of one ordered pair of ranks.
#[derive(Clone, Copy)]
pub struct PairMemory {
    ring: *mut u8,
    lines: usize,
}

// SAFETY: the memory is shared between processes already; the ring's protocol orders all access.
unsafe impl Send for PairMemory {}

impl PairMemory {
    /// The first byte of the frame at `line`. [`MAX_FRAME`] bytes and a line follow it.
    #[inline(always)]
    pub fn payload(&self, line: usize) -> *mut u8 {
        self.ring.wrapping_add((line & (self.lines - 1)) * LINE + MARK)
    }

    #[inline(always)]
    fn control<const OFFSET: usize>(&self) -> &AtomicU64 {
        const { assert!(OFFSET < CONTROL && OFFSET.is_multiple_of(8)) };
        // SAFETY: the word is aligned and lies in the control area, which is only used atomically.
        unsafe { AtomicU64::from_ptr(self.ring.sub(CONTROL).add(OFFSET).cast()) }
    }

    /// The pieces of the writer's cooperative copy that nobody has taken.
    pub fn untaken(&self) -> &AtomicU64 {
        self.control::<APART>()
    }

    /// The reader's account of the pieces that it has finished.
    pub fn helped(&self) -> &AtomicU64 {
        self.control::<{ APART + 8 }>()
    }
}

impl Lines for PairMemory {
    #[inline(always)]
    fn count(&self) -> usize {
        self.lines
    }

    #[inline(always)]
    fn mark(&self, index: usize) -> &AtomicU64 {
        // SAFETY: the masked index is a line of the ring. Plain writes reach its first word only while
        // the reader is not looking at that line.
        unsafe { AtomicU64::from_ptr(self.ring.add((index & (self.lines - 1)) * LINE).cast()) }
    }

    #[inline(always)]
    fn consumed(&self) -> &AtomicU64 {
        self.control::<0>()
    }
}
