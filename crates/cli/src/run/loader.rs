//! The variables that make the dynamic loader give a rank Tramline's libraries, whichever MPI it was built for.

use std::ffi::{CStr, OsString};
use std::io;

use tramline_launcher::Program;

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

/// Adds the variables to a program's. With `prefix_varies`, Tramline has another path on other hosts.
pub fn redirect(program: &mut Program, prefix_varies: bool) -> io::Result<()> {
    let folder = prefix::find()?.join("lib/tramline");
    let auditor = folder.join(AUDITOR);
    if !auditor.exists() {
        return Ok(());
    }
    // glibc ignores an auditor whose path is this long. It looks for a bare name on the library path.
    let auditor = if prefix_varies || auditor.as_os_str().len() >= 255 { AUDITOR.into() } else { auditor };
    // The library path serves where a wrapper drops the auditor, which is what outranks an RPATH.
    program
        .prepended
        .extend([("LD_LIBRARY_PATH".into(), folder.into()), ("LD_AUDIT".into(), auditor.into())]);
    if glibc_version()[..] < FIRST_QUICK_GLIBC[..] {
        program.variables.insert(0, ("LD_BIND_NOW".into(), "1".into()));
    }
    // With an auditor, the clean-up that Valgrind asks of glibc frees blocks that `malloc` never gave.
    let mut valgrind = OsString::from("--run-libc-freeres=no");
    valgrind.extend(program.variable("VALGRIND_OPTS", &[]).into_iter().flat_map(|own| [" ".into(), own]));
    program.variables.push(("VALGRIND_OPTS".into(), valgrind));
    Ok(())
}
