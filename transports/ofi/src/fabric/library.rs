//! Loads libfabric when a job first needs it.

use std::ffi::{CStr, c_char, c_int};
use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use tramline_transport::Error;

use super::sys::{FI_EAGAIN, Ptr, fi_fabric_attr, fi_info, fid_fabric};

const FILE: &str = "libfabric.so.1";
const OLDEST: u32 = 1 << 16 | 9;
/// The newest API whose rules we follow. Later libraries keep them for a caller that asks. From this one
/// on, EFA reads and writes remote memory in hardware.
const NEWEST: u32 = 1 << 16 | 18;

/// The exported functions; all others are reached through objects. These are the newest version of each
/// symbol, which suits structures that are declared by their first fields.
pub struct Library {
    pub api: u32,
    pub getinfo: unsafe extern "C" fn(
        u32,
        *const c_char,
        *const c_char,
        u64,
        *const fi_info,
        *mut *mut fi_info,
    ) -> c_int,
    pub dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, Ptr) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    /// Never unloaded, since it may have started threads.
    _file: libloading::Library,
}

pub fn library() -> Result<&'static Library, Error> {
    static LOADED: OnceLock<Result<Library, Error>> = OnceLock::new();
    let cure = "install libfabric (Debian: libfabric1), or add its directory to LD_LIBRARY_PATH";
    let loaded = LOADED.get_or_init(|| {
        keeping_signal_handlers(load).map_err(|error| Error(format!("cannot load {FILE}: {error}; {cure}")))
    });
    loaded.as_ref().map_err(Error::clone)
}

fn load() -> Result<Library, Box<dyn std::error::Error>> {
    // SAFETY: the types are those of the functions in <rdma/fabric.h>, and the file stays loaded.
    unsafe {
        let file = libloading::Library::new(FILE)?;
        let version = file.get::<unsafe extern "C" fn() -> u32>(b"fi_version")?();
        if version < OLDEST {
            return Err(
                format!("it is version {}.{}, and 1.9 is needed", version >> 16, version & 0xffff).into()
            );
        }
        Ok(Library {
            api: version.min(NEWEST),
            getinfo: *file.get(b"fi_getinfo")?,
            dupinfo: *file.get(b"fi_dupinfo")?,
            freeinfo: *file.get(b"fi_freeinfo")?,
            fabric: *file.get(b"fi_fabric")?,
            strerror: *file.get(b"fi_strerror")?,
            _file: file,
        })
    }
}

/// The PSM libraries take these signals when they are loaded, used or not: with libfabric, or by the first
/// `fi_getinfo`. Their handlers turn a crash or a Ctrl-C into `exit(1)` and a file of backtraces.
pub fn keeping_signal_handlers<T>(load: impl FnOnce() -> T) -> T {
    let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT];
    // SAFETY: `sigaction` only fills in the zeroed structure.
    let actions = signals.map(|signal| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    });
    let loaded = load();
    for (signal, action) in signals.into_iter().zip(actions) {
        // SAFETY: this is the action that the signal had.
        unsafe { libc::sigaction(signal, &action, null_mut()) };
    }
    loaded
}

/// Copies a string of libfabric's.
///
/// # Safety
/// `start` is null or a C string.
pub unsafe fn text(start: *const c_char) -> String {
    // SAFETY: it is not null there, so the caller gave a C string.
    if start.is_null() { String::new() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy().into() }
}

/// A libfabric error number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub c_int);

impl Code {
    /// The call cannot be taken now; progress makes room.
    pub const AGAIN: Code = Code(FI_EAGAIN);
    pub const NO_MEMORY: Code = Code(libc::ENOMEM);

    #[inline]
    pub(super) fn check(returned: isize) -> Result<usize, Code> {
        usize::try_from(returned).map_err(|_| Code(-returned as c_int))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let strerror = library().map_err(|_| fmt::Error)?.strerror;
        // SAFETY: `fi_strerror` returns a C string for any number.
        out.write_str(&unsafe { text(strerror(self.0)) })
    }
}
