//! The tables of MPI's functions and constants, and what is generated from them: `mpi.h`, the entry
//! points and constants of each library, and the coverage page.
//!
//! A file in `functions/` is one chapter. Its lines are:
//!
//! | Line | Meaning |
//! |---|---|
//! | `title TEXT` | The chapter's heading |
//! | `[p2p::probes]` | The Rust module that implements the functions below |
//! | `[-] REASON` | The functions below return `MPI_ERR_UNSUPPORTED_OPERATION` |
//! | `Name(PARAMETERS) [-> TYPE] [FLAGS] [= rust_name]` | A function, in C but without `MPI_` |
//!
//! `callbacks.txt` and the `MPIX_` functions in `extensions/` have rows of the same form. [`chapters`] and [`callbacks`] give the rows as [`model`]'s
//! types. A row that contradicts itself or leaves something out stops the build.
//!
//! # Functions
//!
//! The implementation has the function's name in lower case, unless `= rust_name` says otherwise;
//! `= rust_name()` takes no arguments. It returns `Result<()>`, or with `-> TYPE` a plain value.
//! In `= rust_name::<LARGE>`, the constant says whether the large-count form was called.
//! Pointers reach it as the types of the library's module `args`, with the lengths and directions given here.
//!
//! | Flag | Meaning |
//! |---|---|
//! | `forms` | Adds the non-blocking and persistent forms, all of which run the `Collective` that the implementation returns. |
//! | `quick` | First tries the function of the same name in the module `quick`. |
//! | `local` | It never communicates: it skips the module `gate`, and so works in a child of `fork`. |
//! | `extra` | It is outside the standard ABI. |
//! | `extension` | The same, and its name starts with `MPIX_`. Unlike those in `extensions/`, every face has it. |
//! | `c_only` | It has no Fortran form. |
//! | `mpi1` | It is not in `mpi_f08`, and Fortran passes its `Aint`, `attribute` and `state` as default `INTEGER`s. |
//!
//! `local`, `c_only` and `extension` may also follow a module, for all its rows. Large-count forms are in `mpi_f08` only.
//!
//! # Parameters
//!
//! A parameter is `[WORDS] TYPE DECLARATOR [KEY=VALUE...]`. It has the standard's name, because Fortran
//! programs may use that as a keyword. Only what does not follow from the C declaration is written:
//!
//! ```text
//! Waitany(int count, inout Request array_of_requests[count], index *index, Status *status)
//! Comm_get_name(Comm comm, char *comm_name max=MAX_OBJECT_NAME, int *resultlen)
//! ```
//!
//! A type `A|B` is `A` in the plain form and `B` in the large-count one. `void *` is a choice buffer, and
//! `char *` a string. These types say more than C's, and [`model::Kind`] has their Fortran forms:
//!
//! | Type | In C | Meaning |
//! |---|---|---|
//! | `rank`, `tag` | `int` | Its special values reach the implementation as the runtime spells them. |
//! | `logical` | `int` | True or false |
//! | `index` | `int` | A position in an array, which Fortran counts from 1 |
//! | `location *` | `void *` | A choice buffer of which only the address is used |
//! | `attribute *`, `state *` | `void *` | An attribute's value, or a value for a callback |
//! | `pointer *`, `buffer_pointer *` | `void *` | Where to store the address of MPI's memory, or of a detached buffer |
//! | `fortran_logical *`, `any_handle *` | `void *` | The address of a Fortran `LOGICAL`, or of a handle of any type |
//!
//! | Word | Meaning | Without it |
//! |---|---|---|
//! | `in`, `out`, `inout` | The direction | `in` for a value, a const pointer, a callback, `location`, `attribute`, `state` and `any_handle`; `out` for any other pointer |
//! | `freed` | `inout`, and the call frees the object. | |
//! | `async` | MPI uses the memory across calls. | Buffers and arrays outlive the call only if it gives a request. |
//! | `trim` | Fortran drops the string's leading blanks. | It drops only the trailing ones. |
//! | `c_only` | Fortran leaves the parameter out. | |
//!
//! | Key | Meaning |
//! |---|---|
//! | `name[LENGTH]`, `*name len=LENGTH` | An array's length, as C declares it with brackets or as a pointer. Every array has one. |
//! | `filled=LENGTH` | How many items are written, if perhaps fewer. Arrays of plain integers leave it out. |
//! | `max=LENGTH` | The bytes that an output string may take in C, with its terminator. Every output string has one. |
//! | `or=CONSTANT` | A sentinel that may stand for the address. `BOTTOM` for buffers, and `STATUS_IGNORE` or `STATUSES_IGNORE` for `out` statuses, are implied. |
//! | `if=flag` | It is written only if `flag` comes back true. |
//! | `at=root`, `unless=IN_PLACE` | It may be garbage on other ranks than the root, or in a call in place. Plain integers leave it out. |
//!
//! | Length | Meaning |
//! |---|---|
//! | `count`, `count+1`, `MAX_PORT_NAME` | Another parameter, or a constant |
//! | `comm.size`, `comm.peers` | The size of the local group; that of the remote group, if there is one |
//! | `comm.indegree`, `comm.outdegree`, `comm.ndims` | The numbers of neighbours and of dimensions in a topology |
//! | `datatype.datatypes` | The number of datatypes in an envelope |
//! | `degrees.sum`, `index.last` | An array's sum, or its last item |
//! | `NULL` | The strings before a null pointer |
//!
//! # What the rows do not say
//!
//! A generator that converts arguments must also know these rules of the standard:
//!
//! - An `out` buffer or status is written only in part, and the other buffer of a call in place is read too.
//!   Neither is `INTENT(OUT)` in Fortran, and a converted status keeps the caller's `MPI_ERROR`.
//! - A `filled=` count may be `MPI_UNDEFINED`, for none, and never fills more than the array's length.
//! - Only the root of a spawn knows how long `array_of_errcodes` is.
//! - With `max=PARAMETER`, that parameter counts the terminator in C and not in Fortran.
//! - Callbacks, states and attributes' values always outlive the call.
//! - In `mpi_f08`, a callback's buffers are `TYPE(C_PTR), VALUE`, and its parameters have no `INTENT`.
//! - A large-count form that only turns `Aint` into `Count` cannot be an overload where both have one kind.
//! - `MPI_SIZEOF`, `MPI_F_SYNC_REG` and the conversions of `mpi_f08`'s statuses have no rows.
//! - A single datatype may also be garbage in the root's group of a rooted collective on an
//!   intercommunicator, and as the origin's with `MPI_NO_OP`.

mod arguments;
mod check;
pub mod constants;
mod coverage;
mod entries;
mod functions;
mod header;
pub mod model;
mod parameters;
#[cfg(test)]
mod tests;

pub use coverage::coverage;
pub use functions::{callbacks, chapters};
pub use header::header;

/// A binary interface of MPI.
#[derive(Clone, Copy, PartialEq)]
pub enum Face {
    Standard,
    Mpich,
    OpenMpi,
}

/// The whole build script of a face's library.
pub fn build(face: Face) -> std::io::Result<()> {
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    std::fs::write(out.join("constants.rs"), constants::rust(face))?;
    std::fs::write(out.join("entries.rs"), entries::rust(face))?;
    let soname = match face {
        Face::Standard => "libmpi_abi.so.1",
        Face::Mpich => {
            println!("cargo::rustc-cfg=mpich");
            "libmpi.so.12"
        }
        Face::OpenMpi => {
            std::fs::write(out.join("variables.rs"), constants::rust_variables())?;
            println!("cargo::rustc-cfg=openmpi");
            "libmpi.so.40"
        }
    };
    println!("cargo::rustc-check-cfg=cfg(mpich, openmpi)");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname}");
    // The helper thread runs this library's code, so `dlclose` must leave it mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

/// The generated files that are committed: each one's path from the repository's root, and its text.
pub fn committed() -> [(&'static str, String); 2] {
    [("bindings/c/include/mpi.h", header()), ("docs/c-coverage.md", coverage())]
}

/// The types of MPI's handles, after `MPI_`.
pub const HANDLES: [&str; 11] =
    ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"];

/// The types of the tool interface's handles, after `MPI_`.
const TOOL_HANDLES: [&str; 6] = [
    "T_enum",
    "T_cvar_handle",
    "T_pvar_handle",
    "T_pvar_session",
    "T_event_registration",
    "T_event_instance",
];

/// The types that C declares as enumerations, after `MPI_`.
const ENUMS: [&str; 2] = ["T_cb_safety", "T_source_order"];

const CALLBACKS: &str = include_str!("../callbacks.txt");

/// A table's lines, without comments and blank ones.
fn rows(table: &str) -> impl Iterator<Item = &str> {
    table.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// A type's name with the `MPI_` that the table leaves out.
fn c_type(name: &str) -> String {
    if name.starts_with(char::is_uppercase) { format!("MPI_{name}") } else { name.into() }
}
