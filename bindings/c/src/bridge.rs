//! The entry through which a Rust library in this process uses this library's runtime.

use crate::prelude::*;
use tramline_bridge::{Call, Entry, Failure, Reply};
use tramline_runtime::{Class, Comm};

fn adopt(handle: usize) -> tramline_runtime::Result<Comm> {
    let refuse = |why| {
        tramline_runtime::Error::new(Class::Comm, format!("cannot adopt the handle {handle:#x}: {why}"))
    };
    runtime().map_err(|_| refuse("MPI is not initialized, or has been finalized"))?;
    let object =
        CommHandle::from_bits(handle as u32).get().map_err(|_| refuse("it is not a communicator"))?;
    match object.comm.remote_group() {
        Some(_) => Err(refuse("it is an intercommunicator; merge its groups first")),
        None => Ok(object.comm.clone()),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tramline_bridge_1(
    comm: tramline_bridge::Handle,
    call: &Call,
    reply: &mut Reply,
    failure: &Failure,
) -> bool {
    // SAFETY: the caller, which is the `tramline` crate, keeps the promises of `serve`.
    unsafe { tramline_bridge::serve(comm, call, reply, failure, adopt) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tramline_bridge_2(
    comm: tramline_bridge::Handle,
    call: &Call,
    reply: &mut Reply,
    failure: &Failure,
) -> bool {
    // SAFETY: the two symbols ask the same of their callers.
    unsafe { tramline_bridge_1(comm, call, reply, failure) }
}

const _: Entry = tramline_bridge_2;
