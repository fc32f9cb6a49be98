//! Shared flags for small collectives within a node.
//!
//! In a round, each rank posts its bytes and reads everybody's. That suits the collectives in which all
//! ranks wait for all anyway. Rounds alternate between two sets of cells: a rank can be one round ahead
//! of another, but never two.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use tramline_datatype::Buf;
use tramline_engine::bytes;

use super::buffers::{BufferedCall, SharedBuffers};
use super::mapping::{Quota, SharedMapping};
use super::memory::{Data, Table};
use super::mismatch::Kind;
use super::signature::Signature;
use super::{Blocks, Operands, Reduction, Shares};
use crate::{Comm, Result, Waiting};

/// The most bytes that a rank posts.
const CAPACITY: usize = 2048;
/// Above this many bytes read by each rank, passing partial results on is quicker.
const MAX_READ: usize = 16 << 10;
/// Between two ranks, the shared buffers are quicker above this many bytes.
const MAX_FOR_TWO: usize = 512;
/// Between two ranks, a block that is only moved goes quicker as a message above this many bytes.
const MAX_BUFFERED_FOR_TWO: usize = 1 << 20;
const MAX_RANKS: usize = 128;
/// A communicator gets its flags at this many collectives, so that short-lived ones cost nothing.
const WORTH_IT: u32 = 8;
/// How often a rank looks at a flag before it polls the engine too: a few microseconds.
const LOOKS: u32 = 4096;

/// Processors fetch lines in pairs.
const APART: usize = 128;
/// A cell starts with a word: the low 16 bits of the round's number, the kind, the signature, and the length that the rank posted.
const WORD: usize = 8;
const ROUND_SHIFT: u32 = 48;
/// The length of a rank that takes no part, because its bytes do not fit.
const TOO_LONG: usize = u32::MAX as usize;

/// Each communicator's flags are a mapping, and a process has a limited number of those.
static FLAG_SETS: Quota = Quota::new(1024);

/// A communicator's shared memory for collectives, and the count of calls that decides when it gets that.
#[derive(Default)]
pub(crate) struct ShmState {
    calls: AtomicU32,
    /// Boxed, since most communicators of a program that has many never get them.
    flags: OnceLock<Option<Box<SharedFlags>>>,
}

/// Shared memory in which the ranks of one communicator synchronise, and exchange small collectives' data.
pub(super) struct SharedFlags {
    memory: SharedMapping,
    buffers: OnceLock<Option<SharedBuffers>>,
    /// The other members' places in the node.
    others: Box<[usize]>,
    size: usize,
    cell_bytes: usize,
    /// The last round's number. Only the thread that is in a collective uses it.
    round: AtomicU32,
    /// The kind of the collective that is under way, in its place in the word.
    kind: AtomicU64,
}

/// Where each rank's bytes of one round lie.
struct Posts {
    first: *const u8,
    stride: usize,
}

impl Posts {
    #[inline(always)]
    fn of(&self, rank: usize) -> *const u8 {
        self.first.wrapping_add(rank * self.stride)
    }
}

impl SharedFlags {
    /// Collective. `None` if some member cannot have them.
    async fn open(comm: &Comm) -> Result<Option<SharedFlags>> {
        let size = comm.size();
        if !(2..=MAX_RANKS).contains(&size) {
            return Ok(None);
        }
        Ok(SharedMapping::open(comm, 2 * size * (APART + CAPACITY), &FLAG_SETS).await?.map(|memory| {
            let others = comm.group().members().filter(|&rank| rank != comm.runtime().rank());
            let others = others.filter_map(|rank| memory.node.place(rank)).collect();
            // Two ranks share one line for everything: it then crosses between their cores once a round.
            let cell_bytes = if size == 2 { 2 * WORD } else { APART };
            let (buffers, round, kind) = Default::default();
            SharedFlags { memory, buffers, others, size, cell_bytes, round, kind }
        }))
    }

    #[inline(always)]
    pub fn next_round(&self) -> u32 {
        self.round.load(Relaxed).wrapping_add(1)
    }

    #[inline(always)]
    fn cells(&self, round: u32) -> *mut u8 {
        self.memory.span().start().wrapping_add((round as usize & 1) * self.size * self.cell_bytes)
    }

    /// Whether each rank can post `len` bytes, and read everybody's.
    #[inline(always)]
    fn holds(&self, len: usize) -> bool {
        len <= if self.size == 2 { MAX_FOR_TWO } else { CAPACITY } && len * self.size <= MAX_READ
    }

    /// A round in which this rank posts `buf`, which the memory [holds](SharedFlags::holds). Gives `None` unless
    /// all posted as much.
    ///
    /// # Safety
    /// `buf` is readable.
    #[inline(always)]
    unsafe fn post(&self, comm: &Comm, buf: &Buf, signature: Signature) -> Option<Posts> {
        let (round, len) = (self.next_round(), buf.len());
        let room = self.size * (2 * APART + (round as usize & 1) * CAPACITY);
        let posts = match len <= self.cell_bytes - WORD {
            true => Posts { first: self.cells(round).wrapping_add(WORD), stride: self.cell_bytes },
            false => Posts { first: self.memory.span().start().wrapping_add(room), stride: CAPACITY },
        };
        let to = posts.of(comm.rank()).cast_mut();
        // SAFETY: `buf` is readable, and the cell or the room behind the cells holds it.
        unsafe { bytes::read(buf, 0, to, len) };
        self.sync_with(comm, len, signature, || ()).then_some(posts)
    }

    /// Collective the first time.
    fn buffers(&self, comm: &Comm) -> Result<Option<&SharedBuffers>> {
        if self.buffers.get().is_none() {
            let buffers = comm.runtime().block_on(SharedBuffers::open(comm))?;
            self.buffers.get_or_init(|| buffers);
        }
        Ok(self.buffers.get().and_then(Option::as_ref))
    }

    /// The shared buffers for a collective of `len` bytes. `None` counts as a round that was not alike.
    fn buffered<'a>(
        &'a self,
        comm: &'a Comm,
        len: usize,
        signature: Signature,
    ) -> Result<Option<BufferedCall<'a>>> {
        if len < TOO_LONG {
            if self.buffers.get().is_none() && !self.sync_with(comm, len, signature, || ()) {
                return Ok(None);
            }
            if let Some(buffers) = self.buffers(comm)? {
                return Ok(Some(BufferedCall { comm, flags: self, buffers, len, signature }));
            }
        }
        self.sync(comm, TOO_LONG, || ());
        Ok(None)
    }

    /// As [`SharedFlags::buffered`], for blocks that are only moved.
    fn buffered_blocks<'a>(&'a self, comm: &'a Comm, len: usize) -> Result<Option<BufferedCall<'a>>> {
        let is_copied_once =
            self.size == 2 && len > MAX_BUFFERED_FOR_TWO && self.memory.node.allows_single_copy();
        self.buffered(comm, if is_copied_once { TOO_LONG } else { len }, Signature::NONE)
    }

    /// One round: shows `len`, runs `meanwhile`, and waits for the other ranks. Gives false unless all
    /// showed as much, and then the caller must run a collective in which all wait for all. That fails if the
    /// round did because a member is lost.
    #[inline(always)]
    pub fn sync(&self, comm: &Comm, len: usize, meanwhile: impl FnOnce()) -> bool {
        self.sync_with(comm, len, Signature::NONE, meanwhile)
    }

    /// As [`SharedFlags::sync`], and all ranks must show the same signature too.
    #[inline(always)]
    pub fn sync_with(&self, comm: &Comm, len: usize, signature: Signature, meanwhile: impl FnOnce()) -> bool {
        let round = self.next_round();
        self.round.store(round, Relaxed);
        let cells = self.cells(round);
        // SAFETY: the cell lies in the mapping, and its word is only used atomically.
        let word = |rank: usize| unsafe { AtomicU64::from_ptr(cells.add(rank * self.cell_bytes).cast()) };
        let mine = u64::from(round) << ROUND_SHIFT
            | self.kind.load(Relaxed)
            | signature.to_bits() << 32
            | len as u64;
        let is_stale = |word: u64| (word ^ mine) >> ROUND_SHIFT != 0;
        word(comm.rank()).store(mine, Release);
        meanwhile();

        let (mut next, mut alike) = (0, len != TOO_LONG);
        let mut all_posted = || {
            while next < self.size {
                // A look that takes the shared line for writing leaves it here for this rank's next post, so
                // that it crosses between two cores once a round instead of twice. Posted bytes
                // would be read too late for that.
                let theirs = match self.size == 2 && len == 0 && next != comm.rank() {
                    true => word(next).fetch_add(std::hint::black_box(0), Acquire),
                    false => word(next).load(Acquire),
                };
                if is_stale(theirs) {
                    return false;
                }
                (next, alike) = (next + 1, alike && theirs == mine);
            }
            true
        };
        let runtime = comm.runtime();
        let looks = if runtime.0.waiting == Waiting::Spin { LOOKS } else { 1 };
        if len != TOO_LONG && !(0..looks).any(|_| all_posted()) {
            let absent = || {
                let rank = (0..self.size).find(|&rank| is_stale(word(rank).load(Relaxed))).unwrap_or(0);
                (format!("rank {rank} to join a collective on {}", comm.title()), comm.group().get(rank))
            };
            runtime.wait_about(&absent, || all_posted() || comm.state.failures.broken.get().is_some());
            alike &= next == self.size;
        }
        self.memory.node.notify_each(self.others.iter().copied());
        runtime.stay_active(round);
        alike
    }
}

impl Comm {
    #[inline(always)]
    fn flags(&self, kind: Kind) -> Result<Option<&SharedFlags>> {
        // A rank that has left a round unfinished must not post again.
        self.require_whole()?;
        let flags = match self.state.shm.flags.get() {
            Some(flags) => flags.as_deref(),
            None => self.consider_flags()?,
        };
        Ok(flags.inspect(|flags| flags.kind.store((kind as u64) << (32 + Signature::BITS), Relaxed)))
    }

    #[cold]
    fn consider_flags(&self) -> Result<Option<&SharedFlags>> {
        let shm = &self.state.shm;
        if shm.calls.fetch_add(1, Relaxed) < WORTH_IT {
            return Ok(None);
        }
        let flags = self.runtime().block_on(SharedFlags::open(self))?;
        Ok(shm.flags.get_or_init(|| flags.map(Box::new)).as_deref())
    }

    /// Each of these does its collective in shared memory and returns true, or returns false on every rank.
    #[inline]
    pub(super) fn barrier_in_shm(&self) -> Result<bool> {
        Ok(self.flags(Kind::Barrier)?.is_some_and(|flags| flags.sync(self, 0, || ())))
    }

    /// # Safety
    /// See the [module](super).
    #[inline]
    pub(super) unsafe fn allreduce_in_shm(&self, Operands { send, recv, op }: &Operands) -> Result<bool> {
        let Some(flags) = self.flags(Kind::Allreduce)? else { return Ok(false) };
        let (input, len) = (send.as_ref().unwrap_or(recv), recv.len());
        let Some(out) = recv.contiguous().filter(|_| input.len() == len && len > 0) else {
            return Ok(flags.sync(self, TOO_LONG, || ()));
        };
        // SAFETY: the caller vouches for the memory, and every rank posted `len` bytes.
        unsafe {
            if !flags.holds(len) {
                return self.allreduce_in_buffers(
                    flags,
                    Data::new(input.clone()),
                    Data::new(recv.clone()),
                    op,
                );
            }
            let Some(posts) = flags.post(self, input, op.signature(len)) else { return Ok(false) };
            op.reduce_blocks(out, len, self.size(), |rank| posts.of(rank)).map(|()| true)
        }
    }

    #[inline(never)]
    fn allreduce_in_buffers(
        &self,
        flags: &SharedFlags,
        input: Data,
        output: Data,
        op: &Reduction,
    ) -> Result<bool> {
        match input.span().zip(output.span()).filter(|_| op.unit() <= SharedBuffers::cell(self.size())) {
            Some((input, output)) => flags
                .buffered(self, input.len(), op.signature(input.len()))?
                .map_or(Ok(false), |buffered| buffered.allreduce(input, output, op)),
            None => Ok(flags.sync(self, TOO_LONG, || ())),
        }
    }

    /// # Safety
    /// See the [module](super).
    pub(super) unsafe fn reduce_scatter_in_shm(
        &self,
        Operands { send, recv, op }: &Operands,
        shares: &Shares,
    ) -> Result<bool> {
        let Some(flags) = self.flags(Kind::ReduceScatter)? else { return Ok(false) };
        let (input, size, len) = (send.as_ref().unwrap_or(recv), self.size(), shares.get(0));
        // SAFETY: the memory is valid during this call, and the views do not outlive it.
        let (whole, own) = unsafe { (Data::new(input.clone()).span(), Data::new(recv.clone()).span()) };
        let is_even = len > 0 && input.len() == size * len && (1..size).all(|rank| shares.get(rank) == len);
        let suits = is_even && recv.len() >= len && op.unit() <= SharedBuffers::cell(size);
        let Some((whole, own)) = whole.zip(own).filter(|_| suits) else {
            return Ok(flags.sync(self, TOO_LONG, || ()));
        };
        if !flags.holds(whole.len()) {
            let buffered = flags.buffered(self, whole.len(), op.signature(len))?;
            return buffered.map_or(Ok(false), |buffered| buffered.reduce_scatter(whole, own.first(len), op));
        }
        // SAFETY: the caller vouches for the memory, and every rank posted all shares.
        unsafe {
            let Some(posts) = flags.post(self, input, op.signature(len)) else { return Ok(false) };
            op.reduce_blocks(own.start(), len, size, |rank| posts.of(rank).add(self.rank() * len))
                .map(|()| true)
        }
    }

    /// # Safety
    /// See the [module](super).
    #[inline]
    pub(super) unsafe fn allgather_in_shm(&self, send: Option<&Buf>, recv: &Blocks) -> Result<bool> {
        let Some(flags) = self.flags(Kind::Allgather)? else { return Ok(false) };
        let own = recv.get(self.rank());
        let input = send.unwrap_or(&own);
        let len = if input.len() == own.len() { own.len() } else { TOO_LONG };
        // SAFETY: the caller vouches for the memory, and every rank posted `len` bytes.
        unsafe {
            if !flags.holds(len) {
                let (input, recv) = (Data::new(input.clone()), Table::new(recv, self.size()));
                recv.prepare(self.runtime(), self.size());
                return Ok(flags
                    .buffered_blocks(self, len)?
                    .is_some_and(|buffered| buffered.allgather(&input, recv, send.is_none())));
            }
            let Some(posts) = flags.post(self, input, Signature::NONE) else { return Ok(false) };
            (0..self.size()).for_each(|rank| recv.get(rank).write_raw(0, posts.of(rank), len));
        }
        Ok(true)
    }

    /// # Safety
    /// See the [module](super).
    pub(super) unsafe fn alltoall_in_shm(&self, send: Option<&Blocks>, recv: &Blocks) -> Result<bool> {
        let Some(flags) = self.flags(Kind::Alltoall)? else { return Ok(false) };
        // SAFETY: the memory is valid during this call, and the views do not outlive it.
        let (source, target) =
            unsafe { (Table::new(send.unwrap_or(recv), self.size()), Table::new(recv, self.size())) };
        let len = Some(source.get(0).len()).filter(|&len| len > 0 && len == target.get(0).len());
        let buffered = flags.buffered_blocks(self, len.unwrap_or(TOO_LONG))?;
        Ok(buffered.is_some_and(|buffered| buffered.alltoall(|to| source.get(to), target, send.is_none())))
    }

    /// For more than two ranks, once all know that the root has `len` bytes.
    pub(super) fn bcast_in_shm(&self, data: &Data, len: usize, root: usize) -> Result<bool> {
        let Some(flags) = self.flags(Kind::Bcast)? else { return Ok(false) };
        let buffered = |buffers| BufferedCall { comm: self, flags, buffers, len, signature: Signature::NONE };
        Ok(flags.buffers(self)?.is_some_and(|buffers| buffered(buffers).bcast(data, root)))
    }
}
