//! Communicators as the program holds them.

use crate::p2p::buffered::Attached;
use crate::prelude::*;
use std::sync::atomic::AtomicI32;
use tramline_runtime::Comm;

/// A communicator, with what the program has attached to it.
pub struct CommObject {
    pub comm: Comm,
    pub extras: Extras,
    pub attached: Attached,
    /// What the handle named before `MPIX_Comm_ishrink` had finished.
    pub _placeholder: Option<Arc<Object<CommObject>>>,
}

impl CommObject {
    pub fn new(comm: Comm, extras: Extras) -> CommObject {
        CommObject { comm, extras, attached: Attached::new(), _placeholder: None }
    }

    /// A communicator that was made from this one. It inherits the error handler.
    pub fn child(&self, comm: Comm) -> CommObject {
        CommObject::new(comm, self.extras.inherit())
    }
}

pub static APPNUM: AtomicI32 = AtomicI32::new(0);
/// Whether the job goes on without its dead.
pub static KEEPS_GOING: AtomicI32 = AtomicI32::new(0);
pub static UNIVERSE_SIZE: AtomicI32 = AtomicI32::new(0);

impl Extended for CommObject {
    const HINTS: &[(&str, &str)] = &[
        ("mpi_assert_no_any_tag", "false"),
        ("mpi_assert_no_any_source", "false"),
        ("mpi_assert_exact_length", "false"),
        ("mpi_assert_allow_overtaking", "false"),
        ("mpi_assert_strict_persistent_collective_ordering", "false"),
    ];

    fn extras(&self) -> &Extras {
        &self.extras
    }

    fn renamed(&self, name: &str) {
        self.comm.set_name(name);
    }

    fn predefined_attribute(&self, key: c_int) -> Option<Predefined<'_>> {
        Some(match key {
            MPI_TAG_UB => Predefined::Int(&c_int::MAX),
            MPI_HOST => Predefined::Int(&MPI_PROC_NULL),
            MPI_IO => Predefined::Int(&MPI_ANY_SOURCE),
            MPI_WTIME_IS_GLOBAL => Predefined::Int(&0),
            MPI_APPNUM => Predefined::Changing(&APPNUM),
            MPI_UNIVERSE_SIZE => Predefined::Changing(&UNIVERSE_SIZE),
            MPI_FT => Predefined::Changing(&KEEPS_GOING),
            MPI_LASTUSEDCODE => Predefined::Changing(&crate::errors::codes::LAST_USED),
            _ => return None,
        })
    }
}

#[inline]
pub fn comm_rank(comm: CommHandle, rank: Ptr<c_int>) -> Result<()> {
    rank.set(comm.get()?.comm.rank() as c_int)
}

#[inline]
pub fn comm_size(comm: CommHandle, size: Ptr<c_int>) -> Result<()> {
    size.set(comm.get()?.comm.size() as c_int)
}

/// Frees a communicator, which `release` takes from the runtime.
fn free(comm: Ptr<CommHandle>, release: fn(&Comm)) -> Result<()> {
    let object = comm.freeable()?;
    crate::attributes::clear(object.handle())?;
    object.comm.remember_calls();
    object.attached.flush()?;
    release(&object.comm);
    // Its own pin would keep it until the next free.
    drop(object);
    comm.free()
}

pub fn comm_free(comm: Ptr<CommHandle>) -> Result<()> {
    free(comm, Comm::release)
}

pub fn comm_disconnect(comm: Ptr<CommHandle>) -> Result<()> {
    free(comm, Comm::disconnect)
}
