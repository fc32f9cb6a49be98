//! Joining two groups in an intercommunicator, and merging one.

use bytemuck::{Pod, Zeroable};

use super::{leads, named, parent_of, shared_context, tagged};
use crate::coll::{bcast_among, bcast_values, gather_empty, swap_across, swap_with};
use crate::dynamic::Introduction;
use crate::{Channel, Class, Comm, Context, Error, Group, Result, Runtime};

/// What a leader tells the other, and then its group.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Offer {
    context: Context,
    /// Zero if the leader has failed.
    size: u64,
    /// The job that the whole group is in, or zero if it spans several. The leader's group is told zero unless both
    /// groups are in one job.
    job: u64,
}

/// Joins the channel's group to another, whose leader is rank `remote_leader` of `bridge`. Those two
/// arguments and `tag` count at `leader` only.
pub async fn intercomm(
    channel: Channel<'_>,
    leader: i32,
    bridge: Option<&Comm>,
    remote_leader: i32,
    tag: i32,
) -> Result<Comm> {
    let comm = channel.comm();
    comm.require_intra("each half of an intercommunicator")?;
    let leader = comm.group().checked(leader.into())?;
    let (mut offer, mut members, mut failure) = ([Offer::zeroed()], Vec::new(), None);
    gather_empty(channel, leader).await?;
    if channel.rank() == leader {
        match meet(comm, bridge, remote_leader, tag).await {
            Ok(met) => (offer[0], members) = met,
            Err(error) => failure = Some(error),
        }
    }
    bcast_values(channel, &mut offer, leader).await?;
    if offer[0].size == 0 {
        let elsewhere =
            || Error::new(Class::Arg, format!("the leader, rank {leader}, could not meet the other"));
        return Err(failure.unwrap_or_else(elsewhere));
    }
    if offer[0].job == 0 {
        let ours = Introduction::of(channel).await?;
        let theirs = match channel.rank() == leader {
            true => swap_bytes(leaders(comm, bridge, remote_leader, tag)?, ours.bytes()).await,
            false => Ok(Vec::new()),
        };
        return ours.conclude(channel, leader, theirs).await;
    }
    members.resize(offer[0].size as usize, 0);
    bcast_values(channel, &mut members, leader).await?;
    let remote = Group::new(members);
    check_disjoint(comm.group(), &remote)?;
    Ok(Comm::new(comm.runtime(), offer[0].context, comm.group().clone(), Some(remote)))
}

/// The channel between the two leaders, and the other's rank in it.
fn leaders<'a>(
    comm: &Comm,
    bridge: Option<&'a Comm>,
    remote_leader: i32,
    tag: i32,
) -> Result<(Channel<'a>, usize)> {
    let bridge =
        bridge.ok_or_else(|| Error::new(Class::Comm, "the leader's peer communicator is not valid"))?;
    let (channel, peers) = match bridge.remote_group() {
        Some(remote) => (tagged(bridge, tag)?.remote(), remote),
        None => (tagged(bridge, tag)?, bridge.group()),
    };
    let peer = peers.checked(remote_leader.into())?;
    if comm.group().contains(peers.world_rank(peer)) {
        return Err(Error::new(
            Class::Rank,
            format!("the remote leader, rank {peer}, is in the local group"),
        ));
    }
    Ok((channel, peer))
}

/// Gives the bytes that the other leader sends, however many.
async fn swap_bytes((channel, peer): (Channel<'_>, usize), ours: &[u8]) -> Result<Vec<u8>> {
    let mut len = [0];
    swap_with(channel, peer, &[ours.len() as u64], &mut len).await?;
    let mut theirs = vec![0; len[0] as usize];
    swap_with(channel, peer, ours, &mut theirs).await.map(|()| theirs)
}

/// The leaders' talk. Gives the chosen context, and the other group's size and, within one job, its members.
async fn meet(comm: &Comm, bridge: Option<&Comm>, remote_leader: i32, tag: i32) -> Result<(Offer, Vec<u32>)> {
    let (runtime, (channel, peer)) = (comm.runtime(), leaders(comm, bridge, remote_leader, tag)?);
    let job = if runtime.spans_jobs(comm.group()) { 0 } else { runtime.job_id() };
    let ours = Offer { context: runtime.new_context(), size: comm.size() as u64, job };
    let mut theirs = [ours];
    swap_with(channel, peer, &[ours], &mut theirs).await?;
    if job == 0 || theirs[0].job != job {
        return Ok((Offer { job: 0, ..theirs[0] }, Vec::new()));
    }
    let mut members = vec![0; theirs[0].size as usize];
    swap_with(channel, peer, &comm.group().members().collect::<Vec<_>>(), &mut members).await?;
    let context = if comm.group().world_rank(0) < members[0] { ours.context } else { theirs[0].context };
    Ok((Offer { context, ..theirs[0] }, members))
}

pub(crate) fn check_disjoint(local: &Group, remote: &Group) -> Result<()> {
    match local.members().position(|member| remote.contains(member)) {
        None => Ok(()),
        Some(rank) => {
            Err(Error::new(Class::Group, format!("rank {rank} of the local group is in the remote one too")))
        }
    }
}

/// Joins two groups that each member knows. Gives `None` if either is empty.
pub async fn intercomm_from_groups(
    runtime: &Runtime,
    (local, leader): (&Group, i32),
    (remote, remote_leader): (&Group, i32),
    name: &[u8],
) -> Result<Option<Comm>> {
    if local.size() == 0 || remote.size() == 0 {
        return Ok(None);
    }
    local.checked(leader.into())?;
    remote.checked(remote_leader.into())?;
    check_disjoint(local, remote)?;
    let all = if leads(runtime, local, remote) { local.union(remote) } else { remote.union(local) };
    let own = all.rank_of(runtime.rank()).filter(|_| local.contains(runtime.rank()));
    let own = own.ok_or_else(|| Error::new(Class::Group, "the calling process is not in the local group"))?;
    let mut context = [if own == 0 { runtime.new_context() } else { Context::zeroed() }];
    let parent = parent_of(runtime, &all);
    let member =
        |rank| parent.group().rank_of(all.world_rank(rank)).expect("the parent has all of the group");
    bcast_among(named(&parent, name), member, (own, all.size()), &mut context).await?;
    Ok(Some(Comm::new(runtime, context[0], local.clone(), Some(remote.clone()))))
}

/// Makes one group of both. If only one of them says `high`, it comes second.
pub async fn merge(channel: Channel<'_>, high: bool) -> Result<Comm> {
    let comm = channel.comm();
    let (local, remote) = (comm.group(), comm.require_inter()?);
    let context = shared_context(channel).await?;
    let (mut ours, mut theirs) = ([u8::from(high)], [0]);
    // The first rank's word counts, so that all agree on the order even if the group does not.
    bcast_values(channel, &mut ours, 0).await?;
    swap_across(channel, &ours, &mut theirs).await?;
    let first = if ours == theirs { leads(comm.runtime(), local, remote) } else { ours < theirs };
    Ok(Comm::new(
        comm.runtime(),
        context,
        if first { local.union(remote) } else { remote.union(local) },
        None,
    ))
}
