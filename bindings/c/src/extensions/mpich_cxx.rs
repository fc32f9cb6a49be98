//! What the C++ bindings of MPICH's family, `libmpicxx`, need of the C library. Each function names a proxy,
//! which turns C's handles into C++'s objects and calls the program's function.

use crate::attributes::{CopyProxy, DeleteProxy};
use crate::comm::CommObject;
use crate::io::FileObject;
use crate::prelude::*;

#[unsafe(export_name = "MPII_Op_set_cxx")]
unsafe extern "C" fn op_set_cxx(
    op: OpHandle,
    proxy: unsafe extern "C-unwind" fn(*const u8, *mut u8, c_int, DatatypeHandle, Callback),
) {
    // If the operation could not be created, that has been reported.
    let _ = op.set_proxy(move |function, vectors, datatype| {
        let (left, right, items) = vectors.into_raw_parts();
        // SAFETY: the buffers hold that many items.
        unsafe { proxy(left, right, items as c_int, datatype, function) }
    });
}

#[unsafe(export_name = "MPII_Errhandler_set_cxx")]
unsafe extern "C" fn errhandler_set_cxx(
    handler: ErrhandlerHandle,
    proxy: unsafe extern "C-unwind" fn(c_int, Address, *mut c_int, Callback),
) {
    // If the handler could not be created, that has been reported.
    let _ = handler.set_proxy(move |function, kind, raised| {
        let (handle, code) = raised.into_raw_parts();
        let kind = match kind {
            CommObject::ID => 0,
            FileObject::ID => 1,
            _ => 2,
        };
        // SAFETY: both pointers are good for the call.
        unsafe { proxy(kind, handle, code, function) }
    });
}

#[unsafe(export_name = "MPII_Keyval_set_proxy")]
unsafe extern "C" fn keyval_set_proxy(key: KeyvalHandle, copy: CopyProxy, delete: DeleteProxy) {
    // If the key could not be created, that has been reported.
    if let Some(key) = key.find() {
        key.proxies.get_or_init(|| (copy, delete));
    }
}
