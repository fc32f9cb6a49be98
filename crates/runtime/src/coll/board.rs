//! Shared flags for small collectives within a node.
//!
//! In a round, each rank posts its bytes and reads everybody's. That suits the collectives in which all
//! ranks wait for all anyway. Rounds alternate between two sets of cells: a rank can be one round ahead
//! of another, but never two.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use tramline_datatype::Buf;
use tramline_shm::{Mapping, Node, copy};

use super::{Blocks, Operands, allgather_values};
use crate::{Comm, Result, Waiting};

/// The most bytes that a rank posts.
const CAPACITY: usize = 2048;
/// Above this many bytes read by each rank, passing partial results on is quicker.
const MOST_READ: usize = 16 << 10;
const MOST_RANKS: usize = 128;
/// A communicator gets a board at this many collectives, so that short-lived ones cost nothing.
const WORTH_IT: u32 = 8;
/// Each board is a mapping, and a process has a limited number of those.
const MOST_BOARDS: usize = 1024;
/// How often a rank looks at a flag before it polls the engine too: a few microseconds.
const LOOKS: u32 = 4096;

/// Processors fetch lines in pairs.
const APART: usize = 128;
/// A cell starts with a word: the round's number, and the length that the rank posted.
const WORD: usize = 8;
/// The length of a rank that takes no part, because its bytes do not fit.
const TOO_LONG: usize = u32::MAX as usize;

static BOARDS: AtomicUsize = AtomicUsize::new(0);

/// A communicator's board, once it has one.
#[derive(Default)]
pub(crate) struct Site {
    calls: AtomicU32,
    board: OnceLock<Option<Board>>,
}

/// The memory holds a count of the ranks that have let go, the cells, and room for longer posts.
struct Board {
    memory: Mapping,
    node: Arc<Node>,
    offset: u64,
    /// The other members' places in the node.
    others: Box<[usize]>,
    size: usize,
    cell_bytes: usize,
    /// The last round's number. Only the thread that is in a collective uses it.
    round: AtomicU32,
}

impl Drop for Board {
    fn drop(&mut self) {
        BOARDS.fetch_sub(1, Relaxed);
        // SAFETY: the mapping starts with this word, which is only used atomically.
        let gone = unsafe { AtomicU64::from_ptr(self.memory.start().cast()) }.fetch_add(1, AcqRel);
        if gone as usize + 1 == self.size {
            self.node.free(self.offset, Board::bytes(self.size));
        }
    }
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
    fn bytes(size: usize) -> usize {
        APART + 2 * size * (APART + CAPACITY)
    }

    /// Collective. `None` if some member cannot have a board.
    async fn open(comm: &Comm) -> Result<Option<Board>> {
        let (runtime, size) = (comm.runtime(), comm.size());
        let near =
            comm.group().members().all(|rank| runtime.node_of(rank) == runtime.node_of(runtime.rank()));
        let wanted = near && comm.remote_group().is_none() && (2..=MOST_RANKS).contains(&size);
        let Some(node) = runtime.0.node.clone().filter(|_| wanted) else { return Ok(None) };
        let reserved = (comm.rank() == 0).then(|| node.reserve(Board::bytes(size)).ok()).flatten();
        let offset = allgather_values(comm.lane(), reserved.unwrap_or(0)).await?[0];
        let allowed = offset != 0 && BOARDS.load(Relaxed) < MOST_BOARDS;
        let memory = allowed.then(|| node.map(offset, Board::bytes(size)).ok()).flatten();
        let everywhere = !allgather_values(comm.lane(), u8::from(memory.is_some())).await?.contains(&0);
        let Some(memory) = memory.filter(|_| everywhere) else {
            reserved.into_iter().for_each(|offset| node.free(offset, Board::bytes(size)));
            return Ok(None);
        };
        BOARDS.fetch_add(1, Relaxed);
        let others =
            comm.group().members().filter(|&rank| rank != runtime.rank()).filter_map(|rank| node.place(rank));
        // Two ranks share one line for everything: it then crosses between their cores once a round.
        let cell_bytes = if size == 2 { 2 * WORD } else { APART };
        Ok(Some(Board { memory, others: others.collect(), node, offset, size, cell_bytes, round: 0.into() }))
    }

    /// Posts `len` bytes, which `fill` writes, and waits for the other ranks' posts. Gives `None` unless
    /// all posted as much, and then the caller must run a collective in which all wait for all.
    #[inline(always)]
    fn round(&self, comm: &Comm, len: usize, fill: impl FnOnce(*mut u8)) -> Option<Posts> {
        let round = self.round.load(Relaxed).wrapping_add(1);
        self.round.store(round, Relaxed);
        let (set, start) = ((round as usize & 1) * self.size, self.memory.start());
        let cells = start.wrapping_add(APART + set * self.cell_bytes);
        let posts = match len <= self.cell_bytes - WORD {
            true => Posts { first: cells.wrapping_add(WORD), stride: self.cell_bytes },
            false => Posts {
                first: start.wrapping_add(APART * (1 + 2 * self.size) + set * CAPACITY),
                stride: CAPACITY,
            },
        };
        // SAFETY: the cell lies in the mapping, and its word is only used atomically.
        let word = |rank: usize| unsafe { AtomicU64::from_ptr(cells.add(rank * self.cell_bytes).cast()) };
        let len = if len <= CAPACITY { len } else { TOO_LONG };
        if len != TOO_LONG {
            fill(posts.of(comm.rank()).cast_mut());
        }
        let mine = u64::from(round) << 32 | len as u64;
        word(comm.rank()).store(mine, Release);

        let (mut next, mut alike) = (0, len != TOO_LONG);
        let mut all_posted = || {
            while next < self.size {
                let theirs = word(next).load(Acquire);
                if (theirs >> 32) as u32 != round {
                    return false;
                }
                (next, alike) = (next + 1, alike && theirs == mine);
            }
            true
        };
        let runtime = comm.runtime();
        let looks = if runtime.0.waiting == Waiting::Spin { LOOKS } else { 1 };
        if len != TOO_LONG && !(0..looks).any(|_| all_posted()) {
            runtime.wait_until(all_posted);
        }
        self.node.nudge_each(self.others.iter().copied());
        runtime.stay_active(round);
        alike.then_some(posts)
    }
}

impl Comm {
    #[inline(always)]
    fn board(&self) -> Result<Option<&Board>> {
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

    /// A round in which each rank reads `len` bytes of everybody's.
    #[inline(always)]
    fn post(&self, len: usize, buf: &Buf) -> Result<Option<Posts>> {
        let posted = if len * self.size() <= MOST_READ.max(2 * CAPACITY) { len } else { TOO_LONG };
        // SAFETY: the callers vouch for the memory, and the board has room.
        let fill = |to| unsafe {
            match buf.contiguous() {
                Some(from) => copy(from, to, len),
                None => buf.read_raw(0, to, len),
            }
        };
        Ok(self.board()?.and_then(|board| board.round(self, posted, fill)))
    }

    /// Each of these does its collective on the board and returns true, or returns false on every rank.
    #[inline]
    pub(super) fn barrier_on_board(&self) -> Result<bool> {
        Ok(self.post(0, &Buf::EMPTY)?.is_some())
    }

    /// # Safety
    /// See the [module](super).
    #[inline]
    pub(super) unsafe fn allreduce_on_board(&self, Operands { send, recv, op }: &Operands) -> Result<bool> {
        let (input, len) = (send.as_ref().unwrap_or(recv), recv.len());
        let out = recv.contiguous().filter(|_| input.len() == len && len > 0);
        let (Some(posts), Some(out)) = (self.post(out.map_or(TOO_LONG, |_| len), input)?, out) else {
            return Ok(false);
        };
        // SAFETY: the caller vouches for `out`, and every rank posted `len` bytes.
        unsafe { op.reduce_blocks(out, len, self.size(), |rank| posts.of(rank)) }.map(|()| true)
    }

    /// # Safety
    /// See the [module](super).
    #[inline]
    pub(super) unsafe fn allgather_on_board(&self, send: Option<&Buf>, recv: &Blocks) -> Result<bool> {
        let own = recv.get(self.rank());
        let (input, len) = (send.unwrap_or(&own), own.len());
        let Some(posts) = self.post(if input.len() == len { len } else { TOO_LONG }, input)? else {
            return Ok(false);
        };
        // SAFETY: the caller vouches for the blocks, and every rank posted `len` bytes.
        (0..self.size()).for_each(|rank| unsafe { recv.get(rank).write_raw(0, posts.of(rank), len) });
        Ok(true)
    }
}
