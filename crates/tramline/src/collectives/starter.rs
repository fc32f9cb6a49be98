//! Checking a collective's arguments and handing it to the runtime, for every form that collectives take.
//!
//! Each method describes only memory that is borrowed for the starter's lifetime, mutably if it is received into,
//! and as much of it as the collective uses.

use std::marker::PhantomData;

use bytemuck::Pod;
use tramline_datatype::Buf;
use tramline_runtime::coll::{Blocks, Collective, Operands, Shares};
use tramline_runtime::note_call;

use super::parts::{Layout, Parts};
use super::reduce::Combine;
use crate::comm::{Core, Degrees};
use crate::object::call;
use crate::request::Ticket;
use crate::span::{Run, Span};
use crate::{BufferMut, Comm, Reduce, Result};

/// Which reduction.
#[derive(Clone, Copy)]
#[repr(C, u8)]
pub enum Goal {
    Root(usize),
    All,
    Scan { inclusive: bool },
}

/// Starts a communicator's next collective, on memory that is borrowed for `'a`.
pub struct Starter<'a> {
    comm: &'a Comm,
    /// Whether the collective is over when the method that starts it returns.
    blocks: bool,
    /// Invariant, so that a borrow cannot be shortened.
    borrows: PhantomData<&'a mut &'a ()>,
}

/// Starts the collective that a closure describes. The closure is as for [`call!`].
macro_rules! start {
    ($starter:expr, $name:literal, |$comm:ident $(, $argument:ident: $type:ty)*| $collective:expr) => {{
        let Starter { comm, blocks, .. } = $starter;
        let _turn = comm.turn()?;
        call!(comm.core(), $name, |$comm: &Core, blocks: bool $(, $argument: $type)*| -> Result<Ticket> {
            note_call(&$name);
            let collective = $collective;
            // SAFETY: the memory is borrowed for the starter's lifetime, within which the collective ends.
            unsafe {
                match blocks {
                    true => $comm.perform(collective).map(|()| Ticket::DONE),
                    false => $comm.start(collective, $comm.nonblocking_sequence(), 0).map(Ticket::of),
                }
            }
        })
    }};
}

impl<'a> Starter<'a> {
    /// A starter whose collective is over when its method returns.
    #[inline]
    pub fn blocking(comm: &'a Comm) -> Self {
        Starter { comm, blocks: true, borrows: PhantomData }
    }

    /// A starter whose collective goes on as a request.
    ///
    /// # Safety
    /// The memory that it is given must stay borrowed, in effect, until that request is over.
    pub unsafe fn nonblocking(comm: &'a Comm) -> Self {
        Starter { comm, blocks: false, borrows: PhantomData }
    }

    /// The root as the runtime takes it, and how many parts the buffer that only the root uses has here.
    #[inline]
    fn root(&self, root: usize) -> Result<(i32, usize)> {
        self.comm.require_intra()?;
        Ok((self.comm.member(root)?, if root == self.comm.rank() { self.comm.size() } else { 0 }))
    }

    pub fn barrier(self) -> Result<Ticket> {
        start!(self, "barrier", |comm| Collective::Barrier)
    }

    pub fn broadcast(self, data: &'a mut (impl BufferMut + ?Sized), root: usize) -> Result<Ticket> {
        let (data, root) = (data.span_mut(), self.root(root)?.0);
        start!(self, "broadcast", |comm, data: Span, root: i32| Collective::Bcast { buf: data.buf()?, root })
    }

    pub fn gather<T: Pod>(self, part: &'a [T], all: &'a mut [T], root: usize) -> Result<Ticket> {
        let is_root = root == self.comm.rank();
        let all = if is_root { Parts::even_mut(all, self.comm.size(), part.len())? } else { Parts::UNUSED };
        self.gather_parts(part, all, root)
    }

    pub fn gather_parts<T: Pod>(self, part: &'a [T], all: Parts<&'a mut [T]>, root: usize) -> Result<Ticket> {
        let (root, count) = self.root(root)?;
        let (part, all) = (Run::of(part), all.layout(count)?);
        start!(self, "gather", |comm, part: Run, all: Layout, root: i32| {
            Collective::Gather { send: Some(part.buf()), recv: all.blocks(), root }
        })
    }

    pub fn scatter<T: Pod>(self, all: &'a [T], part: &'a mut [T], root: usize) -> Result<Ticket> {
        let is_root = root == self.comm.rank();
        let all = if is_root { Parts::even(all, self.comm.size(), part.len())? } else { Parts::UNUSED };
        self.scatter_parts(all, part, root)
    }

    pub fn scatter_parts<T: Pod>(
        self,
        all: Parts<&'a [T]>,
        part: &'a mut [T],
        root: usize,
    ) -> Result<Ticket> {
        let (root, count) = self.root(root)?;
        let (all, part) = (all.layout(count)?, Run::of_mut(part));
        start!(self, "scatter", |comm, all: Layout, part: Run, root: i32| {
            Collective::Scatter { send: all.blocks(), recv: Some(part.buf()), root }
        })
    }

    pub fn all_gather<T: Pod>(self, part: &'a [T], all: &'a mut [T]) -> Result<Ticket> {
        let all = Parts::even_mut(all, self.comm.peers(), part.len())?;
        self.all_gather_parts(part, all)
    }

    pub fn all_gather_parts<T: Pod>(self, part: &'a [T], all: Parts<&'a mut [T]>) -> Result<Ticket> {
        let (part, all) = (Run::of(part), all.layout(self.comm.peers())?);
        start!(self, "all_gather", |comm, part: Run, all: Layout| {
            Collective::Allgather { send: Some(part.buf()), recv: all.blocks(), uniform: all.is_uniform() }
        })
    }

    pub fn all_to_all<T: Pod>(self, send: &'a [T], recv: &'a mut [T]) -> Result<Ticket> {
        let count = self.comm.peers();
        let len = send.len() / count;
        self.all_to_all_parts(Parts::even(send, count, len)?, Parts::even_mut(recv, count, len)?)
    }

    pub fn all_to_all_parts<T: Pod>(self, send: Parts<&'a [T]>, recv: Parts<&'a mut [T]>) -> Result<Ticket> {
        let (send, recv) = (send.layout(self.comm.peers())?, recv.layout(self.comm.peers())?);
        start!(self, "all_to_all", |comm, send: Layout, recv: Layout| {
            Collective::Alltoall {
                send: Some(send.blocks()),
                recv: recv.blocks(),
                uniform: recv.is_uniform(),
            }
        })
    }

    pub fn neighbor_all_gather<T: Pod>(self, part: &'a [T], all: &'a mut [T]) -> Result<Ticket> {
        let count = self.comm.degrees()?.sources;
        let all = Parts::even_mut(all, count, part.len())?;
        let (part, all) = (Run::of(part), all.layout(count)?);
        start!(self, "neighbor_all_gather", |comm, part: Run, all: Layout| {
            Collective::NeighborAlltoall { send: Blocks::repeated(part.buf()), recv: all.blocks() }
        })
    }

    pub fn neighbor_all_to_all<T: Pod>(self, send: &'a [T], recv: &'a mut [T]) -> Result<Ticket> {
        let Degrees { sources, destinations } = self.comm.degrees()?;
        let len = send.len().checked_div(destinations).or(recv.len().checked_div(sources)).unwrap_or(0);
        self.neighbor_parts(Parts::even(send, destinations, len)?, Parts::even_mut(recv, sources, len)?)
    }

    pub fn neighbor_parts<T: Pod>(self, send: Parts<&'a [T]>, recv: Parts<&'a mut [T]>) -> Result<Ticket> {
        let Degrees { sources, destinations } = self.comm.degrees()?;
        let (send, recv) = (send.layout(destinations)?, recv.layout(sources)?);
        start!(self, "neighbor_all_to_all", |comm, send: Layout, recv: Layout| {
            Collective::NeighborAlltoall { send: send.blocks(), recv: recv.blocks() }
        })
    }

    /// Reduces in place.
    pub fn reduce<T: Pod>(self, data: &'a mut [T], op: impl Reduce<T>, goal: Goal) -> Result<Ticket> {
        self.comm.require_intra()?;
        if let Goal::Root(root) = goal {
            self.comm.member(root)?;
        }
        let data = Run::of_mut(data);
        op.lend(self.blocks, |op| {
            start!(self, "a reduction", |comm, data: Run, op: Combine, goal: Goal| {
                // SAFETY: `lend` gives a closure only to a blocking collective, which ends on this thread.
                let operands = Operands { send: None, recv: data.buf(), op: unsafe { op.reduction() }? };
                match goal {
                    Goal::Root(root) if root == comm.rank() => {
                        Collective::Reduce { operands, root: root as i32 }
                    }
                    Goal::Root(root) => {
                        let operands = Operands { send: Some(data.buf()), recv: Buf::EMPTY, ..operands };
                        Collective::Reduce { operands, root: root as i32 }
                    }
                    Goal::All => Collective::Allreduce { operands },
                    Goal::Scan { inclusive } => Collective::Scan { operands, inclusive },
                }
            })
        })
    }

    pub fn reduce_scatter<T: Pod>(
        self,
        all: &'a [T],
        part: &'a mut [T],
        op: impl Reduce<T>,
    ) -> Result<Ticket> {
        self.comm.require_intra()?;
        Parts::even(all, self.comm.size(), part.len())?;
        let (all, part) = (Run::of(all), Run::of_mut(part));
        op.lend(self.blocks, |op| {
            start!(self, "reduce_scatter", |comm, all: Run, part: Run, op: Combine| {
                // SAFETY: `lend` gives a closure only to a blocking collective, which ends on this thread.
                let op = unsafe { op.reduction() }?;
                let operands = Operands { send: Some(all.buf()), recv: part.buf(), op };
                Collective::ReduceScatter { operands, shares: Shares::Even(part.len) }
            })
        })
    }
}
