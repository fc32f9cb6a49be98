//! MPICH's extensions.

use crate::errors::handlers;
use crate::prelude::*;
use crate::request::completion::request_get_status;

/// The program's state for one callback, which it is told to destroy after the last call.
struct State {
    address: usize,
    destructor: Callback,
}

impl State {
    fn address(&self) -> usize {
        self.address
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: this is the type of `MPIX_Destructor_function`, which gets what the program gave us.
        unsafe { self.destructor.cast::<unsafe extern "C" fn(usize)>().map(|destroy| destroy(self.address)) };
    }
}

/// # Safety
/// The callbacks have the types that MPICH gives them, and take this state.
pub unsafe fn op_create_x(
    function: Callback,
    destructor: Callback,
    commutes: c_int,
    state: Address,
    out: Ptr<OpHandle>,
) -> Result<()> {
    type Function = unsafe extern "C-unwind" fn(*const u8, *mut u8, Count, DatatypeHandle, usize);
    // SAFETY: the proxy is set before the program sees the handle.
    unsafe { crate::op::op_create(function, commutes, out) }?;
    let state = State { address: state as usize, destructor };
    out.get()?.set_proxy(move |function, vectors, datatype| {
        let (left, right, items) = vectors.into_raw_parts();
        // SAFETY: this is the type of `MPIX_User_function_x`, and the buffers hold that many items.
        unsafe {
            function
                .cast::<Function>()
                .map(|call| call(left, right, items as Count, datatype, state.address()))
        };
    })
}

/// # Safety
/// The callbacks have the types that MPICH gives them, and take this state.
pub unsafe fn create_errhandler<K: Kind>(
    function: Callback,
    destructor: Callback,
    state: Address,
    out: Ptr<ErrhandlerHandle>,
) -> Result<()> {
    type Function<K> = unsafe extern "C-unwind" fn(Handle<K>, c_int, usize);
    // SAFETY: the proxy is set before the program sees the handle.
    unsafe { handlers::create::<K>(function, out) }?;
    let state = State { address: state as usize, destructor };
    out.get()?.set_proxy(move |function, _kind, raised| {
        let (handle, code) = raised.into_raw_parts();
        // SAFETY: this is the type of each kind's `errhandler_function_x`, and the handler was made for this kind.
        unsafe { function.cast::<Function<K>>().map(|call| call(*handle.cast(), *code, state.address())) };
    })
}

/// No communicator is one of threads.
pub fn comm_test_threadcomm(comm: CommHandle, flag: Ptr<c_int>) -> Result<()> {
    comm.get()?;
    flag.set_flag(false)
}

pub fn gpu_query_support(_gpu_type: c_int, is_supported: Ptr<c_int>) -> Result<()> {
    is_supported.set(super::gpu_support())
}

/// # Safety
/// `value` is null, or has `len` bytes.
pub unsafe fn info_set_hex(info: InfoHandle, key: Text, value: Address, len: c_int) -> Result<()> {
    // SAFETY: the value has that many bytes.
    let bytes = unsafe { Array::<u8>::new(&value, len.into(), &"value") }.to_vec(size(len, "value_size")?)?;
    crate::info::set(info, key, bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().as_bytes())
}

/// A request that has failed is complete.
pub fn request_is_complete(request: RequestHandle) -> c_int {
    let mut is_complete = 0;
    let asked = request_get_status(request, Ptr::to(&mut is_complete), Ptr::to(&mut CStatus::empty()));
    asked.map_or(1, |()| is_complete)
}
