//! New communicators.
//!
//! A context differs from all earlier ones in the job as soon as any rank draws it. So one member draws it and tells the
//! others, and no table of contexts has to be searched or agreed on. Between jobs, that holds by 59 random bits.
//!
//! Even so, no rank leaves one of these calls before all have entered it. MPI does not promise that, but every
//! other implementation gives it, and programs such as FEniCSx separate their rounds of messages by it.

mod inter;

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::{Pod, Zeroable};

pub(crate) use inter::check_disjoint;
pub use inter::{intercomm, intercomm_from_groups, merge};

use crate::coll::{allgather_values, bcast_among, bcast_values, gather_empty, swap_across};
use crate::{Channel, Class, Comm, Context, Error, Group, Request, Result, Runtime, Similarity, Status};

impl Comm {
    /// Compares the groups alone.
    pub fn compare(&self, other: &Comm) -> Similarity {
        let remote = match (self.remote_group(), other.remote_group()) {
            (None, None) => Similarity::Identical,
            (Some(ours), Some(theirs)) => ours.compare(theirs),
            _ => Similarity::Unequal,
        };
        self.group().compare(other.group()).min(remote)
    }

    /// Fails on an intercommunicator, saying that `what` is impossible there.
    pub fn require_intra(&self, what: &str) -> Result<()> {
        match self.remote_group() {
            None => Ok(()),
            Some(_) => Err(Error::new(Class::Comm, format!("{what} needs an intracommunicator"))),
        }
    }

    /// The other group of an intercommunicator.
    pub fn require_inter(&self) -> Result<&Group> {
        self.remote_group()
            .ok_or_else(|| Error::new(Class::Comm, "the communicator is not an intercommunicator"))
    }

    /// A communicator with the same groups and topology.
    fn twin(&self, context: Context) -> Comm {
        let twin = Comm::new(self.runtime(), context, self.group().clone(), self.remote_group().cloned());
        twin.copy_topology(self);
        twin.copy_nodes(self);
        twin
    }
}

/// Whether, of two disjoint groups, `ours` is the one whose first rank draws their context.
pub(crate) fn leads(runtime: &Runtime, ours: &Group, theirs: &Group) -> bool {
    runtime.name_of(ours.world_rank(0)) < runtime.name_of(theirs.world_rank(0))
}

/// A new context for all ranks of the channel, in both groups.
async fn shared_context(channel: Channel<'_>) -> Result<Context> {
    let comm = channel.comm();
    let mut context = [if channel.rank() == 0 { comm.runtime().new_context() } else { Context::zeroed() }];
    gather_empty(channel, 0).await?;
    bcast_values(channel, &mut context, 0).await?;
    let Some(remote) = comm.remote_group() else { return Ok(context[0]) };
    let mut theirs = context;
    swap_across(channel, &context, &mut theirs).await?;
    Ok(if leads(comm.runtime(), comm.group(), remote) { context[0] } else { theirs[0] })
}

pub async fn dup(channel: Channel<'_>) -> Result<Comm> {
    Ok(channel.comm().twin(shared_context(channel).await?))
}

/// A duplicate that may be used once the request has finished.
pub fn start_dup(comm: &Comm, cookie: u32) -> Result<(Comm, Request)> {
    let (parent, twin, sequence) = (comm.clone(), comm.twin(comm.runtime().new_context()), comm.sequence());
    let copy = twin.clone();
    let agree = async move {
        copy.set_context(shared_context(Channel::new(&parent, sequence)).await?);
        Ok(Status::EMPTY)
    };
    Ok((twin, comm.runtime().spawn(agree, true, cookie)?))
}

/// What each rank says in a split.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Vote {
    context: Context,
    /// Negative for none.
    color: i64,
    key: i64,
}

/// Joins the ranks of one color, ordered by key and then by rank. On an intercommunicator, a color that
/// only one group has gives `None`.
pub async fn split(channel: Channel<'_>, color: Option<u32>, key: i32) -> Result<Option<Comm>> {
    let (comm, runtime) = (channel.comm(), channel.comm().runtime());
    let vote = Vote { context: runtime.new_context(), color: color.map_or(-1, i64::from), key: key.into() };
    let votes = allgather_values(channel, vote).await?;
    let chosen = |group: &Group, votes: &[Vote]| {
        let mut ranks: Vec<usize> =
            (0..votes.len()).filter(|&rank| votes[rank].color == vote.color).collect();
        ranks.sort_by_key(|&rank| votes[rank].key);
        let context = votes[*ranks.first().filter(|_| color.is_some())?].context;
        Some((Group::new(ranks.iter().map(|&rank| group.world_rank(rank)).collect()), context))
    };
    let ours = chosen(comm.group(), &votes);
    let Some(remote) = comm.remote_group() else {
        return Ok(ours.map(|(group, context)| Comm::new(runtime, context, group, None)));
    };
    let mut their_votes = vec![vote; remote.size()];
    swap_across(channel, &votes, &mut their_votes).await?;
    Ok(ours.zip(chosen(remote, &their_votes)).map(|(ours, theirs)| {
        let context = if leads(runtime, &ours.0, &theirs.0) { ours.1 } else { theirs.1 };
        Comm::new(runtime, context, ours.0, Some(theirs.0))
    }))
}

/// The communicator of `group`, for its members. Other ranks may name other, disjoint groups.
pub async fn subset(channel: Channel<'_>, group: &Group) -> Result<Option<Comm>> {
    let comm = channel.comm();
    let own = own_place(comm, group)?;
    if comm.remote_group().is_some() {
        return split(channel, own.map(|_| 0), own.unwrap_or(0) as i32).await;
    }
    // Disjoint groups may have the same context, since no rank is in two of them.
    let context = shared_context(channel).await?;
    Ok(own.map(|_| Comm::new(comm.runtime(), context, group.clone(), None)))
}

/// This rank's place in `group`, which must lie within the communicator's.
fn own_place(comm: &Comm, group: &Group) -> Result<Option<usize>> {
    if let Some(stranger) = group.first_outside(comm.group()) {
        return Err(Error::new(
            Class::Group,
            format!("rank {stranger} of the group is not in the communicator"),
        ));
    }
    Ok(group.rank_of(comm.runtime().rank()))
}

/// As [`subset`], on a channel that only the members use.
async fn members_only(channel: Channel<'_>, group: &Group) -> Result<Option<Comm>> {
    let (comm, runtime) = (channel.comm(), channel.comm().runtime());
    let Some(own) = own_place(comm, group)? else { return Ok(None) };
    let mut context = [if own == 0 { runtime.new_context() } else { Context::zeroed() }];
    let member = |rank| comm.group().rank_of(group.world_rank(rank)).expect("checked above");
    bcast_among(channel, member, (own, group.size()), &mut context).await?;
    Ok(Some(Comm::new(runtime, context[0], group.clone(), None)))
}

/// As [`subset`], but only the members call. `tag` tells apart calls that threads make at once.
pub async fn among(comm: &Comm, group: &Group, tag: i32) -> Result<Option<Comm>> {
    comm.require_intra("a communicator from a group")?;
    members_only(tagged(comm, tag)?, group).await
}

/// As [`among`], with no parent.
pub async fn from_group(runtime: &Runtime, group: &Group, name: &[u8]) -> Result<Option<Comm>> {
    if runtime.spans_jobs(group) && !group.contains(runtime.rank()) {
        return Ok(None);
    }
    members_only(named(&parent_of(runtime, group), name), group).await
}

fn tagged(comm: &Comm, tag: i32) -> Result<Channel<'_>> {
    let negative = |_| Error::new(Class::Tag, format!("tag {tag} is negative"));
    Ok(Channel::tagged(comm, u32::try_from(tag).map_err(negative)?))
}

/// A communicator that has all of `group`, and that its members can name without a word to each other.
fn parent_of(runtime: &Runtime, group: &Group) -> Comm {
    if !runtime.spans_jobs(group) {
        return runtime.world();
    }
    let mut hasher = DefaultHasher::new();
    group.members().for_each(|member| runtime.name_of(member).hash(&mut hasher));
    Comm::new(runtime, Context::of_no_rank(hasher.finish()), group.clone(), None)
}

/// A channel that no number leads to.
fn named<'a>(world: &'a Comm, name: &[u8]) -> Channel<'a> {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    Channel::tagged(world, hasher.finish() as u32 | 1 << 31)
}
