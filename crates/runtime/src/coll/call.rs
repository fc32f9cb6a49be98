//! A collective with its arguments, and the blocking, non-blocking and persistent ways to run it.

use std::task::{Context, Poll, Waker};

use tramline_datatype::Buf;
use tramline_engine::FAST_PATHS;

use super::entry::Opened;
use super::memory::{Data, Table};
use super::mismatch::{Call, Kind};
use super::{Blocks, Operands, Role, Shares, bcast, brief, entry, gather};
use crate::{Channel, Comm, Request, Result, Sequence, Status, Waiting};

/// A small non-blocking collective within a node polls this often before it becomes a task. That takes about as long
/// as the task would cost, and is enough if the other ranks are there too.
const LINGER: usize = 24;

/// A collective with its arguments. A buffer that is `None` is in place. `uniform` says that every rank's
/// block has the same size, as in the forms without `v` or `w`.
#[derive(Clone)]
pub enum Collective {
    Barrier,
    Bcast { buf: Buf, root: i32 },
    Gather { send: Option<Buf>, recv: Blocks, root: i32 },
    Scatter { send: Blocks, recv: Option<Buf>, root: i32 },
    Allgather { send: Option<Buf>, recv: Blocks, uniform: bool },
    Alltoall { send: Option<Blocks>, recv: Blocks, uniform: bool },
    NeighborAlltoall { send: Blocks, recv: Blocks },
    Reduce { operands: Operands, root: i32 },
    Allreduce { operands: Operands },
    ReduceScatter { operands: Operands, shares: Shares },
    Scan { operands: Operands, inclusive: bool },
}

impl Collective {
    /// # Safety
    /// See the [module](super).
    pub async unsafe fn run(self, channel: Channel<'_>) -> Result<()> {
        // SAFETY: the memory stays valid until this future ends, and the views live only inside it.
        unsafe {
            let own = |buf: Option<Buf>| buf.map(|buf| Data::new(buf));
            let peers = channel.comm().peers().size();
            match self {
                Self::Barrier => entry::barrier(channel).await,
                Self::Bcast { buf, root } => entry::bcast(channel, Data::new(buf), root).await,
                Self::Gather { send, recv, root } => {
                    entry::gather(channel, own(send), Table::new(&recv, peers), root).await
                }
                Self::Scatter { send, recv, root } => {
                    entry::scatter(channel, Table::new(&send, peers), own(recv), root).await
                }
                Self::Allgather { send, recv, .. } => {
                    entry::allgather(channel, own(send), Table::new(&recv, peers)).await
                }
                Self::Alltoall { send, recv, .. } => {
                    entry::alltoall(
                        channel,
                        send.as_ref().map(|send| Table::new(send, peers)),
                        Table::new(&recv, peers),
                    )
                    .await
                }
                Self::NeighborAlltoall { send, recv } => {
                    let topology = channel.comm().require_topology()?;
                    let send = Table::new(&send, topology.destinations().len());
                    entry::neighbor_alltoall(channel, send, Table::new(&recv, topology.sources().len())).await
                }
                Self::Reduce { operands, root } => entry::reduce(channel, Opened::new(&operands), root).await,
                Self::Allreduce { operands } => entry::allreduce(channel, Opened::new(&operands)).await,
                Self::ReduceScatter { operands, shares } => {
                    entry::reduce_scatter(channel, Opened::new(&operands), &shares).await
                }
                Self::Scan { operands, inclusive } => {
                    entry::scan(channel, Opened::new(&operands), inclusive).await
                }
            }
        }
    }

    /// What the other ranks must be calling too.
    #[inline(always)]
    fn call(&self, comm: &Comm) -> Call {
        match self {
            Self::Barrier => Call::of(Kind::Barrier),
            Self::Bcast { root, .. } => Call::rooted(Kind::Bcast, comm, *root),
            Self::Gather { root, .. } => Call::rooted(Kind::Gather, comm, *root),
            Self::Scatter { root, .. } => Call::rooted(Kind::Scatter, comm, *root),
            Self::Reduce { root, .. } => Call::rooted(Kind::Reduce, comm, *root),
            Self::Allgather { uniform, .. } => {
                Call::of(if *uniform { Kind::Allgather } else { Kind::Allgatherv })
            }
            Self::Alltoall { uniform, .. } => {
                Call::of(if *uniform { Kind::Alltoall } else { Kind::Alltoallv })
            }
            Self::NeighborAlltoall { .. } => Call::of(Kind::Neighbor),
            Self::Allreduce { operands } => Call::reducing(Kind::Allreduce, comm, operands),
            Self::ReduceScatter { operands, .. } => Call::reducing(Kind::ReduceScatter, comm, operands),
            Self::Scan { inclusive, .. } => Call::of(if *inclusive { Kind::Scan } else { Kind::Exscan }),
        }
    }

    /// Whether this rank's own block or vector is small.
    fn is_small(&self, rank: usize) -> bool {
        let len = match self {
            Self::Barrier => 0,
            Self::Bcast { buf, .. } => buf.len(),
            Self::Gather { send: None, recv: blocks, .. }
            | Self::Scatter { send: blocks, recv: None, .. }
            | Self::Allgather { recv: blocks, .. }
            | Self::Alltoall { recv: blocks, .. } => blocks.get(rank).len(),
            Self::Gather { send: Some(own), .. } | Self::Scatter { recv: Some(own), .. } => own.len(),
            Self::NeighborAlltoall { recv, .. } => recv.get(0).len(),
            Self::Reduce { operands, .. }
            | Self::Allreduce { operands }
            | Self::ReduceScatter { operands, .. }
            | Self::Scan { operands, .. } => operands.send.as_ref().unwrap_or(&operands.recv).len(),
        };
        len <= gather::BRIEF
    }

    fn calls_user(&self) -> bool {
        match self {
            Self::Reduce { operands, .. }
            | Self::Allreduce { operands }
            | Self::ReduceScatter { operands, .. }
            | Self::Scan { operands, .. } => operands.op.is_user(),
            _ => false,
        }
    }
}

impl Comm {
    /// Runs `body` to its end as this communicator's next collective.
    #[inline]
    pub fn collectively<'a, F: Future>(&'a self, body: impl FnOnce(Channel<'a>) -> F) -> F::Output {
        self.runtime().block_on(body(self.channel().blocking()))
    }

    /// Starts a collective. A persistent one takes its sequence number once, and starts with that each time.
    ///
    /// # Safety
    /// See the [module](super); the memory is in use until the request is done.
    pub unsafe fn start(&self, collective: Collective, sequence: Sequence, cookie: u32) -> Result<Request> {
        let call = collective.call(self);
        if let Err(error) = self.note_collective(sequence, call) {
            return self.runtime().finished(Err(error), cookie);
        }
        let (comm, background) = (self.clone(), !collective.calls_user());
        let lingers = collective.is_small(self.rank()) && self.runtime().0.waiting == Waiting::Spin;
        let mut task = Box::pin(async move {
            // SAFETY: the memory stays valid until the request is done, which is when this task ends.
            unsafe { collective.run(Channel::new(&comm, sequence).marked(call)) }
                .await
                .map(|()| Status::EMPTY)
        });
        let mut poll = || task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let mut polled = if FAST_PATHS { poll() } else { Poll::Pending };
        if FAST_PATHS && polled.is_pending() && lingers && !self.nodes().networked() {
            let mut polls = (0..LINGER).filter(|_| self.runtime().progress()).map(|_| poll());
            polled = polls.find(Poll::is_ready).unwrap_or(Poll::Pending);
        }
        match polled {
            Poll::Ready(Ok(_)) => Ok(Request::SENT),
            Poll::Ready(failure) => self.runtime().finished(failure, cookie),
            Poll::Pending => self.runtime().spawn_boxed(task, background, cookie),
        }
    }

    /// Runs a collective to its end. The commonest have a method each, in which a faster path may serve them.
    ///
    /// # Safety
    /// See the [module](super).
    #[inline(always)]
    pub unsafe fn perform(&self, collective: Collective) -> Result<()> {
        // SAFETY: the memory is valid during this call, and the collective is over when it returns.
        unsafe {
            match collective {
                _ if !FAST_PATHS => by_messages(self.begin(collective.call(self))?, collective),
                Collective::Barrier => self.barrier(),
                Collective::Bcast { buf, root } => self.bcast(buf, root),
                Collective::Gather { send, recv, root } => self.gather(send, recv, root),
                Collective::Scatter { send, recv, root } => self.scatter(send, recv, root),
                Collective::Allgather { send, recv, uniform: true } => self.allgather(send, recv),
                Collective::Alltoall { send, recv, uniform: true } => self.alltoall(send, recv),
                Collective::Allreduce { operands } => self.allreduce(operands),
                Collective::Reduce { operands, root } => {
                    let (role, channel) = self.begin_rooted(Kind::Reduce, root)?;
                    if let Role::Within(root) = role
                        && let Some(result) = brief::reduce(channel, &operands, root)
                    {
                        return result;
                    }
                    self.runtime().block_on(entry::reduce(channel, Opened::new(&operands), root))
                }
                other => {
                    let channel = self.begin(other.call(self))?;
                    match other {
                        Collective::Scan { operands, inclusive } => {
                            brief::scan(channel, &operands, inclusive).unwrap_or_else(|| {
                                self.runtime().block_on(entry::scan(
                                    channel,
                                    Opened::new(&operands),
                                    inclusive,
                                ))
                            })
                        }
                        Collective::Allgather { send: Some(ref own), ref recv, .. } => {
                            let result = brief::exchange(channel, |_| own.clone(), recv);
                            result.unwrap_or_else(|| by_messages(channel, other))
                        }
                        Collective::Alltoall { send: Some(ref send), ref recv, .. } => {
                            let result = brief::exchange(channel, |to| send.get(to), recv);
                            result.unwrap_or_else(|| by_messages(channel, other))
                        }
                        Collective::ReduceScatter { operands, shares }
                            if self.reduce_scatter_in_shm(&operands, &shares)? =>
                        {
                            Ok(())
                        }
                        other => by_messages(channel, other),
                    }
                }
            }
        }
    }

    #[inline]
    pub fn barrier(&self) -> Result<()> {
        let channel = self.begin(Call::of(Kind::Barrier))?;
        // SAFETY: a barrier has no memory.
        if self.barrier_in_shm()? { Ok(()) } else { unsafe { by_messages(channel, Collective::Barrier) } }
    }

    /// Checks the root, and begins the collective.
    #[inline(always)]
    fn begin_rooted(&self, kind: Kind, root: i32) -> Result<(Role, Channel<'_>)> {
        Ok((Role::of(self, root)?, self.begin(Call::rooted(kind, self, root))?))
    }

    /// # Safety
    /// See the [module](super).
    pub unsafe fn bcast(&self, buf: Buf, root: i32) -> Result<()> {
        let (role, channel) = self.begin_rooted(Kind::Bcast, root)?;
        // SAFETY: the memory is valid during this call, and the collective is over when it returns.
        unsafe {
            match role {
                Role::Within(root) if self.size() > bcast::FLAT => {
                    bcast::bcast_now(channel, &Data::new(buf), root)
                }
                Role::Within(root) if root != self.rank() => {
                    self.check_fit(channel.recv_now(&buf, root)?, buf.len())
                }
                Role::Within(root) if buf.len() <= gather::BRIEF => {
                    (0..self.size()).filter(|&to| to != root).try_for_each(|to| channel.send_now(&buf, to))
                }
                _ => self.runtime().block_on(entry::bcast(channel, Data::new(buf), root)),
            }
        }
    }

    /// # Safety
    /// See the [module](super).
    pub unsafe fn gather(&self, send: Option<Buf>, recv: Blocks, root: i32) -> Result<()> {
        let (role, channel) = self.begin_rooted(Kind::Gather, root)?;
        // SAFETY: the memory is valid during this call, and the collective is over when it returns.
        unsafe {
            match (&send, role) {
                (Some(own), Role::Within(root)) if gather::is_brief(self, own, &recv, root) => {
                    gather::gather_now(channel, own, &recv, root)
                }
                _ => by_messages(channel, Collective::Gather { send, recv, root }),
            }
        }
    }

    /// # Safety
    /// See the [module](super).
    unsafe fn scatter(&self, send: Blocks, recv: Option<Buf>, root: i32) -> Result<()> {
        let (role, channel) = self.begin_rooted(Kind::Scatter, root)?;
        // SAFETY: the memory is valid during this call, and the collective is over when it returns.
        unsafe {
            match (&recv, role) {
                (Some(own), Role::Within(root)) if gather::is_brief(self, own, &send, root) => {
                    gather::scatter_now(channel, &send, own, root)
                }
                _ => by_messages(channel, Collective::Scatter { send, recv, root }),
            }
        }
    }

    /// For blocks of one size.
    ///
    /// # Safety
    /// See the [module](super).
    pub unsafe fn allgather(&self, send: Option<Buf>, recv: Blocks) -> Result<()> {
        let channel = self.begin(Call::of(Kind::Allgather))?;
        // SAFETY: the memory is valid during this call, and the collective is over when it returns.
        unsafe {
            if self.allgather_in_shm(send.as_ref(), &recv)? {
                return Ok(());
            }
            by_messages(channel, Collective::Allgather { send, recv, uniform: true })
        }
    }

    /// For blocks of one size.
    ///
    /// # Safety
    /// See the [module](super).
    pub unsafe fn alltoall(&self, send: Option<Blocks>, recv: Blocks) -> Result<()> {
        let channel = self.begin(Call::of(Kind::Alltoall))?;
        // SAFETY: the memory is valid during this call, and the collective is over when it returns.
        unsafe {
            if self.alltoall_in_shm(send.as_ref(), &recv)? {
                return Ok(());
            }
            by_messages(channel, Collective::Alltoall { send, recv, uniform: true })
        }
    }

    /// # Safety
    /// See the [module](super).
    pub unsafe fn allreduce(&self, operands: Operands) -> Result<()> {
        let channel = self.begin(Call::reducing(Kind::Allreduce, self, &operands))?;
        // SAFETY: the memory is valid during this call, and the collective is over when it returns.
        unsafe {
            if self.allreduce_in_shm(&operands)? {
                Ok(())
            } else {
                by_messages(channel, Collective::Allreduce { operands })
            }
        }
    }
}

/// # Safety
/// See the [module](super).
#[inline(never)]
unsafe fn by_messages(channel: Channel<'_>, collective: Collective) -> Result<()> {
    // SAFETY: the memory is valid during this call, and the collective is over when it returns.
    channel.comm().runtime().block_on(unsafe { collective.run(channel) })
}
