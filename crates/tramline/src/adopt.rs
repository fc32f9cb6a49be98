//! Both ends of taking over a communicator of a C program.

use std::ffi::{CStr, c_void};

use crate::comm::{Core, Handle};
use crate::object::{Object, Outcome, call};
use crate::{Comm, Error, Result};

/// The C libraries, for the standard ABI, MPICH's and Open MPI's.
const LIBRARIES: [&CStr; 3] = [c"libmpi_abi.so.1", c"libmpi.so.12", c"libmpi.so.40"];
/// The name of a C library's [`Adopt`].
const SYMBOL: &CStr = c"tramline_adopt";

/// Gives the communicator for an `MPI_Comm`.
type Adopt = extern "C" fn(handle: usize) -> Adoption;

/// What a C library answers a Rust library that asks for a communicator.
#[doc(hidden)]
#[repr(transparent)]
pub struct Adoption(Outcome<Object<Core>>);

impl From<tramline_runtime::Result<Core>> for Adoption {
    fn from(comm: tramline_runtime::Result<Core>) -> Self {
        Adoption(comm.map(Object::new).into())
    }
}

/// The function of a library that this process has loaded.
fn find_in(library: &CStr) -> Option<Adopt> {
    // SAFETY: nothing new is loaded, the library is never closed, and the symbol has this type.
    unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let symbol = (!library.is_null()).then(|| libc::dlsym(library, SYMBOL.as_ptr()))?;
        std::mem::transmute::<*mut c_void, Option<Adopt>>(symbol)
    }
}

impl Comm {
    /// The communicator that a C program passed to this library, as an `MPI_Comm` cast to an integer.
    ///
    /// Every call goes through the host's Tramline library, so the process has one runtime, and Rust and C
    /// code can exchange messages. The result stays usable until the host finalizes, even if the host frees
    /// its handle. It is an error if the handle is not an intracommunicator, or the host runs another MPI.
    ///
    /// # Safety
    /// Rust cannot see the host's threads: none may be in a collective on this communicator while Rust is.
    /// The same goes for a second adoption of it. [`Comm::duplicate`] gives one that is Rust's alone.
    ///
    /// ```
    /// #[unsafe(no_mangle)]
    /// extern "C" fn count_ranks(comm: usize) -> isize {
    ///     // SAFETY: this calls no collective.
    ///     unsafe { tramline::Comm::adopt(comm) }.map_or(-1, |comm| comm.size() as isize)
    /// }
    /// assert_eq!(count_ranks(0x101), -1, "no C program hosts this example");
    /// ```
    pub unsafe fn adopt(handle: usize) -> Result<Comm> {
        let missing = "this process has not loaded Tramline's MPI library, or an older one; build the host with this release's mpicc";
        let adopt = LIBRARIES.into_iter().find_map(find_in).ok_or_else(|| Error::other(missing))?;
        let core = Result::from(adopt(handle).0)?;
        call!(&core, "adopt", |comm: &Core| -> Result<Handle> { Ok(Handle::new(comm.clone())) })
            .map(Comm::new)
    }
}
