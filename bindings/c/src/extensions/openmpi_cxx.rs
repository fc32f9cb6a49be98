//! What Open MPI 4's C++ bindings, `libmpi_cxx.so.40`, need of the C library.
//!
//! They store functions in Open MPI's own structures, at offsets that depend on how it was configured. So they
//! are given zeroed room, in which we look for what they have stored.

use crate::errors::handlers::{self, Errhandler};
use crate::errors::{raise, unsupported};
use crate::prelude::*;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, Ordering::Relaxed};

/// What the bindings take for an `ompi_errhandler_t`. Its address is a handle.
#[repr(C)]
pub struct Room {
    pub bits: AtomicU32,
    words: [AtomicUsize; 63],
}

impl Room {
    const fn new(bits: u32) -> Room {
        Room { bits: AtomicU32::new(bits), words: [const { AtomicUsize::new(0) }; _] }
    }

    /// The first function that has been stored.
    fn function(&self) -> Callback {
        Callback(self.words.iter().map(|word| word.load(Relaxed)).find(|&word| word != 0).unwrap_or(0))
    }
}

/// `MPI::Init` stores a function here for each kind of object. All throw the error's code.
#[unsafe(export_name = "ompi_mpi_errors_throw_exceptions")]
pub static THROWER: Room = Room::new(THROW_EXCEPTIONS.constant_bits());

pub fn throwing_errhandler() -> Errhandler {
    Errhandler::Throw(|raised| {
        let (handle, code) = raised.into_raw_parts();
        type Function = unsafe extern "C-unwind" fn(Address, *mut c_int, ...);
        // SAFETY: these are error handlers, which take a message as their third argument.
        unsafe { THROWER.function().cast::<Function>().map(|throw| throw(handle, code, c"".as_ptr())) };
    })
}

/// The bindings go on to store a proxy in the result, which turns C's handle into C++'s object.
#[unsafe(export_name = "ompi_errhandler_create")]
unsafe extern "C-unwind" fn errhandler_create(
    kind: c_int,
    function: Callback,
    _language: c_int,
) -> &'static Room {
    type Proxy = unsafe extern "C-unwind" fn(Address, *mut c_int, *const std::ffi::c_char, Callback);
    let room: &Room = Box::leak(Box::new(Room::new(0)));
    let mut handler = MPI_ERRHANDLER_NULL;
    let create = match kind {
        1 => handlers::create::<crate::comm::CommObject>,
        2 => handlers::create::<crate::rma::WinObject>,
        _ => handlers::create::<crate::io::FileObject>,
    };
    // SAFETY: the proxy is set before the program sees the handle.
    let created = unsafe { create(function, Ptr::to(&mut handler)) }.and_then(|()| {
        handler.set_proxy(|function, _kind, raised| {
            let (handle, code) = raised.into_raw_parts();
            // SAFETY: the bindings have stored such a proxy, and both pointers are good for the call.
            unsafe { room.function().cast::<Proxy>().map(|call| call(handle, code, c"".as_ptr(), function)) };
        })
    });
    let _ = created.map_err(|error| raise(error, "Create_errhandler", Owner::NONE));
    room.bits.store(handler.bits(), Relaxed);
    room
}

/// The operation was created with the bindings' proxy, which takes the program's function as a last argument.
#[unsafe(export_name = "ompi_op_set_cxx_callback")]
unsafe extern "C" fn op_set_cxx_callback(op: OpHandle, function: Callback) {
    type Proxy = unsafe extern "C-unwind" fn(*const u8, *mut u8, *mut c_int, *mut DatatypeHandle, Callback);
    // If the operation could not be created, that has been reported.
    let _ = op.set_proxy(move |proxy, vectors, mut datatype| {
        let (left, right, items) = vectors.into_raw_parts();
        // SAFETY: this is the proxy's type, and the buffers hold that many items.
        unsafe {
            proxy
                .cast::<Proxy>()
                .map(|call| call(left, right, &mut (items as c_int), &mut datatype, function))
        };
    });
}

/// The bindings' callbacks for attributes would read Open MPI's own structure of a communicator.
#[unsafe(export_name = "ompi_attr_create_keyval")]
extern "C-unwind" fn attr_create_keyval() -> c_int {
    raise(
        unsupported("Open MPI's C++ bindings cannot create keys here; use the C function"),
        "Create_keyval",
        Owner::NONE,
    )
}

/// The bindings have refused an argument.
#[unsafe(export_name = "ompi_errhandler_invoke")]
extern "C-unwind" fn errhandler_invoke(_handler: usize, _object: usize, _kind: c_int, code: c_int) -> c_int {
    raise(error!(code, "an argument is not valid"), "a C++ call", Owner::NONE)
}

/// With no internal error codes, the bindings never look into their table.
#[unsafe(export_name = "ompi_errcode_intern_lastused")]
static INTERNAL_CODE_COUNT: AtomicU32 = AtomicU32::new(0);
#[unsafe(export_name = "ompi_errcodes_intern")]
static INTERNAL_CODES: Room = Room::new(0);

/// A list to which `MPI::Register_datarep` appends, and that nobody reads. Each link leads to writable room.
#[unsafe(export_name = "ompi_registered_datareps")]
static DATAREPS: [AtomicPtr<Room>; 32] = [const { AtomicPtr::new((&raw const LIST_END).cast_mut()) }; _];
static LIST_END: Room = Room::new(0);
