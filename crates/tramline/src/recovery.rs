//! Going on after ranks have failed.

use tramline_runtime::note_call;

use crate::comm::{Core, Handle};
use crate::object::{List, Maybe, call};
use crate::{Comm, Error, ErrorKind, Result};

impl Comm {
    /// Makes all operations on this communicator fail with [`ErrorKind::Revoked`], on every rank, now and later.
    ///
    /// A rank that has seen a failure calls it to release the others from what they wait for, so that all can
    /// [`agree`](Comm::agree) or [`shrink`](Comm::shrink). It is not collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// match world.rank() {
    ///     0 => world.revoke()?,
    ///     _ => assert_eq!(world.recv(&mut [0u8], 0, 0).unwrap_err().kind(), tramline::ErrorKind::Revoked),
    /// }
    /// assert!(world.is_revoked()?);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn revoke(&self) -> Result<()> {
        call!(self.core(), "revoke", |comm: &Core| -> Result<()> {
            comm.revoke();
            Ok(())
        })
    }

    /// Whether this rank has heard that the communicator is revoked.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// assert!(!world.is_revoked()?);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn is_revoked(&self) -> Result<bool> {
        call!(self.core(), "is_revoked", |comm: &Core| -> Result<bool> { Ok(comm.is_revoked()) })
    }

    /// The ranks that this one knows to have failed, in the order of hearing. On an intercommunicator, those of the other
    /// group.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert!(world.failed_ranks()?.is_empty());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn failed_ranks(&self) -> Result<Vec<usize>> {
        self.list_failures(false)
    }

    /// As [`failed_ranks`](Comm::failed_ranks), and lets receives from any rank wait again. Until a failure is
    /// acknowledged they fail, since the sender may be the rank that failed.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// for worker in world.acknowledge_failures()? {
    ///     println!("the task of rank {worker} goes to another");
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn acknowledge_failures(&self) -> Result<Vec<usize>> {
        self.list_failures(true)
    }

    fn list_failures(&self, acknowledges: bool) -> Result<Vec<usize>> {
        let ranks =
            call!(self.core(), "failures", |comm: &Core, acknowledges: bool| -> Result<List<usize>> {
                let failed = if acknowledges { comm.acknowledge(usize::MAX) } else { comm.failed() };
                Ok(failed.members().filter_map(|member| comm.peers().rank_of(member)).collect())
            })?;
        Ok(ranks.to_vec())
    }

    /// Whether every rank says `true`, and none has failed but those that all had
    /// [acknowledged](Comm::acknowledge_failures). Collective among the survivors.
    ///
    /// All of them get the same answer, even if ranks fail meanwhile or the communicator is revoked. On an
    /// intercommunicator, each group hears what the other says.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert!(world.agree(world.barrier().is_ok())?);
    /// assert!(!world.agree(world.rank() != 2)?);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn agree(&self, flag: bool) -> Result<bool> {
        let _turn = self.turn()?;
        call!(self.core(), "agree", |comm: &Core, flag: bool| -> Result<bool> {
            note_call(&"agree");
            let agreed = comm.runtime().block_on(comm.agree(flag.into())?)?;
            Ok(agreed.flag != 0 && agreed.outcome.is_ok())
        })
    }

    /// A communicator of the ranks that have not failed, in their order here. Collective among those, and it works on
    /// a revoked communicator too. The job must [keep going](crate::Builder::keep_going) for any to survive.
    ///
    /// ```
    /// let ended = tramline::Builder::new().keep_going(true).launch(3, |mut world| {
    ///     if world.rank() == 1 {
    ///         std::process::exit(9);
    ///     }
    ///     while !world.agree(world.barrier().is_ok())? {
    ///         world = world.shrink()?;
    ///     }
    ///     assert_eq!(world.size(), 2);
    ///     Ok(())
    /// });
    /// assert_eq!(ended.unwrap_err().peer(), Some(1));
    /// ```
    pub fn shrink(&self) -> Result<Comm> {
        let _turn = self.turn()?;
        let shrunk = call!(self.core(), "shrink", |comm: &Core| -> Result<Maybe<Handle>> {
            note_call(&"shrink");
            Ok(Maybe::new(comm.runtime().block_on(comm.shrink()?)?.map(Handle::new)))
        })?;
        let deserted = || Error::new(ErrorKind::PeerLost, "all of the other group have failed", None);
        shrunk.get().map(Comm::new).ok_or_else(deserted)
    }
}
