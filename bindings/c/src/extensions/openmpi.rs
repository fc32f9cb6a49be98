//! Open MPI's extensions.

use crate::errors::{raise, unsupported};
use crate::prelude::*;

/// No communicator can be revoked.
pub fn comm_is_revoked(comm: CommHandle, flag: Ptr<c_int>) -> Result<()> {
    comm.get()?;
    flag.set_flag(false)
}

/// Its parameters are left out, since it reads none.
#[unsafe(export_name = "OMPI_Affinity_str")]
extern "C-unwind" fn affinity_str() -> c_int {
    raise(unsupported("use sched_getaffinity"), "OMPI_Affinity_str", Owner::NONE)
}
