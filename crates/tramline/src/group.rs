//! Ordered sets of processes, and the communicators made from them.

use tramline_runtime::create;

use crate::comm::{Core, Handle};
use crate::messages::checked_tag;
use crate::object::{List, Maybe, Slice, call};
use crate::{Comm, Error, Result};

/// An ordered set of the job's processes. It has no channel, and making one involves no other rank.
///
/// ```
/// # tramline::launch(4, |world| {
/// let odd = world.group()?.include(&[3, 1])?;
/// if let Some(pair) = world.subset(&odd)? {
///     assert_eq!(pair.all_gather_one(world.rank())?, [3, 1]);
/// }
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Group {
    members: tramline_runtime::Group,
    /// This process's rank in the job.
    own: u32,
}

/// Two groups are equal if they have the same members in the same order.
impl PartialEq for Group {
    fn eq(&self, other: &Group) -> bool {
        self.members.members().eq(other.members.members())
    }
}

impl Eq for Group {}

/// Ranks or lengths as the runtime takes them. One that is too large stays so.
pub(crate) fn narrowed(numbers: &[usize]) -> Vec<i32> {
    numbers.iter().map(|&number| number.try_into().unwrap_or(i32::MAX)).collect()
}

impl Group {
    fn with(&self, members: tramline_runtime::Group) -> Group {
        Group { members, own: self.own }
    }

    /// How many members there are.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.group()?.size(), 3);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn size(&self) -> usize {
        self.members.size()
    }

    /// This process's place, if it is a member.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.group()?.exclude(&[0])?.rank(), world.rank().checked_sub(1));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn rank(&self) -> Option<usize> {
        self.members.rank_of(self.own)
    }

    /// The place in `other` of this group's member `rank`, if it is in both.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let all = world.group()?;
    /// assert_eq!(all.include(&[2])?.translate(0, &all), Some(2));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn translate(&self, rank: usize, other: &Group) -> Option<usize> {
        other.members.rank_of(self.members.get(rank)?)
    }

    /// These members, in the order given. None may be named twice.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.group()?.include(&[1, 0])?.rank(), Some(1 - world.rank()));
    /// assert!(world.group()?.include(&[1, 1]).is_err());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn include(&self, ranks: &[usize]) -> Result<Group> {
        Ok(self.with(self.members.include(&narrowed(ranks)).map_err(Error::of)?))
    }

    /// All but these members.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.group()?.exclude(&[1])?, world.group()?.include(&[0, 2])?);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn exclude(&self, ranks: &[usize]) -> Result<Group> {
        Ok(self.difference(&self.include(ranks)?))
    }

    /// This group, and then the rest of `other`.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let all = world.group()?;
    /// assert_eq!(all.include(&[2])?.union(&all), all.include(&[2, 0, 1])?);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn union(&self, other: &Group) -> Group {
        self.with(self.members.union(&other.members))
    }

    /// The members that are in `other` too.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let all = world.group()?;
    /// assert_eq!(all.intersection(&all.include(&[2, 0])?), all.include(&[0, 2])?);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn intersection(&self, other: &Group) -> Group {
        self.with(self.members.intersection(&other.members))
    }

    /// The members that are not in `other`.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let all = world.group()?;
    /// assert_eq!(all.difference(&all).size(), 0);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn difference(&self, other: &Group) -> Group {
        self.with(self.members.difference(&other.members))
    }
}

impl Comm {
    /// The ranks in the job of this communicator's members or, if `remote`, of its peers.
    pub(crate) fn members(&self, remote: bool) -> Result<tramline_runtime::Group> {
        let members = call!(self.core(), "members", |comm: &Core, remote: bool| -> Result<List<u32>> {
            Ok(if remote { comm.peers() } else { comm.group() }.members().collect())
        })?;
        Ok(tramline_runtime::Group::new(members.to_vec()))
    }

    /// This communicator's ranks.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.group()?, world.duplicate()?.group()?);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn group(&self) -> Result<Group> {
        let members = self.members(false)?;
        Ok(Group { own: members.world_rank(self.rank()), members })
    }

    /// The other group of an [intercommunicator](Comm::intercomm).
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let across = world.split(world.rank() as u32, 0)?.intercomm(0, &world, 1 - world.rank(), 0)?;
    /// assert_eq!(across.remote_group()?, Some(world.group()?.exclude(&[world.rank()])?));
    /// assert_eq!(world.remote_group()?, None);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn remote_group(&self) -> Result<Option<Group>> {
        self.remote_size().map(|_| Ok(self.group()?.with(self.members(true)?))).transpose()
    }

    /// The communicator of `group`, for its members. Collective: other ranks give the same group, or one that shares no
    /// member with it.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let workers = world.subset(&world.group()?.exclude(&[0])?)?;
    /// assert_eq!(workers.map(|workers| workers.rank()), world.rank().checked_sub(1));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn subset(&self, group: &Group) -> Result<Option<Comm>> {
        let _turn = self.turn()?;
        self.of_members(group, None)
    }

    /// As [`Comm::subset`], but only the group's members call it. `tag` tells apart calls that threads make at once.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// if world.rank() > 0 {
    ///     let workers = world.subset_among(&world.group()?.exclude(&[0])?, 0)?;
    ///     assert_eq!(workers.all_reduce_one(world.rank(), tramline::Sum)?, 3);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn subset_among(&self, group: &Group, tag: u32) -> Result<Comm> {
        self.of_members(group, Some(checked_tag(tag)?))?
            .ok_or_else(|| Error::invalid("this rank is not in the group"))
    }

    /// With a tag, only the members take part.
    fn of_members(&self, group: &Group, tag: Option<i32>) -> Result<Option<Comm>> {
        let members: Vec<u32> = group.members.members().collect();
        let (members, tag) = (Slice::new(&members), Maybe::new(tag));
        let made = call!(self.core(), "subset", |comm: &Core,
                                                 members: Slice<u32>,
                                                 tag: Maybe<i32>|
         -> Result<Maybe<Handle>> {
            tramline_runtime::note_call(&"subset");
            let group = tramline_runtime::Group::new(members.to_vec());
            let made = match tag.get() {
                Some(tag) => comm.runtime().block_on(create::among(comm, &group, tag)),
                None => comm.collectively(|channel| create::subset(channel, &group)),
            };
            Ok(Maybe::new(made?.map(Handle::new)))
        })?;
        Ok(made.get().map(Comm::new))
    }
}
