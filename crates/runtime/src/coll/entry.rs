//! The collectives as MPI defines them: checks, and the choice between one group and two.

use super::memory::{Data, Table};
use super::{Blocks, Operands, ROOT, Shares, inter};
use crate::{Channel, Class, Comm, Error, PROC_NULL, Result};

/// What a root argument means for this rank.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The root is this rank of the only group.
    Within(usize),
    /// This rank is the root of an intercommunicator.
    Root,
    /// The root is another rank of this group, and the data goes to or from the other group.
    Bystander,
    /// The root is this rank of the other group.
    Across(usize),
}

impl Role {
    #[inline]
    pub fn of(comm: &Comm, root: i32) -> Result<Role> {
        let within =
            |size: usize| if (root as usize) < size { Ok(root as usize) } else { Err(no_root(root, size)) };
        Ok(match (comm.remote_group(), root) {
            (None, _) => Role::Within(within(comm.size())?),
            (Some(_), ROOT) => Role::Root,
            (Some(_), PROC_NULL) => Role::Bystander,
            (Some(remote), _) => Role::Across(within(remote.size())?),
        })
    }
}

#[cold]
fn no_root(root: i32, size: usize) -> Error {
    Error::new(Class::Root, format!("root {root} is not a rank from 0 to {}", size - 1))
}

fn is_inter(channel: Channel) -> bool {
    channel.comm().remote_group().is_some()
}

/// For an argument that cannot be in place here.
fn given<T>(argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| {
        Error::new(
            Class::Buffer,
            "only a root, or all ranks of an intracommunicator, may pass a buffer in place",
        )
    })
}

/// The [`Operands`] of a reduction, whose memory is valid for `'a`.
pub(super) struct Opened<'a> {
    input: Data<'a>,
    output: Data<'a>,
    operands: &'a Operands,
}

impl<'a> Opened<'a> {
    /// # Safety
    /// The memory is valid, and left to the collective, for `'a`.
    #[inline]
    pub unsafe fn new(operands: &'a Operands) -> Self {
        let input = operands.send.as_ref().unwrap_or(&operands.recv);
        // SAFETY: the memory stays valid for as long as `operands` is borrowed.
        let (input, output) = unsafe { (Data::new(input.clone()), Data::new(operands.recv.clone())) };
        Opened { input, output, operands }
    }
}

pub async fn barrier(channel: Channel<'_>) -> Result<()> {
    if is_inter(channel) {
        Box::pin(inter::barrier(channel)).await
    } else {
        super::barrier::barrier(channel).await
    }
}

pub(super) async fn bcast(channel: Channel<'_>, data: Data<'_>, root: i32) -> Result<()> {
    match Role::of(channel.comm(), root)? {
        Role::Within(root) => super::bcast::bcast(channel, &data, root).await,
        Role::Root => inter::send(channel, &data, 0).await,
        Role::Bystander => Ok(()),
        Role::Across(root) => Box::pin(inter::bcast_from(channel, &data, root)).await,
    }
}

/// `send` is `None` at a root whose block is in place.
pub(super) async fn gather(
    channel: Channel<'_>,
    send: Option<Data<'_>>,
    recv: Table<'_>,
    root: i32,
) -> Result<()> {
    match Role::of(channel.comm(), root)? {
        Role::Within(root) => {
            let send = if root == channel.rank() { send } else { Some(given(send)?) };
            super::gather::gather(channel, send.as_ref(), recv, root).await
        }
        Role::Root => inter::serve(channel, None, Some(recv)).await,
        Role::Bystander => Ok(()),
        Role::Across(root) => inter::send(channel, &given(send)?, root).await,
    }
}

/// `recv` is `None` at a root whose block stays in place.
pub(super) async fn scatter(
    channel: Channel<'_>,
    send: Table<'_>,
    recv: Option<Data<'_>>,
    root: i32,
) -> Result<()> {
    match Role::of(channel.comm(), root)? {
        Role::Within(root) => {
            let recv = if root == channel.rank() { recv } else { Some(given(recv)?) };
            super::gather::scatter(channel, send, recv.as_ref(), root).await
        }
        Role::Root => inter::serve(channel, Some(send), None).await,
        Role::Bystander => Ok(()),
        Role::Across(root) => inter::recv(channel, &given(recv)?, root).await,
    }
}

/// `send` is `None` in place.
pub(super) async fn allgather(channel: Channel<'_>, send: Option<Data<'_>>, recv: Table<'_>) -> Result<()> {
    if is_inter(channel) {
        let own = Blocks::repeated(given(send)?.into_buf());
        // SAFETY: every block is `send`, which outlives the exchange.
        return Box::pin(inter::alltoall(
            channel,
            unsafe { Table::new(&own, channel.comm().peers().size()) },
            recv,
        ))
        .await;
    }
    super::allgather::allgather(channel, send.as_ref(), recv).await
}

/// `send` is `None` in place.
pub(super) async fn alltoall(channel: Channel<'_>, send: Option<Table<'_>>, recv: Table<'_>) -> Result<()> {
    if is_inter(channel) {
        inter::alltoall(channel, given(send)?, recv).await
    } else {
        super::alltoall::alltoall(channel, send, recv).await
    }
}

/// Has a block for each neighbour in the communicator's topology. With [`Blocks::repeated`] it is the
/// neighbourhood allgather.
pub(super) async fn neighbor_alltoall(channel: Channel<'_>, send: Table<'_>, recv: Table<'_>) -> Result<()> {
    super::alltoall::with_neighbors(channel, send, recv).await
}

/// `operands.recv` counts at the root only.
pub(super) async fn reduce(channel: Channel<'_>, opened: Opened<'_>, root: i32) -> Result<()> {
    let Opened { input, output, operands } = opened;
    match Role::of(channel.comm(), root)? {
        Role::Within(root) => {
            if root != channel.rank() {
                given(operands.send.as_ref())?;
            }
            super::reduce::reduce(channel, &input, &output, &operands.op, root).await
        }
        Role::Root => inter::recv(channel, &output, 0).await,
        Role::Bystander => Ok(()),
        Role::Across(root) => {
            given(operands.send.as_ref())?;
            Box::pin(inter::reduce_to(channel, &input, &operands.op, root)).await
        }
    }
}

pub(super) async fn allreduce(channel: Channel<'_>, opened: Opened<'_>) -> Result<()> {
    let Opened { input, output, operands } = opened;
    if is_inter(channel) {
        given(operands.send.as_ref())?;
        return Box::pin(inter::allreduce(channel, &input, &output, &operands.op)).await;
    }
    super::reduce::allreduce(channel, &input, &output, &operands.op).await
}

/// In place, `operands.recv` holds the whole input, and gets this rank's share at its start.
pub(super) async fn reduce_scatter(channel: Channel<'_>, opened: Opened<'_>, shares: &Shares) -> Result<()> {
    let Opened { input, output, operands } = opened;
    let total = shares.start(channel.size());
    if total != input.len() {
        let message = format!("the shares add up to {total} bytes, but the input has {}", input.len());
        return Err(Error::new(Class::Count, message));
    }
    if is_inter(channel) {
        given(operands.send.as_ref())?;
        return Box::pin(inter::reduce_scatter(channel, &input, &output, &operands.op, shares)).await;
    }
    super::reduce_scatter::reduce_scatter(channel, &input, &output, &operands.op, shares).await
}

/// Reduces over the lower ranks, and over this one too if `inclusive`.
pub(super) async fn scan(channel: Channel<'_>, opened: Opened<'_>, inclusive: bool) -> Result<()> {
    channel.comm().require_intra("a scan")?;
    let Opened { input, output, operands } = opened;
    super::scan::scan(channel, &input, &output, &operands.op, inclusive).await
}
