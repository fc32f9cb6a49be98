//! The parts of libpmix that we use. They are the same from its version 2 on.
//!
//! Declaring them here keeps its headers out of the build. A test compiles them against the real headers.

use std::ffi::{CStr, OsStr, c_char, c_int};

pub const PMIX_SUCCESS: c_int = 0;
pub const PMIX_RANK_WILDCARD: u32 = u32::MAX - 1;
pub const PMIX_GLOBAL: u8 = 3;
pub const PMIX_BOOL: u16 = 1;
pub const PMIX_STRING: u16 = 3;
pub const PMIX_UINT32: u16 = 14;
pub const PMIX_BYTE_OBJECT: u16 = 27;

pub const PMIX_JOB_SIZE: &CStr = c"pmix.job.size";
pub const PMIX_APPNUM: &CStr = c"pmix.appnum";
pub const PMIX_NODEID: &CStr = c"pmix.nodeid";
pub const PMIX_ANL_MAP: &CStr = c"pmix.anlmap";
pub const PMIX_COLLECT_DATA: &CStr = c"pmix.collect";
pub const PMIX_OPTIONAL: &CStr = c"pmix.optional";

/// `pmix_proc_t`: a job's name as a C string, and a rank.
#[repr(C)]
pub struct Proc {
    pub nspace: [u8; 256],
    pub rank: u32,
}

/// `pmix_byte_object_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ByteObject {
    pub bytes: *mut u8,
    pub size: usize,
}

/// The union in `pmix_value_t`.
#[repr(C)]
pub union Data {
    pub flag: bool,
    pub uint32: u32,
    pub string: *mut c_char,
    pub bo: ByteObject,
    /// Stands for the largest member.
    _envar: [usize; 3],
}

/// `pmix_value_t`.
#[repr(C)]
pub struct Value {
    pub kind: u16,
    pub data: Data,
}

/// `pmix_info_t`.
#[repr(C)]
pub struct Info {
    pub key: [u8; 512],
    pub flags: u32,
    pub value: Value,
}

/// The functions of a loaded libpmix, each `PMIx_` and its name.
pub struct Library {
    pub init: unsafe extern "C" fn(*mut Proc, *mut Info, usize) -> c_int,
    pub finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    pub abort: unsafe extern "C" fn(c_int, *const c_char, *mut Proc, usize) -> c_int,
    pub put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> c_int,
    pub commit: unsafe extern "C" fn() -> c_int,
    pub fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> c_int,
    pub get: unsafe extern "C" fn(*const Proc, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
    pub error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Library {
    /// Loads the library for good, since it has a thread of its own.
    ///
    /// # Safety
    /// `file` must name a libpmix.
    pub unsafe fn load(file: &OsStr) -> Result<Library, libloading::Error> {
        // SAFETY: the PMIx standard fixes these signatures, and the library is never unloaded.
        unsafe {
            let library = std::mem::ManuallyDrop::new(libloading::Library::new(file)?);
            Ok(Library {
                init: *library.get(b"PMIx_Init")?,
                finalize: *library.get(b"PMIx_Finalize")?,
                abort: *library.get(b"PMIx_Abort")?,
                put: *library.get(b"PMIx_Put")?,
                commit: *library.get(b"PMIx_Commit")?,
                fence: *library.get(b"PMIx_Fence")?,
                get: *library.get(b"PMIx_Get")?,
                error_string: *library.get(b"PMIx_Error_string")?,
            })
        }
    }
}
