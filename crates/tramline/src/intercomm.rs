//! Communicators between two groups.

use tramline_runtime::{create, note_call};

use crate::comm::{Core, Handle};
use crate::messages::checked_tag;
use crate::object::call;
use crate::{Comm, Result};

impl Comm {
    /// Joins these ranks to another group in an intercommunicator. Collective in both groups.
    ///
    /// Rank `leader` here meets the other group's leader, which is rank `remote_leader` of `bridge`, by messages that
    /// `tag` keeps apart from other meetings. Only the leader's last three arguments count.
    ///
    /// In the result, [`rank`](Comm::rank) and [`size`](Comm::size) are of this group, and the ranks in sends and receives
    /// are of the other. A barrier, an all-gather and an all-to-all go between the groups. For other collectives,
    /// [`merge`](Comm::merge) them.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let is_server = world.rank() == 0;
    /// let side = world.split(is_server.into(), 0)?;
    /// let across = side.intercomm(0, &world, if is_server { 1 } else { 0 }, 0)?;
    /// assert_eq!(across.all_gather_one(world.rank())?, if is_server { vec![1, 2] } else { vec![0] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn intercomm(&self, leader: usize, bridge: &Comm, remote_leader: usize, tag: u32) -> Result<Comm> {
        let (leader, tag, _turn) = (self.member(leader)?, checked_tag(tag)?, self.turn()?);
        let (bridge, remote) = (bridge.core(), remote_leader.try_into().unwrap_or(i32::MAX));
        let made = call!(self.core(), "intercomm", |comm: &Core,
                                                    leader: i32,
                                                    bridge: &Object<Core>,
                                                    remote: i32,
                                                    tag: i32|
         -> Result<Handle> {
            note_call(&"intercomm");
            comm.collectively(|channel| create::intercomm(channel, leader, bridge.here(), remote, tag))
                .map(Handle::new)
        });
        made.map(Comm::new)
    }

    /// Makes one communicator of an intercommunicator's two groups. If only one says `last`, it comes second. Collective.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let across = world.split(world.rank() as u32, 0)?.intercomm(0, &world, 1 - world.rank(), 0)?;
    /// assert_eq!(across.merge(world.rank() == 0)?.rank(), 1 - world.rank());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn merge(&self, last: bool) -> Result<Comm> {
        let _turn = self.turn()?;
        let merged = call!(self.core(), "merge", |comm: &Core, last: bool| -> Result<Handle> {
            note_call(&"merge");
            comm.collectively(|channel| create::merge(channel, last)).map(Handle::new)
        });
        merged.map(Comm::new)
    }
}
