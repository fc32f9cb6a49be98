//! Shared flags for small collectives within a node.
//!
//! In a round, each rank posts its bytes and reads everybody's. That suits the collectives in which all
//! ranks wait for all anyway. Rounds alternate between two sets of cells: a rank can be one round ahead
//! of another, but never two.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use tramline_datatype::Buf;
use tramline_shm::copy;

use super::commons::{Commons, Quota};
use super::memory::{Data, Table};
use super::signature::Signature;
use super::stage::{Stage, Staged};
use super::{Blocks, Operands, Reduction};
use crate::{Comm, Result, Waiting};

/// The most bytes that a rank posts.
const CAPACITY: usize = 2048;
/// Above this many bytes read by each rank, passing partial results on is quicker.
const MOST_READ: usize = 16 << 10;
/// Between two ranks, the stage is quicker above this many bytes.
const MOST_FOR_TWO: usize = 512;
/// Between two ranks, a block that is only moved goes quicker by a single copy above this many bytes.
const MOST_STAGED_FOR_TWO: usize = 256 << 10;
const MOST_RANKS: usize = 128;
/// A communicator gets a board at this many collectives, so that short-lived ones cost nothing.
const WORTH_IT: u32 = 8;
/// How often a rank looks at a flag before it polls the engine too: a few microseconds.
const LOOKS: u32 = 4096;

/// Processors fetch lines in pairs.
const APART: usize = 128;
/// A cell starts with a word: the low 16 bits of the round's number, the signature, and the length that the rank posted.
const WORD: usize = 8;
const ROUND_SHIFT: u32 = 48;
/// The length of a rank that takes no part, because its bytes do not fit.
const TOO_LONG: usize = u32::MAX as usize;

/// Each board is a mapping, and a process has a limited number of those.
static BOARDS: Quota = Quota::new(1024);

/// A communicator's board, once it has one.
#[derive(Default)]
pub(crate) struct Site {
    calls: AtomicU32,
    board: OnceLock<Option<Board>>,
}

/// The memory holds the cells, and room for longer posts.
pub(super) struct Board {
    memory: Commons,
    stage: OnceLock<Option<Stage>>,
    /// The other members' places in the node.
    others: Box<[usize]>,
    size: usize,
    cell_bytes: usize,
    /// The last round's number. Only the thread that is in a collective uses it.
    round: AtomicU32,
}

/// Everybody's posts of one round.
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

impl Board {
    /// Collective. `None` if some member cannot have a board.
    async fn open(comm: &Comm) -> Result<Option<Board>> {
        let size = comm.size();
        if !(2..=MOST_RANKS).contains(&size) {
            return Ok(None);
        }
        Ok(Commons::open(comm, 2 * size * (APART + CAPACITY), &BOARDS).await?.map(|memory| {
            let others = comm.group().members().filter(|&rank| rank != comm.runtime().rank());
            let others = others.filter_map(|rank| memory.node.place(rank)).collect();
            // Two ranks share one line for everything: it then crosses between their cores once a round.
            let cell_bytes = if size == 2 { 2 * WORD } else { APART };
            Board { memory, stage: OnceLock::new(), others, size, cell_bytes, round: 0.into() }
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
        len <= if self.size == 2 { MOST_FOR_TWO } else { CAPACITY } && len * self.size <= MOST_READ
    }

    /// A round in which this rank posts `buf`, which the board [holds](Board::holds). Gives `None` unless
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
        // SAFETY: the caller vouches for the memory, and the board has room.
        unsafe {
            match buf.contiguous() {
                Some(from) => copy(from, to, len),
                None => buf.read_raw(0, to, len),
            }
        }
        self.meet_for(comm, len, signature, || ()).then_some(posts)
    }

    /// Collective the first time.
    fn stage(&self, comm: &Comm) -> Result<Option<&Stage>> {
        if self.stage.get().is_none() {
            let stage = comm.runtime().block_on(Stage::open(comm))?;
            self.stage.get_or_init(|| stage);
        }
        Ok(self.stage.get().and_then(Option::as_ref))
    }

    /// The stage for a collective of `len` bytes. `None` counts as a round that was not alike.
    fn staged<'a>(&'a self, comm: &'a Comm, len: usize, signature: Signature) -> Result<Option<Staged<'a>>> {
        if len < TOO_LONG {
            if self.stage.get().is_none() && !self.meet_for(comm, len, signature, || ()) {
                return Ok(None);
            }
            if let Some(stage) = self.stage(comm)? {
                return Ok(Some(Staged { comm, board: self, stage, len, signature }));
            }
        }
        self.meet(comm, TOO_LONG, || ());
        Ok(None)
    }

    /// As [`Board::staged`], for blocks that are only moved.
    fn staged_blocks<'a>(&'a self, comm: &'a Comm, len: usize) -> Result<Option<Staged<'a>>> {
        let is_copied_once =
            self.size == 2 && len > MOST_STAGED_FOR_TWO && self.memory.node.allows_single_copy();
        self.staged(comm, if is_copied_once { TOO_LONG } else { len }, Signature::NONE)
    }

    /// One round: shows `len`, runs `meanwhile`, and waits for the other ranks. Gives false unless all
    /// showed as much, and then the caller must run a collective in which all wait for all. That fails if the
    /// round did because a member is lost.
    #[inline(always)]
    pub fn meet(&self, comm: &Comm, len: usize, meanwhile: impl FnOnce()) -> bool {
        self.meet_for(comm, len, Signature::NONE, meanwhile)
    }

    /// As [`Board::meet`], and all ranks must show the same signature too.
    #[inline(always)]
    pub fn meet_for(&self, comm: &Comm, len: usize, signature: Signature, meanwhile: impl FnOnce()) -> bool {
        let round = self.next_round();
        self.round.store(round, Relaxed);
        let cells = self.cells(round);
        // SAFETY: the cell lies in the mapping, and its word is only used atomically.
        let word = |rank: usize| unsafe { AtomicU64::from_ptr(cells.add(rank * self.cell_bytes).cast()) };
        let mine = u64::from(round) << ROUND_SHIFT | signature.to_bits() << 32 | len as u64;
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
                let rank = (0..self.size).find(|&rank| is_stale(word(rank).load(Relaxed)));
                format!("rank {} to join a collective on {}", rank.unwrap_or(0), comm.title())
            };
            runtime.wait_about(&absent, || all_posted() || comm.state.damage.broken.get().is_some());
            alike &= next == self.size;
        }
        self.memory.node.nudge_each(self.others.iter().copied());
        runtime.stay_active(round);
        alike
    }
}

impl Comm {
    #[inline(always)]
    fn board(&self) -> Result<Option<&Board>> {
        // A rank that has left a round unfinished must not post again.
        self.require_whole()?;
        match self.state.site.board.get() {
            Some(board) => Ok(board.as_ref()),
            None => self.consider_board(),
        }
    }

    #[cold]
    fn consider_board(&self) -> Result<Option<&Board>> {
        let site = &self.state.site;
        if site.calls.fetch_add(1, Relaxed) < WORTH_IT {
            return Ok(None);
        }
        let board = self.runtime().block_on(Board::open(self))?;
        Ok(site.board.get_or_init(|| board).as_ref())
    }

    /// Each of these does its collective in shared memory and returns true, or returns false on every rank.
    #[inline]
    pub(super) fn barrier_on_board(&self) -> Result<bool> {
        Ok(self.board()?.is_some_and(|board| board.meet(self, 0, || ())))
    }

    /// # Safety
    /// See the [module](super).
    #[inline]
    pub(super) unsafe fn allreduce_on_board(&self, Operands { send, recv, op }: &Operands) -> Result<bool> {
        let Some(board) = self.board()? else { return Ok(false) };
        let (input, len) = (send.as_ref().unwrap_or(recv), recv.len());
        let Some(out) = recv.contiguous().filter(|_| input.len() == len && len > 0) else {
            return Ok(board.meet(self, TOO_LONG, || ()));
        };
        // SAFETY: the caller vouches for the memory, and every rank posted `len` bytes.
        unsafe {
            if !board.holds(len) {
                return self.allreduce_on_stage(board, Data::new(input.clone()), Data::new(recv.clone()), op);
            }
            let Some(posts) = board.post(self, input, op.signature(len)) else { return Ok(false) };
            op.reduce_blocks(out, len, self.size(), |rank| posts.of(rank)).map(|()| true)
        }
    }

    #[inline(never)]
    fn allreduce_on_stage(&self, board: &Board, input: Data, output: Data, op: &Reduction) -> Result<bool> {
        match input.span().zip(output.span()).filter(|_| op.unit() <= Stage::cell(self.size())) {
            Some((input, output)) => board
                .staged(self, input.len(), op.signature(input.len()))?
                .map_or(Ok(false), |staged| staged.allreduce(input, output, op)),
            None => Ok(board.meet(self, TOO_LONG, || ())),
        }
    }

    /// # Safety
    /// See the [module](super).
    #[inline]
    pub(super) unsafe fn allgather_on_board(&self, send: Option<&Buf>, recv: &Blocks) -> Result<bool> {
        let Some(board) = self.board()? else { return Ok(false) };
        let own = recv.get(self.rank());
        let input = send.unwrap_or(&own);
        let len = if input.len() == own.len() { own.len() } else { TOO_LONG };
        // SAFETY: the caller vouches for the memory, and every rank posted `len` bytes.
        unsafe {
            if !board.holds(len) {
                let (input, recv) = (Data::new(input.clone()), Table::new(recv));
                recv.prepare(self.runtime(), self.size());
                return Ok(board
                    .staged_blocks(self, len)?
                    .is_some_and(|staged| staged.allgather(&input, recv, send.is_none())));
            }
            let Some(posts) = board.post(self, input, Signature::NONE) else { return Ok(false) };
            (0..self.size()).for_each(|rank| recv.get(rank).write_raw(0, posts.of(rank), len));
        }
        Ok(true)
    }

    /// # Safety
    /// See the [module](super).
    pub(super) unsafe fn alltoall_on_board(&self, send: Option<&Blocks>, recv: &Blocks) -> Result<bool> {
        let Some(board) = self.board()? else { return Ok(false) };
        // SAFETY: the caller vouches for the memory.
        let (source, target) = unsafe { (Table::new(send.unwrap_or(recv)), Table::new(recv)) };
        let len = Some(source.get(0).len()).filter(|&len| len > 0 && len == target.get(0).len());
        let staged = board.staged_blocks(self, len.unwrap_or(TOO_LONG))?;
        Ok(staged.is_some_and(|staged| staged.alltoall(|to| source.get(to), target, send.is_none())))
    }

    /// For more than two ranks, once all know that the root has `len` bytes.
    pub(super) fn bcast_on_board(&self, data: &Data, len: usize, root: usize) -> Result<bool> {
        let Some(board) = self.board()? else { return Ok(false) };
        let staged = |stage| Staged { comm: self, board, stage, len, signature: Signature::NONE };
        Ok(board.stage(self)?.is_some_and(|stage| staged(stage).bcast(data, root)))
    }
}
