//! Lets AddressSanitizer see what Tramline, which is not built with it, does to the program's buffers.
//!
//! In such a program every buffer takes the slow checks. One that reaches into poisoned memory is watched, so the
//! report comes only if a copy really goes there: a receive may offer more room than its message needs.

use crate::prelude::*;
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use tramline_datatype::{Buf, Datatype};

/// The sanitizer's functions. Each takes a start and a length, and none touches that memory.
struct Sanitizer {
    first_poisoned: extern "C" fn(*const u8, usize) -> *const u8,
    check_load: extern "C" fn(*const u8, usize),
    check_store: extern "C" fn(*const u8, usize),
}

static SANITIZER: OnceLock<Sanitizer> = OnceLock::new();

/// # Safety
/// `F` is the type of the function with that name.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the name is a C string, and the caller vouches for the type.
    unsafe {
        let address: *mut c_void = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

/// Starts to check buffers, if the program has the sanitizer.
pub fn look_for() {
    // SAFETY: these are the types in the sanitizer's interface.
    let find = || unsafe {
        Some(Sanitizer {
            first_poisoned: function(c"__asan_region_is_poisoned")?,
            check_load: function(c"__asan_loadN")?,
            check_store: function(c"__asan_storeN")?,
        })
    };
    match find() {
        Some(sanitizer) => _ = SANITIZER.set(sanitizer).map(|()| crate::datatype::forget_plain_types()),
        // SAFETY: this only takes the failure's message, which the program must not find later.
        None => _ = unsafe { libc::dlerror() },
    }
}

/// The sanitizer names the kind of fault by the first byte that it is given, so that is the first bad one.
fn check(start: *const u8, len: usize, is_write: bool) {
    let Some(sanitizer) = SANITIZER.get() else { return };
    let bad = (sanitizer.first_poisoned)(start, len);
    if !bad.is_null() {
        let report = if is_write { sanitizer.check_store } else { sanitizer.check_load };
        report(bad, (start.addr() + len).saturating_sub(bad.addr()));
    }
}

/// Whether the sanitizer is there, and knows that the program may not use some byte of these items.
#[inline]
pub fn is_overrun(address: Address, items: usize, layout: &Datatype) -> bool {
    SANITIZER.get().is_some_and(|sanitizer| {
        let first_poisoned = |(offset, len)| (sanitizer.first_poisoned)(address.wrapping_offset(offset), len);
        layout.blocks(items).any(|block| !first_poisoned(block).is_null())
    })
}

/// A buffer whose copies the sanitizer checks.
#[cold]
pub fn watched(address: Address, items: usize, layout: &Datatype) -> Result<Buf> {
    Ok(Buf::watched(address, items, layout, check)?)
}
