//! Groups.

use crate::prelude::*;
use tramline_runtime::Group;

pub type GroupObject = Group;

pub fn predefine() {
    MPI_GROUP_EMPTY.install(Group::new(Vec::new()));
}

impl Ptr<GroupHandle> {
    /// Stores a handle to `group`: `MPI_GROUP_EMPTY` if it has no members.
    pub fn set_group(self, group: Group) -> Result<()> {
        if group.size() == 0 { self.set(MPI_GROUP_EMPTY) } else { self.create(group) }
    }
}
