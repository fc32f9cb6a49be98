//! The variables that make the dynamic loader give a rank Tramline's libraries, whichever MPI it was built for.

use std::ffi::{CStr, OsString};
use std::io;

use crate::prefix;

/// Built from `bindings/loader`.
const AUDITOR: &str = "libtramline_audit.so";

/// Before this version, glibc sends each lazily bound call through a slow trampoline if there is an auditor.
const FIRST_QUICK_GLIBC: [u32; 2] = [2, 35];

fn glibc_version() -> Vec<u32> {
    // SAFETY: it returns a constant string.
    let text = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    text.split('.').map_while(|part| part.parse().ok()).collect()
}

/// What goes in front of each variable's own value.
pub fn variables() -> io::Result<Vec<(OsString, OsString)>> {
    let folder = prefix::find()?.join("lib/tramline");
    let auditor = folder.join(AUDITOR);
    if !auditor.exists() {
        return Ok(Vec::new());
    }
    // glibc ignores an auditor whose path is this long, but can find it on the library path.
    let auditor = if auditor.as_os_str().len() < 255 { auditor } else { AUDITOR.into() };
    // The path serves where a wrapper drops the auditor, which is what outranks an RPATH.
    let mut variables = vec![("LD_LIBRARY_PATH".into(), folder.into()), ("LD_AUDIT".into(), auditor.into())];
    if glibc_version()[..] < FIRST_QUICK_GLIBC[..] {
        variables.push(("LD_BIND_NOW".into(), "1".into()));
    }
    Ok(variables)
}
