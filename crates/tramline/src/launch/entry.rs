//! How a new process of this executable gets to a rank's function without running `main`.
//!
//! The parent puts the function's offset in a variable. A constructor finds it there, runs the constructors
//! that would have come after it, and then the rank. So no test harness is entered again, and nothing that
//! `main` did before it called `launch` is done twice.

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;

use libc::{PF_X, PT_DYNAMIC, PT_LOAD, dl_phdr_info};

use super::rank::{Body, be_a_rank};
use crate::{Error, Result};

/// Holds the offsets of [`CONSTRUCTOR`] and of the function. The first tells copies of this crate apart.
pub const VARIABLE: &str = "_TRAMLINE_ENTRY";
const DT_INIT_ARRAY: usize = 25;
const DT_INIT_ARRAYSZ: usize = 27;

type Constructor = unsafe extern "C" fn(c_int, *mut *mut c_char, *mut *mut c_char);

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: Constructor = enter;

/// Where the parts of the main executable are in memory.
#[derive(Default)]
struct Image {
    base: usize,
    code: Vec<Range<usize>>,
    constructors: Range<usize>,
}

unsafe extern "C" fn describe_first(object: *mut dl_phdr_info, _: usize, image: *mut c_void) -> c_int {
    // SAFETY: the loader passes an object with its headers, and `Image::of_executable` its image. A dynamic
    // section is pairs of words, up to a tag of zero.
    unsafe {
        let (object, image) = (&*object, &mut *image.cast::<Image>());
        image.base = object.dlpi_addr as usize;
        for header in std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) {
            let start = image.base + header.p_vaddr as usize;
            if header.p_type == PT_LOAD && header.p_flags & PF_X != 0 {
                image.code.push(start..start + header.p_memsz as usize);
            } else if header.p_type == PT_DYNAMIC {
                let entries = || {
                    (0..).map(|at| *(start as *const [usize; 2]).add(at)).take_while(|entry| entry[0] != 0)
                };
                let value = |tag| entries().find(|entry| entry[0] == tag).map_or(0, |entry| entry[1]);
                let first = image.base + value(DT_INIT_ARRAY);
                image.constructors = first..first + value(DT_INIT_ARRAYSZ);
            }
        }
    }
    1
}

impl Image {
    fn of_executable() -> Image {
        let mut image = Image::default();
        // SAFETY: the callback gets the image that it expects. The first object is the executable.
        unsafe { libc::dl_iterate_phdr(Some(describe_first), (&raw mut image).cast()) };
        image
    }

    /// The offset of this crate's constructor, if it is one of the executable's.
    fn anchor(&self) -> Option<usize> {
        let address = (&raw const CONSTRUCTOR).addr();
        self.constructors.contains(&address).then(|| address - self.base)
    }

    fn is_code(&self, address: usize) -> bool {
        self.code.iter().any(|segment| segment.contains(&address))
    }

    /// The address that a value of [`VARIABLE`] names, if it is meant for this copy of the crate.
    fn target(&self, value: &str) -> Option<usize> {
        let offset = value.strip_prefix(&format!("{}:", self.anchor()?))?.parse().ok()?;
        self.base.checked_add(offset).filter(|&address| self.is_code(address))
    }
}

/// Text by which another process of this executable finds the function at `address`.
pub fn locate(address: usize) -> Result<String> {
    let image = Image::of_executable();
    let anchor = image.anchor().filter(|_| image.is_code(address)).ok_or_else(|| {
        Error::invalid(
            "`launch` can start ranks only if it and their function are in the main executable, and that is \
             dynamic or position-independent; start the program with mpiexec instead",
        )
    })?;
    Ok(format!("{anchor}:{}", address - image.base))
}

/// The address in this process for a text from [`locate`].
pub fn find(text: &str) -> Option<usize> {
    Image::of_executable().target(text)
}

unsafe extern "C" fn enter(count: c_int, arguments: *mut *mut c_char, environment: *mut *mut c_char) {
    let Ok(value) = std::env::var(VARIABLE) else { return };
    let image = Image::of_executable();
    let Some(address) = image.target(&value) else { return };
    // SAFETY: this only reads the auxiliary vector.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        eprintln!("tramline: a set-user-ID or privileged program cannot launch ranks; start it with mpiexec");
        std::process::exit(1);
    }
    // SAFETY: `main` has not begun, so the program has no threads yet. The loader would have called the later
    // constructors in just this way. The address is that of a `Body` in this very executable.
    unsafe {
        std::env::remove_var(VARIABLE);
        let later = ((&raw const CONSTRUCTOR).addr()..image.constructors.end)
            .step_by(size_of::<Constructor>())
            .skip(1);
        later.for_each(|slot| (*(slot as *const Constructor))(count, arguments, environment));
        // As Rust does before `main`.
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        be_a_rank(std::mem::transmute::<*const (), Body>(address as *const ()))
    }
}
