//! Going on after a failure: the MPI Forum's proposal for user-level failure mitigation (ULFM).

pub(crate) mod agreement;
mod members;
pub(crate) mod revocation;

use std::sync::atomic::Ordering::Relaxed;

use tramline_engine::Fault;

use crate::{Class, Comm, Context, Error, Group, Result, Runtime};
use agreement::Vote;
pub(crate) use members::Members;
use revocation::Cause;

/// What the survivors of an agreement all get.
pub struct Agreed {
    /// The bits that all had set. On an intercommunicator, those of the other group.
    pub flag: u32,
    /// An error if a member has failed, and not every survivor had acknowledged that.
    pub outcome: Result<()>,
}

impl Runtime {
    /// Whether the launcher lets the job go on when a rank dies.
    pub fn keeps_going(&self) -> bool {
        self.0.keeps_going
    }
}

impl Comm {
    /// Makes the operations on the communicator fail on every member, now and later. Not collective.
    pub fn revoke(&self) {
        self.runtime.with_protocols(|protocols| protocols.floods.start(self, Cause::Revoked));
    }

    /// Whether this rank has heard that it is revoked.
    pub fn is_revoked(&self) -> bool {
        self.runtime.progress();
        self.state.is_revoked()
    }

    #[inline(always)]
    pub(crate) fn require_unrevoked(&self) -> Result<()> {
        if self.state.is_revoked() { Err(revoked()) } else { Ok(()) }
    }

    /// The members that this rank knows to have failed, of both groups. Later failures are added at the end.
    pub fn failed(&self) -> Group {
        self.runtime.progress();
        self.runtime.serve_notices();
        Group::new(self.lost_members().into_iter().map(|(rank, _)| rank).collect())
    }

    /// Acknowledges the first `count` of the [failed](Comm::failed) members, or as many as there are. Gives all that have
    /// been acknowledged.
    pub fn acknowledge(&self, count: usize) -> Group {
        let failed = self.failed();
        let count = count.min(failed.size());
        let count = self.state.failures.acknowledged.fetch_max(count, Relaxed).max(count);
        Group::new(self.lost_members().into_iter().take(count).map(|(rank, _)| rank).collect())
    }

    /// Enters the next agreement at once. The future gives the decision.
    fn decide(&self, flag: u32, context: u64) -> Result<impl Future<Output = Result<Vote>> + Send + use<>> {
        let (comm, members, failures) = (self.clone(), Members::of(self), &self.state.failures);
        let acknowledged = self.lost_members().into_iter().take(failures.acknowledged.load(Relaxed));
        let acknowledged = acknowledged.filter_map(|(rank, _)| members.position_of(rank)).collect();
        let mut vote = Vote { flags: [!0; 2], context, failed: Default::default(), acknowledged };
        vote.flags[members.own_side()] = flag;
        let (request, own) = (self.runtime.manual(0)?, members.own);
        let key = (self.context().0, failures.agreements.fetch_add(1, Relaxed));
        let decision = self.runtime.with_protocols(|protocols| {
            protocols.agreements.enter(&self.runtime, key, members, vote, request)
        });
        Ok(async move {
            comm.runtime.pending(request).await?;
            let decision = decision.get().expect("the request finishes after the decision").clone();
            if decision.failed.contains(&own) {
                let message = "another rank has lost contact with this one, so the others go on without it";
                return Err(Error::new(Class::ProcFailed, message));
            }
            Ok(decision)
        })
    }

    /// Starts an agreement on the bitwise and of the members' flags. Collective among the survivors, and it works on a
    /// revoked communicator too. Every failure that its outcome is about is then among the [failed](Comm::failed).
    pub fn agree(&self, flag: u32) -> Result<impl Future<Output = Result<Agreed>> + Send + use<>> {
        let (decision, members) = (self.decide(flag, 0)?, Members::of(self));
        Ok(async move {
            let Vote { flags, failed, acknowledged, .. } = decision.await?;
            let side = if members.second.is_some() { 1 - members.own_side() } else { 0 };
            let outcome = failed.difference(&acknowledged).next().map_or(Ok(()), |&position| {
                let cause = "not every rank had acknowledged that before this agreement".into();
                Err(Box::new(Fault::Lost { peer: members.at(position), cause }).into())
            });
            Ok(Agreed { flag: flags[side], outcome })
        })
    }

    /// Starts to make a communicator of the survivors, in their order here. Collective as [`Comm::agree`] is. There is
    /// none if all of an intercommunicator's other group have failed.
    pub fn shrink(&self) -> Result<impl Future<Output = Result<Option<Comm>>> + Send + use<>> {
        let (runtime, members) = (self.runtime.clone(), Members::of(self));
        let decision = self.decide(!0, runtime.new_context().0)?;
        Ok(async move {
            let Vote { context, failed, .. } = decision.await?;
            let survivors = |group: &Group, first: u32| match failed.is_empty() {
                true => group.clone(),
                false => {
                    let living = (first..).zip(group.members()).filter(|(at, _)| !failed.contains(at));
                    Group::new(living.map(|(_, rank)| rank).collect())
                }
            };
            let first = survivors(&members.first, 0);
            let second = members.second.as_ref().map(|second| survivors(second, members.first.size() as u32));
            let (local, remote) = match second {
                Some(second) if members.own_side() == 1 => (second, Some(first)),
                second => (first, second),
            };
            let is_possible = remote.as_ref().is_none_or(|remote| remote.size() > 0);
            Ok(is_possible.then(|| Comm::new(&runtime, Context(context), local, remote)))
        })
    }
}

#[cold]
pub(crate) fn revoked() -> Error {
    Box::new(Fault::Revoked).into()
}
