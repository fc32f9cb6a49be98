//! Open MPI's extensions.

use crate::errors::{raise, unsupported};
use crate::prelude::*;

/// Its parameters are left out, since it reads none.
#[unsafe(export_name = "OMPI_Affinity_str")]
extern "C-unwind" fn affinity_str() -> c_int {
    raise(unsupported("use sched_getaffinity"), "OMPI_Affinity_str", Owner::NONE)
}
