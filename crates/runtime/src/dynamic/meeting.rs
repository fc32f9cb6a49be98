//! How two groups that may be of different jobs make an intercommunicator.
//!
//! Each group gathers its members' contacts as its *introduction*. The two roots swap those, in whatever way they have,
//! and tell their groups. So every member of a communicator can reach every other, whichever jobs they are in.

use bytemuck::{Pod, Zeroable, cast_slice, try_pod_read_unaligned};
use tramline_bootstrap::{decode, encode};

use super::directory::Contact;
use crate::coll::{allgather_values, bcast_values, gather_empty, swap_across};
use crate::create::{check_disjoint, leads};
use crate::{Channel, Class, Comm, Context, Error, Group, Result};

/// One member's part of an introduction. It is all zeroes if the member cannot take part.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    contact: Contact,
    context: Context,
}

/// A group's introduction.
pub struct Introduction {
    entries: Vec<Entry>,
    /// Why this rank cannot take part.
    failure: Option<Error>,
}

impl Introduction {
    /// Collective.
    pub async fn of(channel: Channel<'_>) -> Result<Introduction> {
        let runtime = channel.comm().runtime();
        let own = runtime
            .open_to_others()
            .map(|directory| Entry { contact: directory.own, context: runtime.new_context() });
        let entries = allgather_values(channel, *own.as_ref().unwrap_or(&Entry::zeroed())).await?;
        Ok(Introduction { entries, failure: own.err() })
    }

    pub fn bytes(&self) -> &[u8] {
        cast_slice(&self.entries)
    }

    /// Fails if a member cannot take part.
    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or_else(|| check(&self.entries, "this"), Err)
    }

    /// Makes the intercommunicator. `theirs` is the other group's introduction, and counts at `root` only. If that is an
    /// error, all ranks get it. Collective in both groups.
    pub async fn conclude(self, channel: Channel<'_>, root: usize, theirs: Result<Vec<u8>>) -> Result<Comm> {
        let (comm, theirs) = (channel.comm(), share(channel, root, theirs).await?);
        let (runtime, damaged) =
            (comm.runtime(), || Error::new(Class::Other, "the other group's names are damaged"));
        self.check()?;
        let theirs = theirs.chunks(size_of::<Entry>()).map(|entry| try_pod_read_unaligned(entry).ok());
        let theirs: Vec<Entry> =
            theirs.collect::<Option<_>>().filter(|all: &Vec<_>| !all.is_empty()).ok_or_else(damaged)?;
        check(&theirs, "the other")?;
        let contacts: Vec<_> = theirs.iter().map(|entry| entry.contact).collect();
        let (members, _hold) = runtime.open_to_others()?.learn(&contacts).ok_or_else(damaged)?;
        let (local, remote) = (comm.group().clone(), Group::new(members));
        check_disjoint(&local, &remote)?;
        let context =
            if leads(runtime, &local, &remote) { self.entries[0].context } else { theirs[0].context };
        let inter = Comm::new(runtime, context, local, Some(remote));
        runtime.note_connected();
        // No rank goes on before all hold the other jobs. This also connects the first ranks, which then watch each other.
        let channel = inter.channel();
        gather_empty(channel, 0).await?;
        swap_across::<u8>(channel, &[0], &mut [0]).await?;
        Ok(inter)
    }
}

fn check(entries: &[Entry], which: &str) -> Result<()> {
    let Some(rank) = entries.iter().position(|entry| entry.contact.name.size == 0) else { return Ok(()) };
    Err(Error::new(Class::Other, format!("rank {rank} of {which} group cannot open itself to other jobs")))
}

/// Gives every rank the root's result.
pub async fn share(channel: Channel<'_>, root: usize, result: Result<Vec<u8>>) -> Result<Vec<u8>> {
    let failure = |error| Error::new(Class::Other, format!("{error}"));
    let told = result.map_err(|error| (error.class() as u8, error.to_string()));
    let mut bytes = encode(&told)
        .or_else(|error| encode(&Err::<(), _>((Class::Other as u8, error.0))))
        .map_err(failure)?;
    let mut len = [bytes.len() as u64];
    bcast_values(channel, &mut len, root).await?;
    bytes.resize(len[0] as usize, 0);
    bcast_values(channel, &mut bytes, root).await?;
    let told: std::result::Result<Vec<u8>, (u8, String)> = decode(&bytes).map_err(failure)?;
    told.map_err(|(class, message)| {
        Error::new(*Class::ALL.get(usize::from(class)).unwrap_or(&Class::Other), message)
    })
}
