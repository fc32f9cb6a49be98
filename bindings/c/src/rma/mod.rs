//! One-sided communication.

pub mod epochs;
pub mod fast_paths;
pub mod memory;
pub mod transfers;
pub mod windows;

use crate::prelude::*;
use tramline_runtime::Window;

/// A window, with what the program has attached to it.
pub struct WinObject {
    pub window: Window,
    extras: Extras,
    // Attributes are pointers to these.
    size: Count,
    unit: c_int,
    flavor: c_int,
}

impl Extended for WinObject {
    const HINTS: &[(&str, &str)] = &[
        ("no_locks", "false"),
        ("accumulate_ordering", "rar,raw,war,waw"),
        ("accumulate_ops", "same_op_no_op"),
        ("mpi_accumulate_granularity", "0"),
        ("same_size", "false"),
        ("same_disp_unit", "false"),
        ("alloc_shared_noncontig", "false"),
    ];

    fn extras(&self) -> &Extras {
        &self.extras
    }

    fn renamed(&self, name: &str) {
        self.window.comm().set_name(name);
    }

    fn predefined_attribute(&self, key: c_int) -> Option<Predefined<'_>> {
        Some(match key {
            MPI_WIN_BASE => Predefined::Address(self.window.base()),
            MPI_WIN_SIZE => Predefined::Aint(&self.size),
            MPI_WIN_DISP_UNIT => Predefined::Int(&self.unit),
            MPI_WIN_CREATE_FLAVOR => Predefined::Int(&self.flavor),
            MPI_WIN_MODEL => Predefined::Int(&MPI_WIN_UNIFIED),
            _ => return None,
        })
    }
}
