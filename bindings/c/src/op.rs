//! Reduction operations.

use crate::prelude::*;
use tramline_datatype::Op;

pub enum OpObject {
    Predefined(Op),
}

pub fn predefine() {
    for (handle, op) in [
        (MPI_SUM, Op::Sum),
        (MPI_PROD, Op::Prod),
        (MPI_MIN, Op::Min),
        (MPI_MAX, Op::Max),
        (MPI_LAND, Op::Land),
        (MPI_LOR, Op::Lor),
        (MPI_LXOR, Op::Lxor),
        (MPI_BAND, Op::Band),
        (MPI_BOR, Op::Bor),
        (MPI_BXOR, Op::Bxor),
        (MPI_MINLOC, Op::MinLoc),
        (MPI_MAXLOC, Op::MaxLoc),
        (MPI_REPLACE, Op::Replace),
        (MPI_NO_OP, Op::NoOp),
    ] {
        handle.install(OpObject::Predefined(op));
    }
}
