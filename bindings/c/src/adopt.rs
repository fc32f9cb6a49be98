//! The entry through which a Rust library in this process uses this library's runtime.

use crate::prelude::*;
use tramline_runtime::{Class, Comm};

fn adopt(handle: CommHandle) -> tramline_runtime::Result<Comm> {
    let refuse = |why| tramline_runtime::Error::new(Class::Comm, format!("cannot adopt the handle: {why}"));
    runtime().map_err(|_| refuse("MPI is not initialized, or has been finalized"))?;
    let object = handle.get().map_err(|_| refuse("it is not a communicator"))?;
    match object.comm.remote_group() {
        Some(_) => Err(refuse("it is an intercommunicator; merge its groups first")),
        None => Ok(object.comm.clone()),
    }
}

/// The host's end of `tramline::Comm::adopt`, which passes the handle in a whole word.
#[unsafe(no_mangle)]
extern "C" fn tramline_adopt(handle: CommHandle) -> tramline::Adoption {
    adopt(handle).into()
}
